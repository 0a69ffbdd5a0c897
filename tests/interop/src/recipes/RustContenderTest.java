package recipes;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import harness.Await;
import harness.Child;
import harness.Cluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.regex.Pattern;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.retry.RetryNTimes;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Curator against the Rust SDK's recipes, in the form of the lock and election examples. */
class RustContenderTest {
    private static final long PATIENCE = Await.PATIENCE.toSeconds();
    private static final Pattern NATIVE_ADDRESS = Pattern.compile("Clients +(\\S+)");

    @AutoClose
    private static Cluster cluster;
    @AutoClose
    private static CuratorFramework curator;
    private static String servers;

    @BeforeAll
    static void start() throws IOException {
        assumeFalse(System.getProperty("interop.server").equals("zookeeper"), "the Rust SDK needs Rollcall");
        cluster = Cluster.underTest("rust-contender");
        Path log = cluster.directory().resolve("member1.log");
        servers = Await.value("the banner", () -> NATIVE_ADDRESS.matcher(Files.readString(log)).results().findFirst())
                .group(1);
        curator = CuratorFrameworkFactory.newClient(cluster.members().get(1).address(), new RetryNTimes(20, 200));
        curator.start();
    }

    @Test
    void mutexPassesFromJavaToRustAndBack() throws Exception {
        InterProcessMutex mutex = new InterProcessMutex(curator, "/locks/mixed");
        assertTrue(mutex.acquire(PATIENCE, SECONDS));
        try (Child rust = example("lock", "/locks/mixed")) {
            Await.until("Rust to queue", () -> mutex.getParticipantNodes().size() == 2);
            InterProcessMutex later = new InterProcessMutex(curator, "/locks/mixed");
            assertFalse(later.acquire(500, MILLISECONDS));
            assertFalse(hasSaid(rust, "Holding"));

            mutex.release();
            awaitSaying(rust, "Holding");
            assertFalse(mutex.acquire(500, MILLISECONDS));
            FutureTask<Boolean> waiting = new FutureTask<>(() -> later.acquire(PATIENCE, SECONDS));
            new Thread(waiting).start();
            Await.until("Java to queue", () -> mutex.getParticipantNodes().size() == 2);
            assertFalse(waiting.isDone());

            rust.type("");
            assertTrue(waiting.get());
            rust.awaitSuccess();
        }
    }

    @Test
    void aRustReaderWaitsForJavasWriterAndSharesWithItsReader() throws Exception {
        InterProcessReadWriteLock lock = new InterProcessReadWriteLock(curator, "/locks/read");
        assertTrue(lock.writeLock().acquire(PATIENCE, SECONDS));
        try (Child rust = example("lock", "/locks/read", "read")) {
            Await.until("Rust to queue", () -> lock.readLock().getParticipantNodes().size() == 1);
            assertFalse(new InterProcessReadWriteLock(curator, "/locks/read").readLock().acquire(500, MILLISECONDS));
            assertFalse(hasSaid(rust, "Holding"));

            lock.writeLock().release();
            awaitSaying(rust, "Holding");
            assertFalse(lock.writeLock().acquire(500, MILLISECONDS));
            assertTrue(lock.readLock().acquire(PATIENCE, SECONDS));
            lock.readLock().release();

            rust.type("");
            assertTrue(lock.writeLock().acquire(PATIENCE, SECONDS));
            rust.awaitSuccess();
        }
    }

    @Test
    void aRustWriterWaitsForAJavaWriterThatTurnsIntoAReader() throws Exception {
        InterProcessReadWriteLock lock = new InterProcessReadWriteLock(curator, "/locks/write");
        assertTrue(lock.writeLock().acquire(PATIENCE, SECONDS));
        try (Child rust = example("lock", "/locks/write", "write")) {
            Await.until("Rust to queue", () -> lock.writeLock().getParticipantNodes().size() == 2);
            assertTrue(lock.readLock().acquire(PATIENCE, SECONDS));
            lock.writeLock().release();
            assertFalse(new InterProcessReadWriteLock(curator, "/locks/write").readLock().acquire(500, MILLISECONDS));
            assertFalse(hasSaid(rust, "Holding"));

            lock.readLock().release();
            awaitSaying(rust, "Holding");
            assertFalse(lock.readLock().acquire(500, MILLISECONDS));
            assertFalse(lock.writeLock().acquire(500, MILLISECONDS));

            rust.type("");
            assertTrue(lock.readLock().acquire(PATIENCE, SECONDS));
            rust.awaitSuccess();
        }
    }

    @Test
    void leadershipPassesFromJavaToRustAndBack() throws Exception {
        LeaderLatch first = new LeaderLatch(curator, "/election", "java-1");
        first.start();
        assertTrue(first.await(PATIENCE, SECONDS));
        try (Child rust = example("election", "rust", "/election");
                LeaderLatch last = new LeaderLatch(curator, "/election", "java-2")) {
            awaitSaying(rust, "The leader is \"java-1\"");
            Await.until("Rust to stand", () -> first.getParticipants().size() == 2);
            last.start();
            assertFalse(last.await(500, MILLISECONDS));
            assertFalse(hasSaid(rust, "Elected"));

            first.close();
            awaitSaying(rust, "Elected");
            assertFalse(last.await(500, MILLISECONDS));
            assertEquals("rust", last.getLeader().getId());

            rust.kill();
            assertTrue(last.await(PATIENCE, SECONDS));
        }
    }

    private static Child example(String name, String... arguments) throws IOException {
        Path program = Path.of(System.getProperty("interop.examples"), name);
        assertTrue(Files.isExecutable(program), "no " + program + ": run cargo build --workspace --examples");
        List<String> command = new ArrayList<>(List.of("env", "-i", "ROLLCALL_SERVERS=" + servers, program.toString()));
        command.addAll(List.of(arguments));
        return new Child(cluster.directory().resolve(name + ".log"), command);
    }

    private static void awaitSaying(Child child, String start) {
        child.awaitLine(start, 0, line -> line.startsWith(start));
    }

    private static boolean hasSaid(Child child, String start) throws IOException {
        return child.lines().stream().anyMatch(line -> line.startsWith(start));
    }
}
