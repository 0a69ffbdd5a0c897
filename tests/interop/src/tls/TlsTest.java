package tls;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.zookeeper.CreateMode.PERSISTENT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import harness.Authority;
import harness.Authority.Issued;
import harness.Await;
import harness.Cluster;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.zookeeper.KeeperException.NoAuthException;
import org.apache.zookeeper.KeeperException.SessionClosedRequireAuthException;
import org.apache.zookeeper.ZooDefs.Ids;
import org.apache.zookeeper.ZooDefs.Perms;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.client.ZKClientConfig;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Id;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** ZooKeeper's Java client against a cluster that has certificates. */
@DisabledIfSystemProperty(named = "interop.server", matches = "zookeeper", disabledReason = "it needs rollcall cert")
class TlsTest {
    private static final byte[] DATA = "data".getBytes(UTF_8);

    private static Authority authority;
    private static Issued shop;
    private static Issued stock;
    @AutoClose
    private static Cluster cluster;
    private final List<ZooKeeper> clients = new ArrayList<>();

    @BeforeAll
    static void start() throws IOException {
        authority = new Authority("certificates");
        shop = authority.client("shop");
        stock = authority.client("stock");
        cluster = Cluster.secured("tls", authority);
    }

    @AfterEach
    void closeClients() throws InterruptedException {
        for (ZooKeeper client : clients) {
            client.close();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"TLSv1.2", "TLSv1.3"})
    void aCertificateLetsAClientIn(String protocol) throws Exception {
        ZKClientConfig config = tls(shop);
        config.setProperty("zookeeper.ssl.enabledProtocols", protocol);
        ZooKeeper client = connect(config);
        client.create("/" + protocol, DATA, Ids.OPEN_ACL_UNSAFE, PERSISTENT);
        assertArrayEquals(DATA, client.getData("/" + protocol, false, null));
    }

    @Test
    void anAclNamesTheSubjectAsJavaWritesIt() throws Exception {
        ZooKeeper owner = connect(tls(shop));
        ZooKeeper other = connect(tls(stock));
        owner.create("/private", DATA, Ids.CREATOR_ALL_ACL, PERSISTENT);
        ACL ownerOnly = x509(Perms.ALL, shop);
        assertEquals(List.of(ownerOnly), owner.getACL("/private", null));
        assertThrows(NoAuthException.class, () -> other.getData("/private", false, null));

        // The client asks the list whether it contains null, at which List.of throws.
        owner.setACL("/private", Arrays.asList(ownerOnly, x509(Perms.READ, stock)), 0);
        assertArrayEquals(DATA, other.getData("/private", false, null));
        assertThrows(NoAuthException.class, () -> other.setData("/private", DATA, -1));
    }

    @Test
    void aClientWithoutACertificateIsRefused() throws Exception {
        for (ZKClientConfig config : List.of(tls(), new ZKClientConfig())) {
            ZooKeeper stranger = connect(config);
            assertThrows(SessionClosedRequireAuthException.class,
                    () -> stranger.create("/stranger", DATA, Ids.OPEN_ACL_UNSAFE, PERSISTENT));
        }
        assertNull(connect(tls(shop)).exists("/stranger", false));
    }

    private static ZKClientConfig tls() {
        ZKClientConfig config = new ZKClientConfig();
        config.setProperty("zookeeper.client.secure", "true");
        config.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocketNetty");
        config.setProperty("zookeeper.ssl.trustStore.location", authority.certificate().toString());
        return config;
    }

    /** The client reads its key and its certificate from one file, and knows PEM by the file's extension. */
    private static ZKClientConfig tls(Issued holder) throws IOException {
        Path keyStore = Path.of(holder.key() + "store.pem");
        Files.writeString(keyStore, Files.readString(holder.key()) + Files.readString(holder.certificate()));
        ZKClientConfig config = tls();
        config.setProperty("zookeeper.ssl.keyStore.location", keyStore.toString());
        return config;
    }

    private static ACL x509(int permissions, Issued holder) throws IOException, CertificateException {
        try (InputStream pem = Files.newInputStream(holder.certificate())) {
            X509Certificate certificate = (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(pem);
            return new ACL(permissions, new Id("x509", certificate.getSubjectX500Principal().getName()));
        }
    }

    /** All clients use one member, so each sees the others' writes without a sync. */
    private ZooKeeper connect(ZKClientConfig config) throws IOException {
        ZooKeeper client = new ZooKeeper(cluster.members().get(0).address(), Cluster.MAX_SESSION_MS, event -> {}, config);
        clients.add(client);
        Await.until("a session", () -> client.getState().isConnected());
        return client;
    }
}
