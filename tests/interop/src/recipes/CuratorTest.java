package recipes;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import harness.Await;
import harness.Cluster;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.AtomicValue;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.data.Stat;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class CuratorTest {
    private static final long PATIENCE = Await.PATIENCE.toSeconds();
    private static final int TURNS = 20;

    private interface Task {
        void run(CuratorFramework client) throws Exception;
    }

    @AutoClose
    private static Cluster cluster;
    @AutoClose("shutdownNow")
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<CuratorFramework> clients = new ArrayList<>();

    @BeforeAll
    static void start() throws IOException {
        cluster = Cluster.underTest("curator");
    }

    @AfterEach
    void disconnect() {
        clients.forEach(CuratorFramework::close);
    }

    @Test
    void mutexAdmitsOneHolderAtATime() throws Exception {
        CuratorFramework reader = client(0);
        reader.create().forPath("/guarded", bytes("0"));
        AtomicInteger holders = new AtomicInteger();
        onEveryMember(client -> {
            InterProcessMutex mutex = new InterProcessMutex(client, "/locks/guarded");
            for (int turn = 0; turn < TURNS; turn++) {
                assertTrue(mutex.acquire(PATIENCE, SECONDS));
                assertEquals(1, holders.incrementAndGet());
                int count = Integer.parseInt(text(client.getData().forPath("/guarded")));
                client.setData().forPath("/guarded", bytes(String.valueOf(count + 1)));
                holders.decrementAndGet();
                mutex.release();
            }
        });
        Await.until("every increment", () -> text(reader.getData().forPath("/guarded")).equals(String.valueOf(3 * TURNS)));
    }

    @Test
    void mutexPassesOnWhenItsHoldersSessionExpires() throws Exception {
        CuratorFramework holder = client(List.of(cluster.members().get(0)), Cluster.MIN_SESSION_MS);
        assertTrue(new InterProcessMutex(holder, "/locks/abandoned").acquire(PATIENCE, SECONDS));
        InterProcessMutex waiter = new InterProcessMutex(client(1), "/locks/abandoned");
        assertFalse(waiter.acquire(200, MILLISECONDS));
        abandonSession(holder);
        assertTrue(waiter.acquire(PATIENCE, SECONDS));
    }

    @Test
    void mutexStaysHeldThroughAnElection() throws Exception {
        try (Cluster failing = Cluster.underTest("curator-election")) {
            Cluster.Member leader = failing.leader();
            CuratorFramework holder = client(failing.members(), Cluster.MAX_SESSION_MS);
            CuratorFramework rival = client(failing.members(), Cluster.MAX_SESSION_MS);
            InterProcessMutex held = new InterProcessMutex(holder, "/lock");
            assertTrue(held.acquire(PATIENCE, SECONDS));
            Future<Boolean> waiting = threads.submit(() -> new InterProcessMutex(rival, "/lock").acquire(PATIENCE, SECONDS));
            Await.until("the rival to queue", () -> held.getParticipantNodes().size() == 2);
            List<String> queue = List.copyOf(held.getParticipantNodes());

            failing.kill(leader);
            rival.create().idempotent().forPath("/elected");
            assertEquals(queue, List.copyOf(held.getParticipantNodes()));
            assertFalse(waiting.isDone());
            held.release();
            assertTrue(waiting.get());
            disconnect();
        }
    }

    @Test
    void leaderLatchHandsOverInOrder() throws Exception {
        List<LeaderLatch> latches = new ArrayList<>();
        for (int member = 0; member < 3; member++) {
            LeaderLatch latch = new LeaderLatch(client(member), "/latch", "candidate" + member);
            latches.add(latch);
            latch.start();
            Await.until("the candidate to join", () -> latch.getOurPath() != null);
        }
        for (int next = 0; next < 3; next++) {
            LeaderLatch leader = latches.get(next);
            assertTrue(leader.await(PATIENCE, SECONDS));
            for (LeaderLatch other : latches.subList(next + 1, 3)) {
                Await.until("agreement on the leader", () -> other.getLeader().getId().equals(leader.getId()));
                assertFalse(other.hasLeadership());
            }
            // Ends the session, not the latch, so it is the server that removes the node.
            clients.get(next).close();
        }
    }

    @Test
    void cacheFollowsATree() throws Exception {
        CuratorFramework writer = client(0);
        writer.create().creatingParentsIfNeeded().forPath("/cache/old", bytes("1"));
        CuratorFramework reader = client(1);
        Await.until("the tree", () -> reader.checkExists().forPath("/cache/old") != null);
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        try (CuratorCache cache = CuratorCache.build(reader, "/cache")) {
            cache.listenable().addListener(CuratorCacheListener.builder()
                    .forCreates(node -> events.add("created " + describe(node)))
                    .forChanges((old, node) -> events.add("changed " + describe(old) + " to " + describe(node)))
                    .forDeletes(node -> events.add("deleted " + describe(node)))
                    .forInitialized(() -> events.add("initialized"))
                    .afterInitialized().build());
            cache.start();
            assertEquals("initialized", events.poll(PATIENCE, SECONDS));
            assertEquals(Optional.of("/cache/old=1"), cache.get("/cache/old").map(CuratorTest::describe));

            writer.create().forPath("/cache/old/deep", bytes("2"));
            assertEquals("created /cache/old/deep=2", events.poll(PATIENCE, SECONDS));
            writer.setData().forPath("/cache/old/deep", bytes("3"));
            assertEquals("changed /cache/old/deep=2 to /cache/old/deep=3", events.poll(PATIENCE, SECONDS));
            writer.delete().forPath("/cache/old/deep");
            assertEquals("deleted /cache/old/deep=3", events.poll(PATIENCE, SECONDS));
            assertEquals(List.of("/cache", "/cache/old"), cache.stream().map(ChildData::getPath).sorted().toList());
        }
    }

    @Test
    void atomicLongHandsOutEachValueOnce() throws Exception {
        Set<Long> values = ConcurrentHashMap.newKeySet();
        onEveryMember(client -> {
            DistributedAtomicLong counter = new DistributedAtomicLong(client, "/counter", new RetryNTimes(1_000, 2));
            for (int turn = 0; turn < TURNS; turn++) {
                AtomicValue<Long> result = counter.increment();
                assertTrue(result.succeeded());
                assertTrue(values.add(result.postValue()), "a repeated value");
            }
        });
        assertEquals(3 * TURNS, values.stream().mapToLong(Long::longValue).max().orElseThrow());
    }

    @Test
    void persistentNodeReturnsAfterDeletionAndExpiry() throws Exception {
        CuratorFramework owner = client(List.of(cluster.members().get(0)), Cluster.MIN_SESSION_MS);
        CuratorFramework other = client(1);
        try (PersistentNode node = new PersistentNode(owner, CreateMode.EPHEMERAL, false, "/member", bytes("here"))) {
            node.start();
            Stat first = awaitNodeAfter(other, 0);
            assertEquals(sessionId(owner), first.getEphemeralOwner());

            other.delete().forPath("/member");
            Stat second = awaitNodeAfter(other, first.getCzxid());
            assertEquals(first.getEphemeralOwner(), second.getEphemeralOwner());

            abandonSession(owner);
            Stat third = awaitNodeAfter(other, second.getCzxid());
            assertNotEquals(first.getEphemeralOwner(), third.getEphemeralOwner());
            assertEquals(sessionId(owner), third.getEphemeralOwner());
            assertEquals("here", text(other.getData().forPath("/member")));
        }
        assertNull(owner.checkExists().forPath("/member"));
    }

    private static Stat awaitNodeAfter(CuratorFramework client, long czxid) {
        return Await.value("a new node",
                () -> Optional.ofNullable(client.checkExists().forPath("/member")).filter(stat -> stat.getCzxid() > czxid));
    }

    /** The server sees only a dropped connection, and must expire the session by itself. */
    private static void abandonSession(CuratorFramework client) throws Exception {
        client.getZookeeperClient().getZooKeeper().getTestable().injectSessionExpiration();
    }

    private static long sessionId(CuratorFramework client) throws Exception {
        return client.getZookeeperClient().getZooKeeper().getSessionId();
    }

    private void onEveryMember(Task task) throws Exception {
        List<Callable<Void>> calls = new ArrayList<>();
        for (int member = 0; member < 3; member++) {
            CuratorFramework client = client(member);
            calls.add(() -> {
                task.run(client);
                return null;
            });
        }
        for (Future<Void> result : threads.invokeAll(calls)) {
            result.get();
        }
    }

    private CuratorFramework client(int member) throws InterruptedException {
        return client(List.of(cluster.members().get(member)), Cluster.MAX_SESSION_MS);
    }

    private CuratorFramework client(List<Cluster.Member> members, int sessionMs) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.newClient(
                Cluster.connectString(members), sessionMs, sessionMs, new RetryNTimes(20, 200));
        clients.add(client);
        client.start();
        assertTrue(client.blockUntilConnected((int) PATIENCE, SECONDS));
        return client;
    }

    private static String describe(ChildData node) {
        return node.getPath() + "=" + text(node.getData());
    }

    private static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }

    private static String text(byte[] bytes) {
        return new String(bytes, UTF_8);
    }
}
