package migration;

import static harness.DubboJvm.CREDENTIALS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import harness.Child;
import harness.Cluster;
import harness.Resources;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryNTimes;
import org.junit.jupiter.api.BeforeEach;

/** A base for tests that have a ZooKeeper, a Rollcall, and the command line between them. */
abstract class Registries extends Resources {
    Cluster zookeeper;
    Cluster rollcall;
    private int commands;

    @BeforeEach
    void startBoth() throws IOException {
        assumeFalse(System.getProperty("interop.server").equals("zookeeper"), "it needs Rollcall's command line");
        rollcall = own(Cluster.underTest(getClass().getSimpleName() + "-rollcall"));
        zookeeper = own(Cluster.loneReference(getClass().getSimpleName() + "-zookeeper"));
    }

    CuratorFramework connect(Cluster cluster) throws InterruptedException {
        CuratorFramework client = own(CuratorFrameworkFactory.builder()
                .connectString(cluster.members().get(0).address())
                .authorization("digest", CREDENTIALS.getBytes(UTF_8))
                .retryPolicy(new RetryNTimes(10, 500))
                .build());
        client.start();
        client.blockUntilConnected();
        return client;
    }

    String source() {
        return Cluster.connectString(zookeeper.members());
    }

    Child start(String... arguments) throws IOException {
        String servers = rollcall.members().stream().map(Cluster.Member::nativeAddress).collect(joining(","));
        List<String> command = new ArrayList<>(
                List.of(System.getProperty("interop.server"), "--servers", servers, "--digest", CREDENTIALS));
        command.addAll(List.of(arguments));
        return own(new Child(rollcall.directory().resolve(++commands + "-" + arguments[0] + ".log"), command));
    }

    /** Runs a command to its end, and gives all that it printed. */
    String run(int expectedStatus, String... arguments) throws IOException {
        Child child = start(arguments);
        int status = child.awaitExit();
        String output = String.join("\n", child.lines());
        assertEquals(expectedStatus, status, output);
        return output;
    }
}
