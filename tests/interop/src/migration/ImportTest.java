package migration;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import harness.Child;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooDefs.Perms;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;
import org.apache.zookeeper.data.Stat;
import org.junit.jupiter.api.Test;

class ImportTest extends Registries {
    private static final byte[] DATA = "x".repeat(100).getBytes(UTF_8);

    private ZooKeeper from;
    private ZooKeeper to;

    @Test
    void nodesArriveAsTheyWereOrAreListed() throws Exception {
        from = connect(zookeeper).getZookeeperClient().getZooKeeper();
        to = connect(rollcall).getZookeeperClient().getZooKeeper();
        copiesWhatZooKeeperShows();
        listsWhatItCannotCopy();
        copiesOneHundredThousand();
    }

    private void copiesWhatZooKeeperShows() throws Exception {
        plant("/app", null, Ids.OPEN_ACL_UNSAFE);
        plant("/app/empty", new byte[0], Ids.OPEN_ACL_UNSAFE);
        plant("/app/secret", null, Ids.CREATOR_ALL_ACL);
        plant("/app/sealed", DATA, Ids.OPEN_ACL_UNSAFE);
        plant("/app/sealed/child", DATA, Ids.READ_ACL_UNSAFE);
        from.setData("/app/sealed", "again".getBytes(UTF_8), 0);
        from.setACL("/app/sealed", Ids.READ_ACL_UNSAFE, 0);
        from.create("/app/container", DATA, Ids.OPEN_ACL_UNSAFE, CreateMode.CONTAINER);
        from.create("/app/ttl", DATA, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT_WITH_TTL, null, 3_600_000);
        from.delete(next(from), 0);
        String held = next(from);

        run(0, "import", source(), "/app");
        run(0, "import", source(), "/app", "--diff");
        to.sync("/");
        for (String name : List.of("", "/empty", "/secret", "/sealed", "/sealed/child", "/container", "/ttl")) {
            assertEquals(describe(from, "/app" + name), describe(to, "/app" + name), name);
        }
        assertNull(to.exists(held, false));
        assertEquals(next(from), next(to));
    }

    private void listsWhatItCannotCopy() throws Exception {
        ACL readable = new ACL(Perms.READ, Ids.ANYONE_ID_UNSAFE);
        ACL stranger = new ACL(Perms.ALL, new Id("digest", "stranger:hash"));
        plant("/odd", DATA, Ids.OPEN_ACL_UNSAFE);
        plant("/odd/closed", DATA, Arrays.asList(stranger));
        plant("/odd/masked", DATA, Arrays.asList(readable, stranger));
        plant("/odd/kerberos", DATA, Arrays.asList(readable, new ACL(Perms.ALL, new Id("sasl", "ann"))));
        plant("/odd/plain", DATA, Ids.OPEN_ACL_UNSAFE);

        String output = run(1, "import", source(), "/odd");
        for (String line : List.of("/odd/closed: it cannot be read on ZooKeeper", "/odd/masked: ZooKeeper shows its whole ACL only",
                "/odd/kerberos: its ACL has the scheme sasl")) {
            assertTrue(output.contains(line), output);
        }
        to.sync("/");
        assertEquals(List.of("plain"), to.getChildren("/odd", false));
    }

    private void copiesOneHundredThousand() throws Exception {
        plant("/bulk", DATA, Ids.OPEN_ACL_UNSAFE);
        for (int directory = 0; directory < 100; directory++) {
            List<Op> creates = new ArrayList<>();
            for (int child = 0; child < 1000; child++) {
                String path = "/bulk/d" + directory + (child == 0 ? "" : "/n" + child);
                creates.add(Op.create(path, DATA, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT));
            }
            from.multi(creates);
        }
        // Each line of progress renews the patience, so that a slow machine does not fail the test.
        Child command = start("import", source(), "/bulk");
        String line = "";
        for (int seen = 0; !line.startsWith("Copied"); seen++) {
            line = command.awaitLine("progress", seen, any -> true);
        }
        command.awaitSuccess();
        System.out.println(line);
        to.sync("/");
        assertEquals(100_000, to.getAllChildrenNumber("/bulk"));
        assertEquals(describe(from, "/bulk/d99/n999"), describe(to, "/bulk/d99/n999"));
    }

    private void plant(String path, byte[] data, List<ACL> acl) throws Exception {
        from.create(path, data, acl, CreateMode.PERSISTENT);
    }

    private static String next(ZooKeeper client) throws Exception {
        return client.create("/app/lock-", DATA, Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL);
    }

    private static List<Object> describe(ZooKeeper client, String path) throws Exception {
        Stat stat = new Stat();
        return List.of(Arrays.toString(client.getData(path, false, stat)), client.getACL(path, null),
                stat.getVersion(), stat.getAversion(), stat.getCtime(), stat.getMtime(), stat.getEphemeralOwner());
    }
}
