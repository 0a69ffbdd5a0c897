package differential;

import harness.Cluster;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongFunction;
import org.apache.zookeeper.ZooDefs.OpCode;

/** Takes each step on the reference and then on the subject, and fails at the first difference. */
final class Lockstep implements Closeable {
    private interface Action {
        void run() throws IOException, Comparison.Difference;
    }

    private final String name;
    private final Side reference;
    private final Side subject;
    private final Comparison comparison = new Comparison();
    private final Path tracePath;
    private final PrintWriter trace;
    private final StringBuilder report = new StringBuilder();
    private Consumer<List<Frame>> tamper = frames -> { };
    private int steps;

    Lockstep(String name, Cluster reference, Cluster subject) throws IOException {
        this.name = name;
        this.reference = new Side(reference);
        this.subject = new Side(subject);
        tracePath = subject.directory().resolveSibling(name.replaceAll("[^\\w-]+", "-") + ".trace");
        trace = new PrintWriter(Files.newBufferedWriter(tracePath));
    }

    /** Alters what each of the subject's clients received before it is compared, to test the comparison. */
    void tamperWith(Consumer<List<Frame>> tamper) {
        this.tamper = tamper;
    }

    int steps() {
        return steps;
    }

    void open(int client, int member) {
        step("client " + client + " opens a session on member " + (member + 1), () -> {
            comparison.pairSessions(reference.open(client, member), subject.open(client, member));
            compare(reference.settle(), subject.settle(), true);
        });
    }

    void drop(int client) {
        step("client " + client + " drops its connection", () -> {
            reference.drop(client);
            subject.drop(client);
        });
    }

    void resume(int client, int member) {
        step("client " + client + " resumes on member " + (member + 1), () -> {
            reference.resume(client, member);
            subject.resume(client, member);
            compare(reference.settle(), subject.settle(), true);
        });
    }

    /** Pipelines the requests. Like the methods below, returns what each of the reference's clients received. */
    Map<Integer, List<Frame>> send(int client, Request... requests) {
        return exchange(client, side -> List.of(requests), false);
    }

    /** Sends a request that depends on the last zxid that the client saw before it dropped its connection. */
    Map<Integer, List<Frame>> sendSinceDrop(int client, LongFunction<Request> request) {
        return exchange(client, side -> List.of(request.apply(side.zxidAtDrop(client))), false);
    }

    /** Sends a request after whose reply the server must hang up. */
    Map<Integer, List<Frame>> sendLast(int client, Request request) {
        return exchange(client, side -> List.of(request), true);
    }

    private Map<Integer, List<Frame>> exchange(int client, Function<Side, List<Request>> requests, boolean last) {
        List<Request> sent = requests.apply(reference);
        Map<Integer, List<Frame>> expected = new TreeMap<>();
        step("client " + client + " sends " + sent, () -> {
            expected.putAll(reference.exchange(client, sent, last));
            record("ZooKeeper", expected);
            Map<Integer, List<Frame>> actual = subject.exchange(client, requests.apply(subject), last);
            actual.values().forEach(tamper);
            record("subject", actual);
            // A session's ephemerals go in no set order.
            compare(expected, actual, sent.get(0).opcode() != OpCode.closeSession);
        });
        return expected;
    }

    private void compare(Map<Integer, List<Frame>> expected, Map<Integer, List<Frame>> actual, boolean eventsOrdered)
            throws Comparison.Difference {
        for (int client : expected.keySet()) {
            try {
                comparison.compare(expected.get(client), actual.get(client), eventsOrdered);
            } catch (Comparison.Difference e) {
                throw new Comparison.Difference("for client " + client + ", " + e.getMessage());
            }
        }
    }

    private void record(String side, Map<Integer, List<Frame>> received) {
        received.forEach((client, frames) ->
                frames.forEach(frame -> report.append("\n  %-9s to %d: %s".formatted(side, client, frame))));
    }

    private void step(String description, Action action) {
        report.setLength(0);
        report.append("step ").append(++steps).append(": ").append(description);
        try {
            action.run();
        } catch (Comparison.Difference | IOException e) {
            throw new AssertionError("%s, step %d: %s\n%s\nEarlier steps are in %s".formatted(
                    name, steps, e instanceof IOException ? e : e.getMessage(), report, tracePath), e);
        } finally {
            trace.println(report);
        }
    }

    @Override
    public void close() throws IOException {
        trace.close();
        reference.close();
        subject.close();
    }
}
