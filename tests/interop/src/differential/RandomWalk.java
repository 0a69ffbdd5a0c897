package differential;

import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.zookeeper.Watcher.Event.EventType;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.proto.AddWatchRequest;
import org.apache.zookeeper.proto.CreateRequest;
import org.apache.zookeeper.proto.DeleteRequest;
import org.apache.zookeeper.proto.GetACLRequest;
import org.apache.zookeeper.proto.GetDataRequest;

/** One seed's history: three clients act at random, while a janitor follows the tree through a recursive watch. */
final class RandomWalk {
    private static final int CLIENTS = 3;
    private static final int JANITOR = CLIENTS;
    private static final Request CLOSE = Request.of(OpCode.closeSession);

    private final Lockstep both;
    private final String root;
    private final Random random;
    private final Generator generator;
    private final NavigableSet<String> nodes = new TreeSet<>();
    private final Queue<String> lostAChild = new ArrayDeque<>();
    private final Set<String> seen = new TreeSet<>();

    RandomWalk(Lockstep both, String root, long seed) {
        this.both = both;
        this.root = root;
        random = new Random(seed);
        generator = new Generator(random, root, nodes);
    }

    /** Returns the kinds of outcome that occurred, such as "opcode 1", "error -101" and "event 2". */
    Set<String> run(int steps) {
        both.open(JANITOR, 0);
        both.send(JANITOR, Request.auth("digest", Generator.JANITOR));
        both.send(JANITOR, Request.of(OpCode.addWatch, new AddWatchRequest(root, 1)));
        observe(both.send(JANITOR, create(root)));
        for (int client = 0; client < CLIENTS; client++) {
            both.open(client, client);
        }
        while (both.steps() < steps) {
            act(random.nextInt(CLIENTS));
        }
        for (int client = 0; client < CLIENTS; client++) {
            follow(both.sendLast(client, CLOSE));
        }
        while (!nodes.isEmpty()) {
            String path = nodes.last();
            observe(both.send(JANITOR, Request.of(OpCode.getData, new GetDataRequest(path, false)),
                    Request.of(OpCode.getACL, new GetACLRequest(path)), delete(path)));
            if (nodes.contains(path)) {
                throw new AssertionError("the janitor could not delete " + path);
            }
        }
        both.sendLast(JANITOR, CLOSE);
        return seen;
    }

    private void act(int client) {
        int roll = random.nextInt(200);
        if (roll < 2) {
            follow(both.sendLast(client, CLOSE));
            both.open(client, random.nextInt(3));
        } else if (roll < 5) {
            reconnect(client);
        } else if (roll < 11) {
            // Pings and auth go alone, because ZooKeeper may answer them out of order.
            follow(both.send(client, roll == 5 ? Request.of(OpCode.ping) : generator.auth()));
        } else {
            int count = roll < 35 ? 2 + random.nextInt(5) : 1;
            follow(both.send(client, Stream.generate(generator::request).limit(count).toArray(Request[]::new)));
        }
    }

    private void reconnect(int client) {
        both.drop(client);
        for (int missed = random.nextInt(15); missed > 0; missed--) {
            follow(both.send((client + 1) % CLIENTS, generator.request()));
        }
        both.resume(client, random.nextInt(3));
        follow(both.sendSinceDrop(client, generator.setWatches()));
    }

    /** Deletes or refills each emptied container at once, since the two servers would reap it at different times. */
    private void follow(Map<Integer, List<Frame>> received) {
        observe(received);
        while (!lostAChild.isEmpty()) {
            String path = lostAChild.remove();
            if (path.endsWith("/" + Generator.CONTAINER) && nodes.contains(path)
                    && nodes.subSet(path + "/", path + "0").isEmpty()) {
                observe(both.send(JANITOR, random.nextBoolean() ? delete(path) : create(path + "/a")));
            }
        }
    }

    private void observe(Map<Integer, List<Frame>> received) {
        received.values().forEach(frames -> frames.forEach(this::tally));
        for (Frame frame : received.get(JANITOR)) {
            if (frame.isEvent()) {
                String path = (String) frame.fields().get("path");
                EventType type = EventType.fromInt((int) frame.fields().get("event"));
                if (type == EventType.NodeCreated) {
                    nodes.add(path);
                } else if (type == EventType.NodeDeleted) {
                    nodes.remove(path);
                    lostAChild.add(path.substring(0, path.lastIndexOf('/')));
                }
            }
        }
    }

    private void tally(Frame frame) {
        if (frame.isEvent()) {
            seen.add((frame.zxid() == -1 ? "catch-up event " : "event ") + frame.fields().get("event"));
        } else if (frame.fields().get("err").equals(0)) {
            seen.add("opcode " + frame.request().opcode());
            if (frame.fields().containsKey("2.type")) {
                seen.add("opcode " + frame.request().opcode() + " entry " + frame.fields().get("0.type"));
            }
        } else {
            seen.add("error " + frame.fields().get("err"));
        }
    }

    private static Request create(String path) {
        return Request.of(OpCode.create, new CreateRequest(path, null, Ids.OPEN_ACL_UNSAFE, 0));
    }

    private static Request delete(String path) {
        return Request.of(OpCode.delete, new DeleteRequest(path, -1));
    }
}
