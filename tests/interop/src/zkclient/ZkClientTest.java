package zkclient;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import harness.Await;
import harness.Cluster;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.I0Itec.zkclient.IZkDataListener;
import org.I0Itec.zkclient.ZkClient;
import org.I0Itec.zkclient.ZkConnection;
import org.I0Itec.zkclient.exception.ZkBadVersionException;
import org.I0Itec.zkclient.exception.ZkException;
import org.I0Itec.zkclient.exception.ZkNoNodeException;
import org.I0Itec.zkclient.exception.ZkNodeExistsException;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.Version;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** zkClient on the 3.4 library that it was built for. */
class ZkClientTest {
    private static final long PATIENCE = Await.PATIENCE.toSeconds();

    @AutoClose
    private static Cluster cluster;
    private final ZkConnection connection = new ZkConnection(cluster.members().get(0).address());
    @AutoClose
    private final ZkClient client = new ZkClient(connection, (int) Await.PATIENCE.toMillis());
    @AutoClose
    private final ZkClient other = new ZkClient(cluster.members().get(1).address(), (int) Await.PATIENCE.toMillis());

    @BeforeAll
    static void start() throws IOException {
        assertTrue(Version.getFullVersion().startsWith("3.4."), Version.getFullVersion());
        cluster = Cluster.underTest("zkclient");
    }

    @Test
    void readsAndWrites() {
        client.createPersistent("/tree/a/b", true);
        assertNull(client.readData("/tree/a/b"));
        assertThrows(ZkNodeExistsException.class, () -> client.createPersistent("/tree/a"));
        client.writeData("/tree/a", "one", 0);
        assertThrows(ZkBadVersionException.class, () -> client.writeData("/tree/a", "two", 0));
        Stat stat = new Stat();
        assertEquals("one", client.readData("/tree/a", stat));
        assertEquals(1, stat.getVersion());
        assertEquals("/tree/n0000000001", client.createPersistentSequential("/tree/n", "x"));
        assertEquals(2, client.countChildren("/tree"));
        assertTrue(client.deleteRecursive("/tree"));
        assertThrows(ZkNoNodeException.class, () -> client.readData("/tree"));
    }

    @Test
    void multiIsAtomic() {
        Op create = Op.create("/multi", null, Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        assertThrows(ZkBadVersionException.class, () -> client.multi(List.of(create, Op.check("/multi", 5))));
        assertFalse(client.exists("/multi"));
        assertEquals(2, client.multi(List.of(create, Op.check("/multi", 0))).size());
        assertTrue(client.exists("/multi"));
    }

    @Test
    void creatorOnlyNodesNeedTheCreatorsCredentials() {
        client.addAuthInfo("digest", "alice:secret".getBytes(UTF_8));
        client.createPersistent("/private", "mine", Ids.CREATOR_ALL_ACL);
        // A write of its own brings the other member up to date.
        other.createEphemeral("/caught-up");
        assertTrue(assertThrows(ZkException.class, () -> other.readData("/private")).getCause()
                instanceof KeeperException.NoAuthException);
        other.addAuthInfo("digest", "alice:secret".getBytes(UTF_8));
        assertEquals("mine", other.readData("/private"));
    }

    @Test
    void dataListenerHearsCreationChangeAndDeletion() throws InterruptedException {
        BlockingQueue<Object> heard = new LinkedBlockingQueue<>();
        client.subscribeDataChanges("/setting", new IZkDataListener() {
            @Override
            public void handleDataChange(String path, Object data) {
                heard.add(data);
            }

            @Override
            public void handleDataDeleted(String path) {
                heard.add("deleted");
            }
        });
        other.createPersistent("/setting", "one");
        assertEquals("one", heard.poll(PATIENCE, SECONDS));
        other.writeData("/setting", "two");
        assertEquals("two", heard.poll(PATIENCE, SECONDS));
        other.delete("/setting");
        assertEquals("deleted", heard.poll(PATIENCE, SECONDS));
    }

    @Test
    void childListenerSeesAnEphemeralComeAndGo() throws InterruptedException {
        BlockingQueue<List<String>> heard = new LinkedBlockingQueue<>();
        client.createPersistent("/group");
        client.subscribeChildChanges("/group", (path, children) -> heard.add(children));
        other.createEphemeral("/group/member");
        assertEquals(List.of("member"), heard.poll(PATIENCE, SECONDS));
        other.close();
        assertEquals(List.of(), heard.poll(PATIENCE, SECONDS));
    }

    @Test
    void startsANewSessionWhenToldOfExpiry() throws Exception {
        client.createEphemeral("/first-life");
        ZooKeeper first = connection.getZookeeper();
        // The customary way to end a session from outside: take it over and close it.
        Await.until("a new session", () -> {
            if (first.getState().isAlive()) {
                ZooKeeper twin = new ZooKeeper(connection.getServers(), first.getSessionTimeout(), event -> { },
                        first.getSessionId(), first.getSessionPasswd());
                try {
                    twin.exists("/", false);
                } finally {
                    twin.close();
                }
            }
            return !client.exists("/first-life");
        });
        assertNotEquals(first.getSessionId(), connection.getZookeeper().getSessionId());
    }
}
