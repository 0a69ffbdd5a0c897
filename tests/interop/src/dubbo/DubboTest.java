package dubbo;

import static harness.DubboJvm.ANNOUNCED;
import static harness.DubboJvm.CREDENTIALS;
import static harness.DubboJvm.SESSION_MS;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import harness.Await;
import harness.Child;
import harness.Cluster;
import harness.DubboJvm;
import harness.Ports;
import harness.Resources;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.WatchedEvent;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;
import org.apache.zookeeper.data.Stat;
import org.apache.zookeeper.server.auth.DigestAuthenticationProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Two providers and a consumer, each in a JVM of its own, live through the loss of the leader and of a provider. */
class DubboTest extends Resources {
    private static final String SERVICE = "dubboapp.Greeter";
    private static final String PROVIDERS = "/dubbo/" + SERVICE + "/providers";
    private static final String INSTANCES = "/services/greeter";

    enum Mode {
        DEFAULT("dubbo3", true, true),
        INTERFACE_ONLY("dubbo3", true, false,
                "-Ddubbo.application.register-mode=interface",
                "-Ddubbo.application.service-discovery.migration=FORCE_INTERFACE"),
        INSTANCE_ONLY("dubbo3", false, true,
                "-Ddubbo.application.register-mode=instance",
                "-Ddubbo.application.service-discovery.migration=FORCE_APPLICATION",
                "-Ddubbo.application.metadata-type=remote"),
        DIGEST("dubbo3", true, true),
        DUBBO_2_7("dubbo2", true, false,
                "--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.math=ALL-UNNAMED");

        final String profile;
        final boolean interfaces;
        final boolean instances;
        final List<String> options;

        Mode(String profile, boolean interfaces, boolean instances, String... options) {
            this.profile = profile;
            this.interfaces = interfaces;
            this.instances = instances;
            this.options = List.of(options);
        }
    }

    private Mode mode;
    private Cluster cluster;
    private CuratorFramework observer;
    private Child consumer;

    @ParameterizedTest(name = "{0}")
    @EnumSource
    void callsSurviveTheLeaderAndAKilledProviderLeaves(Mode tested) throws Exception {
        mode = tested;
        String digestId = DigestAuthenticationProvider.generateDigest(CREDENTIALS);
        cluster = own(Cluster.underTest(mode.name(), Optional.of(digestId).filter(id -> mode == Mode.DIGEST)));
        Cluster.Member leader = cluster.leader();
        // Dubbo 3 recreates its instance node on every reconnect, so the providers avoid the member that will die.
        List<Cluster.Member> followers = cluster.followers();
        observer = connect(followers);
        put("/dubbo/config/dubbo/dubbo.properties", "dubbo.provider.weight=77");

        int doomedPort = Ports.free();
        int survivorPort = Ports.free();
        List<Integer> both = List.of(doomedPort, survivorPort);
        Child doomed = launch("provider1", "Provider", registry(followers), String.valueOf(doomedPort));
        Child survivor = launch("provider2", "Provider", registry(followers), String.valueOf(survivorPort));
        consumer = launch("consumer", "Consumer", registry(cluster.members()));
        for (Child provider : List.of(doomed, survivor)) {
            assertEquals("serving with weight 77", provider.awaitLine("the export", 0, line -> line.startsWith("serving")),
                    "the setting from the configuration centre");
        }
        awaitRound(both, both);
        Await.until("both providers' nodes", () -> holdsExactly(both));
        checkMetadata();
        if (mode == Mode.DIGEST) {
            checkAccess(new Id("digest", digestId));
        }

        int healthyFrom = consumer.lines().size();
        Map<String, Long> before = registrations();
        List<WatchedEvent> disturbances = watchRegistrations();
        assertEquals(leader, cluster.leader(), "the leader changed with no fault");
        cluster.kill(leader);
        steerByRule(both, doomedPort, survivorPort);
        Await.until("both providers' nodes after the election", () -> holdsExactly(both));
        // On ZooKeeper both instance nodes flap, and now and then the consumer sees neither.
        boolean mayLoseProviders = mode.instances && !cluster.isRollcall();
        assertEquals(List.of(), consumer.lines().stream().skip(healthyFrom)
                .filter(line -> line.startsWith("call failed"))
                .filter(line -> !(mayLoseProviders && line.contains("No provider available")))
                .toList());

        doomed.kill();
        Await.until("the killed provider's nodes to go", () -> holdsExactly(List.of(survivorPort)));
        awaitRound(List.of(survivorPort), List.of(survivorPort));

        // Judged only now, a session timeout after the election, so that a late flap counts too.
        Map<String, Long> after = registrations();
        before.keySet().removeIf(path -> announces(path, doomedPort));
        if (cluster.isRollcall()) {
            assertEquals(before, after, "the survivor's czxids");
            int expiries = before.size();
            Await.until("the watch to report the killed provider", () -> disturbances.size() >= expiries);
            assertTrue(disturbances.size() == expiries && disturbances.stream().allMatch(event ->
                    event.getType() == Watcher.Event.EventType.NodeDeleted && announces(event.getPath(), doomedPort)),
                    () -> "expected only the killed provider's departure: " + disturbances);
        } else {
            // ZooKeeper drops every connection in an election, so only interface-level nodes stay put.
            before.keySet().removeIf(path -> path.startsWith(INSTANCES));
            after.keySet().removeIf(path -> path.startsWith(INSTANCES));
            assertEquals(before, after, "the survivor's czxids");
        }
    }

    /** Shows that writes, and the consumer's watches on the configuration centre, work under the new leader. */
    private void steerByRule(List<Integer> both, int excluded, int remaining) throws Exception {
        String rule = "/dubbo/config/dubbo/" + SERVICE + "::.condition-router";
        put(rule, """
                scope: service
                key: "%s::"
                enabled: true
                force: true
                runtime: true
                conditions: ["=> address != %s:%d"]
                """.formatted(SERVICE, ANNOUNCED, excluded));
        awaitRound(both, List.of(remaining));
        observer.delete().idempotent().forPath(rule);
        awaitRound(both, both);
    }

    private void checkMetadata() {
        awaitData("/dubbo/metadata/" + SERVICE + "/provider/greeter", "\"greet\"");
        if (mode.instances) {
            awaitData("/dubbo/mapping/" + SERVICE, "greeter");
        }
        if (mode == Mode.INSTANCE_ONLY) {
            String revisions = "/dubbo/metadata/greeter";
            awaitData(revisions + "/" + Await.value("a revision", () -> children(revisions).stream().findFirst()), SERVICE);
        }
        if (mode.interfaces) {
            Await.until("the consumer's node", () -> children("/dubbo/" + SERVICE + "/consumers").size() == 1);
        }
    }

    private void checkAccess(Id user) throws Exception {
        for (String path : registrations().keySet()) {
            assertEquals(List.of(new ACL(ZooDefs.Perms.ALL, user)), observer.getACL().forPath(path), path);
        }
        // ZooKeeper refuses the read; Rollcall does not let this client in at all.
        ZooKeeper stranger = own(new ZooKeeper(cluster.members().get(0).address(), SESSION_MS, event -> { }));
        stranger.addAuthInfo("digest", "dubbo:wrong".getBytes(UTF_8));
        String path = cluster.isRollcall() ? "/" : PROVIDERS;
        assertThrows(KeeperException.class, () -> stranger.getChildren(path, false));
        stranger.close();
    }

    /** Collects every change to the providers' nodes, and any break in the watching connection. */
    private List<WatchedEvent> watchRegistrations() throws Exception {
        List<WatchedEvent> events = new CopyOnWriteArrayList<>();
        Watcher watcher = events::add;
        for (String path : List.of(PROVIDERS, INSTANCES)) {
            observer.getZookeeperClient().getZooKeeper().addWatch(path, watcher, AddWatchMode.PERSISTENT_RECURSIVE);
        }
        return events;
    }

    /** The path and czxid of each provider's node, in either layout. */
    private Map<String, Long> registrations() throws Exception {
        Map<String, Long> czxids = new TreeMap<>();
        for (String parent : List.of(PROVIDERS, INSTANCES)) {
            for (String child : children(parent)) {
                Stat stat = observer.checkExists().forPath(parent + "/" + child);
                if (stat != null) {
                    assertFalse(stat.getEphemeralOwner() == 0, child + " is not ephemeral");
                    czxids.put(parent + "/" + child, stat.getCzxid());
                }
            }
        }
        return czxids;
    }

    /** Whether these providers, and no others, are registered in just the layouts that the mode calls for. */
    private boolean holdsExactly(List<Integer> ports) throws Exception {
        return holdsExactly(PROVIDERS, mode.interfaces ? ports : List.of())
                && holdsExactly(INSTANCES, mode.instances ? ports : List.of());
    }

    private boolean holdsExactly(String parent, List<Integer> ports) throws Exception {
        List<String> names = children(parent);
        return names.size() == ports.size()
                && ports.stream().allMatch(port -> names.stream().anyMatch(name -> announces(name, port)));
    }

    private static boolean announces(String node, int port) {
        return URLDecoder.decode(node, UTF_8).contains(ANNOUNCED + ":" + port);
    }

    private void awaitRound(List<Integer> listed, List<Integer> answered) throws IOException {
        String directory = mode.instances ? "ServiceDiscoveryRegistryDirectory" : "RegistryDirectory";
        String round = "round: " + directory + " lists " + listed + ", answered by " + answered;
        consumer.awaitLine('"' + round + '"', consumer.lines().size(), round::equals);
    }

    private void awaitData(String path, String part) {
        Await.until(part + " in " + path, () -> new String(observer.getData().forPath(path), UTF_8).contains(part));
    }

    private List<String> children(String path) throws Exception {
        try {
            return observer.getChildren().forPath(path);
        } catch (KeeperException.NoNodeException e) {
            return List.of();
        }
    }

    private void put(String path, String text) throws Exception {
        observer.create().orSetData().creatingParentsIfNeeded().forPath(path, text.getBytes(UTF_8));
    }

    private CuratorFramework connect(List<Cluster.Member> members) {
        CuratorFrameworkFactory.Builder builder = CuratorFrameworkFactory.builder()
                .connectString(Cluster.connectString(members))
                .sessionTimeoutMs(Cluster.MAX_SESSION_MS)
                .retryPolicy(new RetryNTimes(20, 200));
        if (mode == Mode.DIGEST) {
            builder.authorization("digest", CREDENTIALS.getBytes(UTF_8));
        }
        CuratorFramework client = own(builder.build());
        client.start();
        return client;
    }

    private String registry(List<Cluster.Member> members) {
        return DubboJvm.registry(members, mode == Mode.DIGEST);
    }

    private Child launch(String name, String main, String... arguments) throws IOException {
        return own(DubboJvm.launch(cluster, name, mode.profile, mode.options, "dubboapp." + main, arguments));
    }
}
