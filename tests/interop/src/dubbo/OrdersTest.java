package dubbo;

import static harness.DubboJvm.ANNOUNCED;
import static harness.DubboJvm.CREDENTIALS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import harness.Await;
import harness.Child;
import harness.Cluster;
import harness.DubboJvm;
import harness.Ports;
import harness.Resources;
import java.io.IOException;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.server.auth.DigestAuthenticationProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** An operator steers and rolls Dubbo 3.3 providers, under consumers that never retry. */
class OrdersTest extends Resources {
    private static final String SERVICE = "dubboapp.Greeter";
    private static final List<String> BOTH_LAYOUTS = List.of();
    private static final List<String> INSTANCE = List.of("-Ddubbo.application.register-mode=instance");
    private static final List<String> INSTANCE_WITH_REVISION =
            List.of(INSTANCE.get(0), "-Ddubbo.application.metadata-type=remote");

    enum Level {
        INTERFACE("RegistryDirectory"),
        APPLICATION("ServiceDiscoveryRegistryDirectory");

        final String directory;

        Level(String directory) {
            this.directory = directory;
        }
    }

    enum Fleet {
        DIGEST_AND_BOTH_LAYOUTS(true, "dubbo", BOTH_LAYOUTS, BOTH_LAYOUTS, Level.INTERFACE, Level.APPLICATION),
        OTHER_ROOT_AND_INSTANCES(false, "staging", INSTANCE, INSTANCE_WITH_REVISION, Level.APPLICATION);

        final boolean digest;
        final String root;
        /** The options of the first provider, and of the one that replaces it. The second has both layouts. */
        final List<String> first;
        final List<String> successor;
        final List<Level> consumers;

        Fleet(boolean digest, String root, List<String> first, List<String> successor, Level... consumers) {
            this.digest = digest;
            this.root = root;
            this.first = first;
            this.successor = successor;
            this.consumers = List.of(consumers);
        }
    }

    private record Consumer(Level level, Child process) {}

    private final List<Consumer> consumers = new ArrayList<>();
    private Fleet fleet;
    private Cluster cluster;
    private final Map<Consumer, Integer> judgedLines = new HashMap<>();
    private int commands;

    @ParameterizedTest(name = "{0}")
    @EnumSource
    void ordersSteerCallsAndProvidersRollWithNoFailedCall(Fleet tested) throws Exception {
        assumeFalse(System.getProperty("interop.server").equals("zookeeper"), "ZooKeeper takes no orders");
        fleet = tested;
        String user = DigestAuthenticationProvider.generateDigest(CREDENTIALS);
        cluster = own(Cluster.underTest(fleet.name(), Optional.of(user).filter(id -> fleet.digest)));
        Relay relay = own(new Relay(cluster.members().get(0)));
        int one = Ports.free();
        int two = Ports.free();
        List<Integer> both = List.of(one, two);
        Child first = provide("first", fleet.first, List.of(relay.member(), relay.member()), one);
        Child second = provide("second", BOTH_LAYOUTS, cluster.members(), two);
        for (Level level : fleet.consumers) {
            consume(level);
        }
        awaitRound(both, both);
        assertListed(both);
        // Consumers start calling before there are providers.
        takeFailures();

        order("disable", one);
        awaitRound(both, List.of(two));
        order("enable", one);
        awaitRound(both, both);
        assertEquals(List.of(), takeFailures());
        // Each in turn, since Dubbo looks only at the first of its list to see whether there are weights.
        for (int heavy : both) {
            order("weight", heavy, "100000000");
            awaitRound(both, List.of(heavy));
            order("weight", heavy, "reset");
            awaitRound(both, both);
        }
        // A new weight makes Dubbo replace the provider's invoker, even under a call that has just chosen it.
        takeFailures().forEach(failure -> assertTrue(failure.endsWith("This invoker has been destroyed!"), failure));

        drain(one, two);
        relay.dropConnections();
        List<String> drainedTwice = List.of("arrived", "left: drained", "arrived", "left: drained");
        Await.until("the instance's attempt to come back", () -> history(one, "instance").equals(drainedTwice));
        assertListed(List.of(two));
        first.kill();
        Child successor = provide("successor", fleet.successor, cluster.members(), one);
        awaitRound(both, both);
        assertListed(both);

        if (fleet.consumers.contains(Level.INTERFACE)) {
            keepConsumersBusy();
        }
        drain(two, one);
        second.kill();
        awaitRound(List.of(one), List.of(one));
        assertEquals(List.of(), takeFailures());

        assertEquals(List.of("arrived", "weight set to 100000000", "weight reset", "left: drained"), history(two, "provider"));
        // One fleet is enough to wait for an expiry.
        String cause = fleet.digest ? "left: unregistered" : "left: session expired";
        if (fleet.digest) {
            successor.terminate();
        } else {
            successor.kill();
        }
        Await.until(cause, () -> history(one, "instance").lastIndexOf(cause) == drainedTwice.size() + 1);
        assertListed(List.of());
    }

    /** The report must name every consumer, and none may list the provider afterwards. */
    private void drain(int leaving, int staying) throws IOException {
        List<String> report = order("drain", leaving);
        List<Integer> seen = new ArrayList<>();
        for (Consumer consumer : consumers) {
            seen.add(consumer.process.lines().size());
        }
        assertEquals("Drained: 0 consumers confirmed", report.get(0));
        // Only a consumer at interface level has a node, and so a name.
        assertEquals(
                fleet.consumers.stream().map(level -> level == Level.INTERFACE ? "caller" : "a consumer").sorted()
                        .map(name -> "Told, but cannot confirm: " + name).toList(),
                report.stream().skip(1).map(line -> line.replaceFirst(" at .*", "")).sorted().toList());
        for (Consumer consumer : consumers) {
            String next = consumer.process.awaitLine("a round", seen.remove(0), line -> line.startsWith("round"));
            assertTrue(next.contains(" lists " + List.of(staying)), next);
        }
    }

    /** At interface level Dubbo sleeps before it applies a second change, and only then reads a third. */
    private void keepConsumersBusy() throws Exception {
        String otherVersion = "dubbo://" + ANNOUNCED + ":1/" + SERVICE + "?version=0";
        String node = "/%s/%s/providers/%s".formatted(fleet.root, SERVICE, URLEncoder.encode(otherVersion, UTF_8));
        ZooKeeper client = own(new ZooKeeper(cluster.members().get(1).address(), Cluster.MAX_SESSION_MS, event -> { }));
        client.addAuthInfo("digest", CREDENTIALS.getBytes(UTF_8));
        client.create(node, null, ZooDefs.Ids.CREATOR_ALL_ACL, CreateMode.EPHEMERAL);
        Await.until("the other version", () -> history(1, "provider").equals(List.of("arrived")));
        client.close();
        Await.until("its departure", () -> history(1, "provider").contains("left: session closed"));
    }

    private void assertListed(List<Integer> ports) throws IOException {
        assertEquals(
                ports.stream().map(port -> ANNOUNCED + ":" + port + " greeter eu 1.0.0 dubbo 100 enabled").toList(),
                rollcall("providers", SERVICE).stream().skip(1).map(line -> line.replaceAll(" +", " ")).toList());
    }

    /** The events of one kind of subject. */
    private List<String> history(int port, String kind) throws IOException {
        return rollcall("history", SERVICE, "--address", ANNOUNCED + ":" + port).stream().skip(1)
                .map(line -> line.split(" {2,}")).filter(cells -> cells[2].equals(kind)).map(cells -> cells[4]).toList();
    }

    /** The calls that have failed since the last look. */
    private List<String> takeFailures() throws IOException {
        List<String> failures = new ArrayList<>();
        for (Consumer consumer : consumers) {
            List<String> lines = consumer.process.lines();
            lines.stream().skip(judgedLines.getOrDefault(consumer, 0))
                    .filter(line -> line.startsWith("call failed")).forEach(failures::add);
            judgedLines.put(consumer, lines.size());
        }
        return failures;
    }

    private void awaitRound(List<Integer> listed, List<Integer> answered) throws IOException {
        for (Consumer consumer : consumers) {
            String round = "round: " + consumer.level.directory + " lists " + listed + ", answered by " + answered;
            consumer.process.awaitLine('"' + round + '"', consumer.process.lines().size(), round::equals);
        }
    }

    private List<String> order(String verb, int port, String... more) throws IOException {
        List<String> words = new ArrayList<>(List.of(verb, SERVICE, ANNOUNCED + ":" + port));
        words.addAll(List.of(more));
        return rollcall(words.toArray(String[]::new));
    }

    private List<String> rollcall(String... words) throws IOException {
        List<String> command = new ArrayList<>(List.of(System.getProperty("interop.server"),
                "--servers", cluster.members().get(1).nativeAddress(), "--root", fleet.root));
        if (fleet.digest) {
            command.addAll(List.of("--digest", CREDENTIALS));
        }
        command.addAll(List.of(words));
        Child child = own(new Child(cluster.directory().resolve("command" + ++commands + "-" + words[0] + ".log"), command));
        child.awaitSuccess();
        return child.lines();
    }

    private Child provide(String name, List<String> mode, List<Cluster.Member> members, int port) throws IOException {
        return launch(name, "provider", mode, "dubboapp.Provider", DubboJvm.registry(members, fleet.digest), String.valueOf(port));
    }

    private void consume(Level level) throws IOException {
        List<String> options = List.of("-Ddubbo.application.service-discovery.migration=FORCE_" + level,
                // Dubbo's default, and the balancer that is apt to ignore weights.
                "-Ddubbo.reference." + SERVICE + ".loadbalance=random");
        String registry = DubboJvm.registry(cluster.members(), fleet.digest);
        consumers.add(new Consumer(level, launch(level.name(), "consumer", options, "dubboapp.Consumer", registry)));
    }

    private Child launch(String name, String side, List<String> mode, String main, String... arguments) throws IOException {
        List<String> options = new ArrayList<>(mode);
        options.addAll(List.of("-Ddubbo." + side + ".group=eu", "-Ddubbo." + side + ".version=1.0.0"));
        if (!fleet.root.equals("dubbo")) {
            options.add("-Ddubbo.registry.group=" + fleet.root);
        }
        return own(DubboJvm.launch(cluster, name, "dubbo3", options, main, arguments));
    }
}
