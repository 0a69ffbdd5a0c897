package migration;

import static harness.DubboJvm.ANNOUNCED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import harness.Await;
import harness.Child;
import harness.Cluster;
import harness.DubboJvm;
import harness.Ports;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.curator.framework.CuratorFramework;
import org.junit.jupiter.api.Test;

/** Follows docs/migration.md with real Dubbo applications, under steady calls. */
class FleetTest extends Registries {
    private static final String SERVICE = "dubboapp.Greeter";

    /** A consumer's migration setting, and the kind of list that it must then use. */
    enum Layout {
        APPLICATION_FIRST("ServiceDiscoveryRegistryDirectory"),
        FORCE_INTERFACE("RegistryDirectory");

        final String directory;

        Layout(String directory) {
            this.directory = directory;
        }
    }

    private final Map<Integer, Child> providers = new TreeMap<>();
    private final Map<Layout, Child> consumers = new TreeMap<>();
    /** Every consumer that there has been, and the line from which its calls count. */
    private final Map<Child, Integer> judged = new HashMap<>();
    private Child bridge;
    private int launches;

    @Test
    void aFleetMovesOneAtATimeAndNoCallFails() throws Exception {
        List<Integer> ports = List.of(Ports.free(), Ports.free(), Ports.free());
        for (int port : ports) {
            startProvider(port, zookeeper);
        }
        for (Layout layout : Layout.values()) {
            consumers.put(layout, startConsumer(layout, zookeeper));
        }
        awaitEveryProviderCalled();
        for (Child consumer : consumers.values()) {
            judged.put(consumer, consumer.lines().size());
        }

        run(0, "import", source());
        assertTrue(run(1, "import", source(), "--diff").contains("registered only on ZooKeeper"));
        bridge = start("import", source(), "--follow");
        awaitNoDifference();

        moveWhileTheBridgeIsDead(ports.get(0), rollcall);
        move(Layout.APPLICATION_FIRST);
        move(ports.get(1), rollcall);
        move(Layout.FORCE_INTERFACE);
        move(ports.get(2), rollcall);
        moveWhileTheBridgeIsDead(ports.get(0), zookeeper);

        awaitNoDifference();
        for (Map.Entry<Child, Integer> consumer : judged.entrySet()) {
            assertEquals(List.of(), consumer.getKey().lines().stream().skip(consumer.getValue())
                    .filter(line -> line.startsWith("call failed")).toList());
        }
        bridge.terminate();
        bridge.awaitSuccess();
        assertTrue(run(1, "import", source(), "--cleanup").contains("consumers on Rollcall know this live provider"));
    }

    private void move(int port, Cluster target) throws IOException {
        disable(port);
        stopProvider(port);
        awaitRounds(providers.keySet(), providers.keySet());
        startProvider(port, target).awaitLine("the export", 0, line -> line.startsWith("serving"));
        enable(port);
    }

    /** Nobody removes the provider's mirror, so it has to replace it. */
    private void moveWhileTheBridgeIsDead(int port, Cluster target) throws Exception {
        CuratorFramework observer = connect(target);
        String instance = "/services/greeter/" + ANNOUNCED + ":" + port;
        disable(port);
        bridge.kill();
        stopProvider(port);
        assertEquals(0, observer.checkExists().forPath(instance).getEphemeralOwner());
        startProvider(port, target).awaitLine("the export", 0, line -> line.startsWith("serving"));
        assertNotEquals(0, observer.checkExists().forPath(instance).getEphemeralOwner());
        awaitRounds(without(port), without(port));
        bridge = start("import", source(), "--follow", "--hold", "5s");
        enable(port);
    }

    private void move(Layout layout) throws IOException {
        Child successor = startConsumer(layout, rollcall);
        judged.put(successor, 0);
        Child predecessor = consumers.put(layout, successor);
        awaitEveryProviderCalled();
        predecessor.kill();
    }

    private void disable(int port) throws IOException {
        run(0, "disable", SERVICE, ANNOUNCED + ":" + port);
        awaitRounds(providers.keySet(), without(port));
    }

    private void enable(int port) throws IOException {
        run(0, "enable", SERVICE, ANNOUNCED + ":" + port);
        awaitEveryProviderCalled();
    }

    private Set<Integer> without(int port) {
        Set<Integer> others = new TreeSet<>(providers.keySet());
        others.remove(port);
        return others;
    }

    private void awaitEveryProviderCalled() throws IOException {
        awaitRounds(providers.keySet(), providers.keySet());
    }

    /** Waits for a whole round of calls that starts from now on. */
    private void awaitRounds(Set<Integer> listed, Set<Integer> answering) throws IOException {
        for (Map.Entry<Layout, Child> consumer : consumers.entrySet()) {
            String round = "round: " + consumer.getKey().directory + " lists " + listed + ", answered by " + answering;
            consumer.getValue().awaitLine(round, consumer.getValue().lines().size() + 1, round::equals);
        }
    }

    private void awaitNoDifference() {
        Await.until("a clean --diff", () -> {
            bridge.assertAlive();
            return start("import", source(), "--diff").awaitExit() == 0;
        });
    }

    private void stopProvider(int port) {
        Child provider = providers.remove(port);
        provider.terminate();
        provider.awaitExit();
    }

    private Child startProvider(int port, Cluster cluster) throws IOException {
        providers.put(port, launch(cluster, "Provider", "-Ddubbo.service.shutdown.wait=500", String.valueOf(port)));
        return providers.get(port);
    }

    private Child startConsumer(Layout layout, Cluster cluster) throws IOException {
        return launch(cluster, "Consumer", "-Ddubbo.application.service-discovery.migration=" + layout);
    }

    private Child launch(Cluster cluster, String main, String option, String... more) throws IOException {
        List<String> arguments = new ArrayList<>();
        arguments.add(DubboJvm.registry(cluster.members(), true) + "&delay-notification=200");
        arguments.addAll(List.of(more));
        return own(DubboJvm.launch(cluster, main + ++launches, "dubbo3", List.of(option), "dubboapp." + main,
                arguments.toArray(String[]::new)));
    }
}
