package zkcli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import harness.Await;
import harness.Child;
import harness.Cluster;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Types into ZooKeeper's own shell and reads what it prints. */
class ZkCliTest {
    @AutoClose
    private static Cluster cluster;

    @BeforeAll
    static void start() throws IOException {
        cluster = Cluster.underTest("zkcli");
    }

    @Test
    void aWatcherIsToldWhenAnEphemeralsOwnerDies() throws IOException {
        try (Shell a = new Shell("a", 0, Cluster.MIN_SESSION_MS); Shell b = new Shell("b", 1, Cluster.MAX_SESSION_MS)) {
            a.expect("create -e /temp_a hello", "Created /temp_a");
            Await.until("B to see the node", () -> b.run("get /temp_a").equals(List.of("hello")));
            b.expect("get -w /temp_a", "hello");
            b.expect("stat /temp_a", ">> 8 >>", "ephemeralOwner = 0x[1-9a-f][0-9a-f]*", ">> 2 >>");
            assertEquals(List.of(), b.events());

            a.process.kill();
            b.awaitEvents("NodeDeleted /temp_a");
            b.expect("get /temp_a", "Node does not exist: /temp_a");
        }
    }

    @Test
    void nodeCommands() throws IOException {
        try (Shell shell = new Shell("nodes", 0, Cluster.MAX_SESSION_MS)) {
            shell.expect("create /app one", "Created /app");
            shell.expect("create /app again", "Node already exists: /app");
            shell.expect("create -s /app/job-", "Created /app/job-0000000000");
            shell.expect("create -e /app/live", "Created /app/live");
            shell.expect("create /app/live/child", "Ephemerals cannot have children: /app/live/child");
            shell.expect("create -c /app/box", "Created /app/box");
            shell.expect("create -t 3600000 /app/lease", "Created /app/lease");
            shell.expect("ls /app", "[box, job-0000000000, lease, live]");
            shell.expect("ls -R /app", "/app", "/app/box", "/app/job-0000000000", "/app/lease", "/app/live");
            shell.expect("getAllChildrenNumber /app", "4");
            shell.expect("getEphemerals /app", "[/app/live]");
            shell.expect("set -v 0 /app two");
            shell.expect("set -v 0 /app three", "version No is not valid : /app");
            shell.expect("get -s /app", "two", ">> 5 >>", "cversion = 4", "dataVersion = 1", "aclVersion = 0",
                    "ephemeralOwner = 0x0", "dataLength = 3", "numChildren = 4");
            shell.expect("sync /app", "Sync is OK");
            shell.expect("delete /app", "Node not empty: /app");
            shell.expect("deleteall /app");
            shell.expect("ls /app", "Node does not exist: /app");
        }
    }

    @Test
    void accessCommands() throws IOException {
        try (Shell shell = new Shell("access", 1, Cluster.MAX_SESSION_MS)) {
            // The digest of alice:secret.
            String alice = "alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E=";
            shell.expect("create /vault gold digest:" + alice + ":cdrwa", "Created /vault");
            shell.expect("get /vault", "Insufficient permission : /vault");
            shell.expect("addauth digest alice:secret");
            shell.expect("get /vault", "gold");
            assertTrue(shell.run("whoami").containsAll(List.of("ip: 127.0.0.1", "digest: alice")));
            shell.expect("setAcl /vault auth::r");
            shell.expect("getAcl /vault", "'digest,'alice:x", ": r");
            shell.expect("set /vault lead", "Insufficient permission : /vault");
        }
    }

    @Test
    void watchCommands() throws IOException {
        try (Shell shell = new Shell("watches", 2, Cluster.MAX_SESSION_MS)) {
            shell.expect("addWatch -m PERSISTENT_RECURSIVE /news");
            shell.expect("create /news", "Created /news");
            shell.expect("create /news/item", "Created /news/item");
            shell.expect("removewatches /news -a");
            shell.expect("set /news/item unheard");
            shell.expect("ls -w /news", "[item]");
            shell.expect("delete /news/item");
            shell.awaitEvents(
                    "NodeCreated /news", "NodeCreated /news/item", "PersistentWatchRemoved /news", "NodeChildrenChanged /news");
        }
    }

    private static final class Shell implements AutoCloseable {
        /** The shell prints no prompt into a pipe, so the answer to a local command marks the end of each output. */
        private static final String END = "printwatches is on";

        final Child process;

        Shell(String name, int member, int sessionMs) throws IOException {
            process = new Child(cluster.directory().resolve(name + ".log"), Child.java("zookeeper", List.of(
                    "org.apache.zookeeper.ZooKeeperMain", "-server", cluster.members().get(member).address(),
                    "-timeout", String.valueOf(sessionMs))));
            process.awaitLine("the connection", 0, line -> line.contains("state:SyncConnected"));
            run("");
        }

        /** Returns the command's output without the events, which another thread prints. */
        List<String> run(String command) throws IOException {
            int skip = process.lines().size();
            process.type(command + "\nprintwatches");
            process.awaitLine("the end of \"" + command + '"', skip, END::equals);
            return process.lines().stream().skip(skip).takeWhile(line -> !line.equals(END))
                    .filter(line -> !line.isEmpty() && !line.startsWith("WATCHER::") && !line.startsWith("WatchedEvent"))
                    .toList();
        }

        void expect(String command, String... output) throws IOException {
            assertLinesMatch(List.of(output), run(command), command);
        }

        List<String> events() throws IOException {
            return process.lines().stream().filter(line -> line.startsWith("WatchedEvent") && !line.contains("type:None"))
                    .map(line -> line.replaceAll(".* type:(\\S+) path:(\\S+).*", "$1 $2")).toList();
        }

        void awaitEvents(String... expected) throws IOException {
            Await.until("the events " + List.of(expected), () -> events().size() >= expected.length);
            assertEquals(List.of(expected), events());
        }

        @Override
        public void close() {
            process.kill();
        }
    }
}
