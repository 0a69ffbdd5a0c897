package differential;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import harness.Cluster;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.ZooDefs.Perms;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;
import org.apache.zookeeper.proto.CheckVersionRequest;
import org.apache.zookeeper.proto.ConnectRequest;
import org.apache.zookeeper.proto.CreateRequest;
import org.apache.zookeeper.proto.DeleteRequest;
import org.apache.zookeeper.proto.ExistsRequest;
import org.apache.zookeeper.proto.GetACLRequest;
import org.apache.zookeeper.proto.GetAllChildrenNumberRequest;
import org.apache.zookeeper.proto.GetChildren2Request;
import org.apache.zookeeper.proto.GetDataRequest;
import org.apache.zookeeper.proto.ReconfigRequest;
import org.apache.zookeeper.proto.SetDataRequest;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.TestMethodOrder;

@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class DifferentialTest {
    private static final Request CLOSE = Request.of(OpCode.closeSession);

    @AutoClose
    private static Cluster reference;
    @AutoClose
    private static Cluster subject;

    @BeforeAll
    static void start() throws IOException {
        reference = Cluster.reference("reference");
        subject = Cluster.underTest("subject");
    }

    /** Runs first, while both trees are new. */
    @Order(1)
    @TestFactory
    Stream<DynamicTest> cornerCases() {
        Request read = Request.of(OpCode.getData, new GetDataRequest("/", false));
        Request check = Request.of(OpCode.check, new CheckVersionRequest("/", -1));
        return Stream.of(
                script("built-in nodes", Stream.of("/", "/zookeeper", "/zookeeper/quota").flatMap(path -> Stream.of(
                        Request.of(OpCode.getData, new GetDataRequest(path, false)),
                        Request.of(OpCode.getChildren2, new GetChildren2Request(path, false)),
                        Request.of(OpCode.getACL, new GetACLRequest(path)),
                        Request.of(OpCode.getAllChildrenNumber, new GetAllChildrenNumberRequest(path)),
                        create(path, Ids.OPEN_ACL_UNSAFE),
                        delete(path))).toArray(Request[]::new)),
                script("the configuration cannot be changed",
                        Request.of(OpCode.setData, new SetDataRequest("/zookeeper/config", null, -1)),
                        delete("/zookeeper/config"),
                        Request.of(OpCode.reconfig, new ReconfigRequest(null, "3", null, -1))),
                script("the empty path",
                        Request.of(OpCode.exists, new ExistsRequest("", false)),
                        Request.of(OpCode.setData, new SetDataRequest("", null, -1)),
                        create("", Ids.OPEN_ACL_UNSAFE),
                        delete("")),
                script("multis of the wrong kind",
                        Request.multi(OpCode.multi, List.of(check, read)),
                        Request.multi(OpCode.multiRead, List.of(read, check)),
                        Request.multi(OpCode.multi, List.of(Request.of(OpCode.exists, new ExistsRequest("/", false))))),
                // Not create: without a body it stops ZooKeeper from answering.
                fatal("a getData without a body", Request.of(OpCode.getData)),
                fatal("a multi without a body", Request.of(OpCode.multi)),
                script("a null id in an auth entry",
                        Request.auth("digest", "alice:secret"),
                        create("/null-id", List.of(new ACL(Perms.ALL, new Id("auth", null)))),
                        Request.of(OpCode.getACL, new GetACLRequest("/null-id")),
                        delete("/null-id")),
                script("a character beyond U+FFFF", create("/\ud83d\ude00", Ids.OPEN_ACL_UNSAFE)),
                fatal("an unknown opcode", Request.of(999)),
                fatal("check outside a multi", check),
                fatal("an unknown auth scheme", Request.auth("nonsense", "x")));
    }

    @Test
    void handshakes() throws IOException {
        for (int timeout : new int[] {1, 12_345, Integer.MAX_VALUE}) {
            assertEquals(handshakes(reference, timeout), handshakes(subject, timeout));
        }
    }

    /** The timeout granted, and the answers to a wrong password and to a closed session. */
    private static List<Object> handshakes(Cluster cluster, int timeout) throws IOException {
        Cluster.Member member = cluster.members().get(0);
        try (Connection first = new Connection(member, new ConnectRequest(0, 0, timeout, 0, new byte[16], false))) {
            long id = first.granted.getSessionId();
            ConnectRequest resume = new ConnectRequest(0, 0, timeout, id, first.granted.getPasswd(), false);
            try (Connection wrong = new Connection(member, new ConnectRequest(0, 0, timeout, id, new byte[16], false));
                    Connection second = new Connection(member, resume)) {
                first.expectEnd();
                wrong.expectEnd();
                second.send(List.of(CLOSE));
                second.receive();
                try (Connection late = new Connection(member, resume)) {
                    return List.of(first.granted.getTimeOut(), wrong.granted, late.granted);
                }
            }
        }
    }

    @TestFactory
    Stream<DynamicTest> randomHistories() {
        int steps = Integer.getInteger("interop.steps", 2_000);
        Set<String> missing = new TreeSet<>();
        Map.of("opcode ", IntStream.of(-11, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 14, 15, 17, 18, 19, 21, 22, 100, 101, 103,
                        104, 105, 106, 107),
                "opcode 14 entry ", IntStream.of(-1, 2, 5, 15),
                "opcode 22 entry ", IntStream.of(-1, 4, 8),
                "error ", IntStream.of(-5, -8, -101, -102, -103, -108, -110, -111, -114, -121),
                "event ", IntStream.of(1, 2, 3, 4),
                "catch-up event ", IntStream.of(1, 2, 3, 4))
                .forEach((kind, codes) -> codes.forEach(code -> missing.add(kind + code)));
        Stream<DynamicTest> walks = Arrays.stream(System.getProperty("interop.seeds", "1,2,3,4").split(","))
                .map(seed -> dynamicTest("seed " + seed + ", " + steps + " steps", () -> {
                    try (Lockstep both = new Lockstep("seed " + seed, reference, subject)) {
                        missing.removeAll(new RandomWalk(both, "/seed" + seed, Long.parseLong(seed)).run(steps));
                    }
                }));
        return Stream.concat(walks, Stream.of(
                dynamicTest("every kind of outcome occurred", () -> assertEquals(Set.of(), missing))));
    }

    @TestFactory
    Stream<DynamicTest> plantedDifferencesAreCaught() {
        return Stream.of(
                planted("another error", "err differs", frames -> replace(frames, "err", -101, -102)),
                planted("empty data for null", "data differs", frames -> replace(frames, "data", "null", "0x")),
                planted("a wrong cversion", "cversion differs", frames -> replace(frames, "cversion", 1, 2)),
                planted("a wrong owner", "ephemeralOwner differs",
                        frames -> replace(frames, "ephemeralOwner", new Frame.Owner(0), new Frame.Owner(1))),
                planted("a stale mzxid", "mzxid differs", frames -> frames.stream().map(Frame::fields).anyMatch(stat ->
                        stat.containsKey("mzxid") && !stat.put("mzxid", stat.get("czxid")).equals(stat.get("czxid")))),
                planted("a lost event", "number of events", frames -> frames.removeIf(Frame::isEvent)),
                planted("a late event", "must precede", frames -> swap(frames, Frame::isEvent, frame -> !frame.isEvent())),
                planted("an early event", "overtook",
                        frames -> swap(frames, frame -> !frame.isEvent() && !frame.request().isWrite(), Frame::isEvent)),
                planted("events out of order", "differs", frames -> swap(frames,
                        frame -> Integer.valueOf(1).equals(frame.fields().get("event")),
                        frame -> Integer.valueOf(4).equals(frame.fields().get("event")))));
    }

    /** {@code plant} says whether it found something to change. The comparison must fail at that very step. */
    private static DynamicTest planted(String name, String complaint, Predicate<List<Frame>> plant) {
        return dynamicTest(name, () -> {
            try (Lockstep both = new Lockstep("planted " + name, reference, subject)) {
                AtomicInteger plantedAt = new AtomicInteger();
                both.tamperWith(frames -> {
                    if (plantedAt.get() == 0 && plant.test(frames)) {
                        plantedAt.set(both.steps());
                    }
                });
                RandomWalk walk = new RandomWalk(both, "/planted " + name, 1);
                String message = assertThrows(AssertionError.class, () -> walk.run(2_000)).getMessage();
                assertEquals(plantedAt.get(), both.steps(), message);
                assertTrue(message.lines().findFirst().orElseThrow().contains(complaint), message);
            }
        });
    }

    private static boolean replace(List<Frame> frames, String field, Object from, Object to) {
        return frames.stream().anyMatch(frame -> frame.fields().replace(field, from, to));
    }

    private static boolean swap(List<Frame> frames, Predicate<Frame> first, Predicate<Frame> second) {
        for (int i = 1; i < frames.size(); i++) {
            if (first.test(frames.get(i - 1)) && second.test(frames.get(i))) {
                Collections.swap(frames, i - 1, i);
                return true;
            }
        }
        return false;
    }

    private static DynamicTest script(String name, Request... requests) {
        return session(name, List.of(requests), CLOSE);
    }

    private static DynamicTest fatal(String name, Request request) {
        return session(name + " ends the connection", List.of(), request);
    }

    private static DynamicTest session(String name, List<Request> requests, Request last) {
        return dynamicTest(name, () -> {
            try (Lockstep both = new Lockstep(name, reference, subject)) {
                both.open(0, 0);
                requests.forEach(request -> both.send(0, request));
                both.sendLast(0, last);
            }
        });
    }

    private static Request create(String path, List<ACL> acl) {
        return Request.of(OpCode.create, new CreateRequest(path, null, acl, 0));
    }

    private static Request delete(String path) {
        return Request.of(OpCode.delete, new DeleteRequest(path, -1));
    }
}
