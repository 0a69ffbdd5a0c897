package triple;

import static harness.DubboJvm.ANNOUNCED;
import static harness.DubboJvm.CREDENTIALS;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import harness.Child;
import harness.Cluster;
import harness.DubboJvm;
import harness.Ports;
import harness.Resources;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.apache.zookeeper.server.auth.DigestAuthenticationProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Dubbo 3.3 and the programs of examples/grpc find and call each other. */
class TripleTest extends Resources {
    private static final String BY_INTERFACE = "RegistryDirectory";
    private static final String BY_APPLICATION = "ServiceDiscoveryRegistryDirectory";

    enum Mode {
        DEFAULT("greeter", List.of()),
        DIGEST("greeter", List.of("ROLLCALL_DIGEST=" + CREDENTIALS)),
        OTHER_ROOT("rusty", List.of("ROLLCALL_ROOT=staging"), "-Ddubbo.registry.group=staging"),
        INSTANCE_ONLY("rusty", List.of(), "-Ddubbo.application.register-mode=instance");

        /** The tonic server's. The Java provider's is "greeter". */
        final String application;
        final List<String> environment;
        final List<String> options;

        Mode(String application, List<String> environment, String... options) {
            this.application = application;
            this.environment = environment;
            this.options = List.of(options);
        }
    }

    private Mode mode;
    private Cluster cluster;
    private Child consumer;

    @ParameterizedTest(name = "{0}")
    @EnumSource
    void javaAndRustCallEachOther(Mode tested) throws Exception {
        assumeFalse(System.getProperty("interop.server").equals("zookeeper"), "the SDK needs Rollcall");
        mode = tested;
        String digestId = DigestAuthenticationProvider.generateDigest(CREDENTIALS);
        cluster = own(Cluster.underTest(mode.name(), Optional.of(digestId).filter(id -> mode == Mode.DIGEST)));
        // At its default, Dubbo would sleep five seconds after each change to the list.
        String registry = DubboJvm.registry(cluster.members(), mode == Mode.DIGEST) + "&delay-notification=500";
        Child provider = java("provider", "tripleapp.Provider", registry, String.valueOf(Ports.free()));
        consumer = java("consumer", "tripleapp.Consumer", registry);
        // Java goes first, so that with a password the directories and the mapping are for its identity only.
        provider.awaitLine("the export", 0, "serving"::equals);

        String port = String.valueOf(Ports.free());
        String address = ANNOUNCED + ":" + port;
        Child server = example("server", "server", address, "application=" + mode.application);
        // A second instance node with the same address, and another revision.
        Child twin = rust("register", System.getProperty("interop.server"), "register",
                "tri://" + address + "/demo.Greeter?group=eu&version=2.0.0&application=" + mode.application);
        awaitRound("default", BY_APPLICATION, port, "java");
        awaitRound("FORCE_APPLICATION", BY_APPLICATION, port, "java");
        awaitRound("eu", BY_APPLICATION, port, "java-eu");
        if (mode == Mode.INSTANCE_ONLY) {
            awaitRound("FORCE_INTERFACE", BY_INTERFACE, port);
        } else {
            awaitRound("FORCE_INTERFACE", BY_INTERFACE, port, "java");
        }
        int healthyFrom = consumer.lines().size();

        Child plain = example("client", "client");
        Child european = example("client-eu", "client", "group=eu", "version=2.0.0");
        awaitAnswers(plain, port, "java");
        awaitAnswers(european, port, "java-eu");

        if (mode == Mode.DEFAULT) {
            twin.terminate();
            awaitRound("eu", BY_APPLICATION, "java-eu");
            drain(server);
            assertEquals(List.of(), failures(plain));
            assertEquals(List.of(), failures(european));
        }
        assertEquals(List.of(), failures(consumer));
    }

    /** The tonic server drains and exits, under calls from both languages. */
    private void drain(Child server) throws IOException {
        server.terminate();
        server.awaitLine("the drain", 0, "drained, with 0 stragglers"::equals);
        server.awaitSuccess();
        awaitRound("default", BY_APPLICATION, "java");
        awaitRound("FORCE_APPLICATION", BY_APPLICATION, "java");
        awaitRound("FORCE_INTERFACE", BY_INTERFACE, "java");
    }

    private void awaitRound(String reference, String directory, String... answerers) throws IOException {
        String round = "round: " + reference + " through " + directory + ", answered by " + new TreeSet<>(Set.of(answerers));
        consumer.awaitLine('"' + round + '"', consumer.lines().size(), round::equals);
    }

    /** These answer, no one else does, and no call fails. */
    private static void awaitAnswers(Child client, String... answerers) throws IOException {
        Set<String> expected = new TreeSet<>();
        for (String answerer : answerers) {
            String greeting = answerer + " greets Rust";
            expected.add(client.awaitLine('"' + greeting + '"', 0, greeting::equals));
        }
        assertEquals(expected, new TreeSet<>(client.lines()));
    }

    private static List<String> failures(Child caller) throws IOException {
        return caller.lines().stream().filter(line -> line.startsWith("call failed")).toList();
    }

    private Child java(String name, String main, String... arguments) throws IOException {
        return own(DubboJvm.launch(cluster, name, "dubbo3", mode.options, main, arguments));
    }

    private Child example(String name, String... arguments) throws IOException {
        return rust(name, System.getProperty("interop.examples") + "/grpc", arguments);
    }

    private Child rust(String name, String program, String... arguments) throws IOException {
        String servers = cluster.members().stream().map(Cluster.Member::nativeAddress).collect(joining(","));
        List<String> command = new ArrayList<>(List.of("env", "-i", "ROLLCALL_SERVERS=" + servers));
        command.addAll(mode.environment);
        command.add(program);
        command.addAll(List.of(arguments));
        return own(new Child(cluster.directory().resolve(name + ".log"), command));
    }
}
