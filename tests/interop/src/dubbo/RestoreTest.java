package dubbo;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import harness.Await;
import harness.Child;
import harness.Cluster;
import harness.DubboJvm;
import harness.Ports;
import harness.Resources;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.zookeeper.ZooKeeper;
import org.junit.jupiter.api.Test;

/** Dubbo 3.3 applications keep running while their cluster is replaced by one that is restored from a backup. */
class RestoreTest extends Resources {
    private static final String SERVICE = "/dubbo/dubboapp.Greeter";
    private static final String MIGRATION = "-Ddubbo.application.service-discovery.migration=";

    private Cluster cluster;

    @Test
    void providersAndConsumersRecoverUnaided() throws Exception {
        assumeFalse(System.getProperty("interop.server").equals("zookeeper"), "only Rollcall has these commands");
        cluster = own(Cluster.underTest("RESTORE"));
        int first = Ports.free();
        int second = Ports.free();
        launch("provider1", List.of(), "Provider", String.valueOf(first));
        Map<String, Child> consumers = Map.of(
                "RegistryDirectory",
                launch("by-interface", List.of(MIGRATION + "FORCE_INTERFACE"), "Consumer"),
                "ServiceDiscoveryRegistryDirectory",
                launch("by-application", List.of(MIGRATION + "FORCE_APPLICATION"), "Consumer"));
        awaitRounds(consumers, List.of(first));

        Path backup = cluster.directory().resolve("backup");
        cluster.rollcall("backup", "backup", backup.toString(), "--servers", cluster.leader().nativeAddress());
        cluster.restore(backup);

        ZooKeeper observer = own(new ZooKeeper(Cluster.connectString(cluster.members()), Cluster.MAX_SESSION_MS, event -> { }));
        for (String directory : List.of(SERVICE + "/providers", SERVICE + "/consumers", "/services/greeter")) {
            Await.until("a node in " + directory, () -> !observer.getChildren(directory, false).isEmpty());
        }
        // Only watches on the new cluster can tell the consumers of this one.
        launch("provider2", List.of(), "Provider", String.valueOf(second));
        awaitRounds(consumers, List.of(first, second));
        assertEquals(2, observer.getChildren("/services/greeter", false).size());
    }

    private static void awaitRounds(Map<String, Child> consumers, List<Integer> ports) throws IOException {
        for (Map.Entry<String, Child> consumer : consumers.entrySet()) {
            String round = "round: " + consumer.getKey() + " lists " + ports + ", answered by " + ports;
            consumer.getValue().awaitLine('"' + round + '"', consumer.getValue().lines().size(), round::equals);
        }
    }

    private Child launch(String name, List<String> options, String main, String... port) throws IOException {
        String registry = DubboJvm.registry(cluster.members(), false);
        String[] arguments = port.length == 0 ? new String[] {registry} : new String[] {registry, port[0]};
        return own(DubboJvm.launch(cluster, name, "dubbo3", options, "dubboapp." + main, arguments));
    }
}
