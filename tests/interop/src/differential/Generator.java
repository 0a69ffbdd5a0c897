package differential;

import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableSet;
import java.util.Random;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.ZooDefs.Perms;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;
import org.apache.zookeeper.proto.AddWatchRequest;
import org.apache.zookeeper.proto.CheckVersionRequest;
import org.apache.zookeeper.proto.CheckWatchesRequest;
import org.apache.zookeeper.proto.CreateRequest;
import org.apache.zookeeper.proto.CreateTTLRequest;
import org.apache.zookeeper.proto.DeleteRequest;
import org.apache.zookeeper.proto.ExistsRequest;
import org.apache.zookeeper.proto.GetACLRequest;
import org.apache.zookeeper.proto.GetAllChildrenNumberRequest;
import org.apache.zookeeper.proto.GetChildren2Request;
import org.apache.zookeeper.proto.GetChildrenRequest;
import org.apache.zookeeper.proto.GetDataRequest;
import org.apache.zookeeper.proto.GetEphemeralsRequest;
import org.apache.zookeeper.proto.RemoveWatchesRequest;
import org.apache.zookeeper.proto.SetACLRequest;
import org.apache.zookeeper.proto.SetDataRequest;
import org.apache.zookeeper.proto.SetWatches;
import org.apache.zookeeper.proto.SetWatches2;
import org.apache.zookeeper.proto.SyncRequest;
import org.apache.zookeeper.server.auth.DigestAuthenticationProvider;

/** Random requests on a small tree, so that they collide often. Each part of a request is now and then invalid. */
final class Generator {
    /** Every ACL admits this user, who can therefore see and clear up everything. */
    static final String JANITOR = "janitor:broom";
    /** Only nodes of this name are ever containers. */
    static final String CONTAINER = "box";

    private static final long HOUR = 3_600_000;
    private static final long MAX_TTL = (1L << 40) - 1;
    private static final Id ANYONE = new Id("world", "anyone");

    private final Random random;
    private final String root;
    private final NavigableSet<String> nodes;

    /** {@code nodes} is a live view of the paths that exist, from {@code root} down. */
    Generator(Random random, String root, NavigableSet<String> nodes) {
        this.random = random;
        this.root = root;
        this.nodes = nodes;
    }

    Request request() {
        int roll = random.nextInt(100);
        if (roll < 42) {
            return write(false);
        } else if (roll < 47) {
            String path = path();
            return Request.of(OpCode.setACL, new SetACLRequest(path.equals(root) ? child() : path, acl(false), version()));
        } else if (roll < 58) {
            return multi();
        } else if (roll < 61) {
            return Request.multi(OpCode.multiRead, several(4, () -> dataOrChildren(path(), false)));
        } else if (roll < 72) {
            return watchRequest();
        }
        return read();
    }

    Request auth() {
        return Request.auth("digest", pick("alice:secret", "bob:hunter2", "alice:wrong"));
    }

    /** Any paths will do: the server cannot know which watches the client really had. */
    LongFunction<Request> setWatches() {
        List<List<String>> lists = Stream.generate(() -> several(4, this::validPath).stream().distinct().toList())
                .limit(5).toList();
        return chance(50)
                ? zxid -> Request.of(OpCode.setWatches, new SetWatches(zxid, lists.get(0), lists.get(1), lists.get(2)))
                : zxid -> Request.of(OpCode.setWatches2,
                        new SetWatches2(zxid, lists.get(0), lists.get(1), lists.get(2), lists.get(3), lists.get(4)));
    }

    private Request write(boolean inMulti) {
        int roll = random.nextInt(100);
        if (roll < (nodes.size() < 15 ? 60 : 25)) {
            return create(inMulti);
        } else if (roll < 75) {
            String path = path();
            return Request.of(OpCode.delete, new DeleteRequest(path.equals(root) ? child() : path, version()));
        }
        return Request.of(OpCode.setData, new SetDataRequest(path(), data(), version()));
    }

    private Request create(boolean inMulti) {
        String path = chance(6) ? malformedPath() : child();
        if (path.endsWith("/" + CONTAINER) && chance(80)) {
            return Request.of(OpCode.createContainer, new CreateRequest(path, data(), acl(inMulti), 4));
        }
        if (chance(10)) {
            // Valid TTLs are long, so that none runs out.
            long ttl = chance(25) ? pick(0L, -1L, MAX_TTL + 1) : pick(HOUR, MAX_TTL);
            int flags = !inMulti && ttl >= 0 && chance(20) ? pick(0, 1, 4, 7) : pick(5, 5, 6);
            return Request.of(OpCode.createTTL, new CreateTTLRequest(path, data(), acl(inMulti), flags, ttl));
        }
        int flags = pick(0, 0, 0, 0, 0, 1, 1, 2, 3);
        if (chance(5)) {
            flags = inMulti ? pick(7, -1) : pick(4, 5, 6, 7, -1);
        }
        return Request.of(pick(OpCode.create, OpCode.create2), new CreateRequest(path, data(), acl(inMulti), flags));
    }

    private Request multi() {
        List<Request> operations = new ArrayList<>(several(3, () ->
                chance(20) ? Request.of(OpCode.check, new CheckVersionRequest(path(), version())) : write(true)));
        if (chance(30)) {
            // Independent operations rarely succeed together, or see one another's effects.
            String path = child();
            List<Request> chain = List.of(
                    Request.of(OpCode.create2, new CreateRequest(path, data(), acl(true), 0)),
                    Request.of(OpCode.setData, new SetDataRequest(path, data(), 0)),
                    Request.of(OpCode.check, new CheckVersionRequest(path, 1)),
                    Request.of(OpCode.create, new CreateRequest(path + "/a", data(), acl(true), pick(0, 1))),
                    Request.of(OpCode.delete, new DeleteRequest(path + "/a", 0)),
                    Request.of(OpCode.delete, new DeleteRequest(path, 1)));
            operations.subList(Math.min(1, operations.size()), operations.size()).clear();
            operations.addAll(0, chain.subList(0, 2 + random.nextInt(5)));
        }
        return Request.multi(OpCode.multi, operations);
    }

    private Request read() {
        boolean watch = chance(60);
        String path = watch ? validPath() : path();
        return switch (random.nextInt(14)) {
            case 0, 1, 2 -> Request.of(OpCode.exists, new ExistsRequest(path, watch));
            case 3, 4, 5, 6 -> dataOrChildren(path, watch);
            case 7, 8 -> Request.of(OpCode.getChildren2, new GetChildren2Request(path, watch));
            case 9, 10 -> Request.of(OpCode.getACL, new GetACLRequest(path));
            case 11 -> Request.of(OpCode.getAllChildrenNumber, new GetAllChildrenNumberRequest(path));
            case 12 -> Request.of(OpCode.getEphemerals, new GetEphemeralsRequest(pick(path, root, "/", "", " ", null)));
            default -> chance(50) ? Request.of(OpCode.whoAmI) : Request.of(OpCode.sync, new SyncRequest(validPath()));
        };
    }

    private Request dataOrChildren(String path, boolean watch) {
        return chance(60)
                ? Request.of(OpCode.getData, new GetDataRequest(path, watch))
                : Request.of(OpCode.getChildren, new GetChildrenRequest(path, watch));
    }

    private Request watchRequest() {
        String path = chance(25) ? root : validPath();
        int type = chance(4) ? pick(0, 6) : pick(1, 2, 3, 3, 4, 5);
        return switch (random.nextInt(3)) {
            case 0 -> Request.of(OpCode.addWatch, new AddWatchRequest(path, chance(4) ? 2 : pick(0, 1)));
            case 1 -> Request.of(OpCode.checkWatches, new CheckWatchesRequest(path, type));
            default -> Request.of(OpCode.removeWatches, new RemoveWatchesRequest(path, type));
        };
    }

    private String path() {
        return chance(6) ? malformedPath() : validPath();
    }

    private String validPath() {
        return chance(80) ? existing() : child();
    }

    private String existing() {
        return List.copyOf(nodes).get(random.nextInt(nodes.size()));
    }

    private String child() {
        String parent = chance(20) ? root : existing();
        return parent + (chance(5) ? "/absent/" : "/") + pick("a", "ab", "é 名", CONTAINER);
    }

    private String malformedPath() {
        return chance(20) ? pick("relative", "relative/a") : validPath() + pick(
                "/", "//a", "/.", "/..", "/./a", "/../a", "/a\0", "\0/a", "/\u0001", "/\u007f", "/\ue000", "/\ufff0");
    }

    private int version() {
        return chance(70) ? -1 : pick(0, 0, 0, 1, 1, 2, -2, Integer.MAX_VALUE);
    }

    private byte[] data() {
        if (chance(15)) {
            return null;
        }
        byte[] data = new byte[pick(0, 1, 4, 16)];
        random.nextBytes(data);
        return data;
    }

    private List<ACL> acl(boolean inMulti) {
        if (chance(2)) {
            // A null list inside a multi stops ZooKeeper from answering.
            return !inMulti && chance(50) ? null : List.of();
        }
        List<ACL> acl = new ArrayList<>(chance(65) ? List.of(new ACL(Perms.ALL, ANYONE))
                : several(3, () -> new ACL(chance(40) ? Perms.ALL : random.nextInt(Perms.ALL + 1), id())));
        if (!acl.isEmpty() && chance(10)) {
            acl.add(acl.get(0));
        }
        acl.add(new ACL(Perms.ALL, digest(JANITOR)));
        return acl;
    }

    private Id id() {
        if (chance(8)) {
            return pick(new Id("world", "someone"), new Id("nonsense", "x"), new Id("digest", "alice"),
                    new Id("digest", "a:b:c"), new Id("ip", "127.0.0"), new Id("ip", "127.0.0.1/33"));
        }
        return pick(ANYONE, ANYONE, new Id("auth", ""), new Id("auth", ""), digest("alice:secret"), digest("bob:hunter2"),
                new Id("ip", "127.0.0.1"), new Id("ip", "127.0.0.0/8"), new Id("ip", "192.0.2.0/24"));
    }

    private static Id digest(String credentials) {
        try {
            return new Id("digest", DigestAuthenticationProvider.generateDigest(credentials));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    private <T> List<T> several(int most, Supplier<T> supplier) {
        return Stream.generate(supplier).limit(random.nextInt(most + 1)).toList();
    }

    private boolean chance(int percent) {
        return random.nextInt(100) < percent;
    }

    @SafeVarargs
    private <T> T pick(T... choices) {
        return choices[random.nextInt(choices.length)];
    }
}
