package harness;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Three server processes on loopback. */
public abstract class Cluster implements AutoCloseable {
    public static final String HOST = "127.0.0.1";
    public static final int MIN_SESSION_MS = 4_000;
    public static final int MAX_SESSION_MS = 40_000;

    /** {@code port} speaks the ZooKeeper protocol, {@code nativePort} Rollcall's; {@code peerPort} is for members. */
    public record Member(int id, int port, int nativePort, int peerPort) {
        public String address() {
            return HOST + ":" + port;
        }

        public String nativeAddress() {
            return HOST + ":" + nativePort;
        }
    }

    private final List<Member> members = new ArrayList<>();
    private final Map<Member, Child> running = new HashMap<>();
    private Path directory;

    /** Starts the server that the run script was given. */
    public static Cluster underTest(String name) throws IOException {
        return underTest(name, Optional.empty());
    }

    /** As above, configured for one user, given as {@code name:BASE64_SHA1}. */
    public static Cluster underTest(String name, Optional<String> digestUser) throws IOException {
        String server = System.getProperty("interop.server");
        List<String> options = digestUser.map(user -> List.of("--zk-digest-users", user)).orElse(List.of());
        Cluster cluster = server.equals("zookeeper") ? new ZooKeeperCluster() : new RollcallCluster(server, options);
        return cluster.start(name);
    }

    /** Starts Rollcall with certificates. The members are on one host, so they share one. */
    public static Cluster secured(String name, Authority authority) throws IOException {
        Authority.Issued member = authority.member(HOST);
        Cluster cluster = new RollcallCluster(System.getProperty("interop.server"), List.of(
                "--tls-ca", authority.certificate().toString(),
                "--tls-cert", member.certificate().toString(),
                "--tls-key", member.key().toString()));
        return cluster.start(name);
    }

    public static Cluster reference(String name) throws IOException {
        Cluster cluster = new ZooKeeperCluster();
        return cluster.start(name);
    }

    /** Whether the promises that go beyond ZooKeeper's apply. */
    public abstract boolean isRollcall();

    abstract List<String> command(Member member, Path data) throws IOException;

    private Cluster start(String name) throws IOException {
        directory = Files.createDirectories(Path.of(System.getProperty("interop.logs"), name));
        for (int id = 1; id <= 3; id++) {
            members.add(new Member(id, Ports.free(), Ports.free(), Ports.free()));
        }
        try {
            for (Member member : members) {
                Path data = Files.createDirectory(directory.resolve("member" + member.id()));
                running.put(member, new Child(directory.resolve("member" + member.id() + ".log"), command(member, data)));
            }
            leader();
        } catch (IOException | AssertionError e) {
            close();
            throw e;
        }
        return this;
    }

    /** Where this cluster's logs go, and those of its clients. */
    public Path directory() {
        return directory;
    }

    public List<Member> members() {
        return List.copyOf(members);
    }

    public static String connectString(List<Member> members) {
        return members.stream().map(Member::address).collect(joining(","));
    }

    /** Waits until one running member leads and all the others follow. */
    public Member leader() {
        return Await.value("a leader and its followers in " + directory, () -> {
            for (Child child : running.values()) {
                child.assertAlive();
            }
            List<Member> leaders = new ArrayList<>();
            for (Member member : running.keySet()) {
                List<String> status = srvr(member);
                if (status.contains("Mode: leader")) {
                    leaders.add(member);
                } else if (!status.contains("Mode: follower")) {
                    throw new IOException(member + " says " + status);
                }
            }
            return leaders.size() == 1 ? Optional.of(leaders.get(0)) : Optional.empty();
        });
    }

    public List<Member> followers() {
        Member leader = leader();
        return members.stream().filter(member -> running.containsKey(member) && !member.equals(leader)).toList();
    }

    /** Kills a member and waits until the others have a leader. */
    public void kill(Member member) {
        running.remove(member).kill();
        leader();
    }

    /** Kills every member, and founds a new cluster from a backup at the same addresses. */
    public void restore(Path backup) throws IOException {
        close();
        for (Member member : members) {
            String name = "restored" + member.id();
            Path data = directory.resolve(name);
            rollcall("restore" + member.id(), "restore", backup.toString(), "--data-dir", data.toString());
            running.put(member, new Child(directory.resolve(name + ".log"), command(member, data)));
        }
        leader();
    }

    /** Runs a command of the Rollcall under test, which must succeed. */
    public void rollcall(String log, String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(System.getProperty("interop.server")));
        command.addAll(List.of(arguments));
        new Child(directory.resolve(log + ".log"), command).awaitSuccess();
    }

    private static List<String> srvr(Member member) throws IOException {
        try (Socket socket = new Socket(HOST, member.port())) {
            socket.setSoTimeout(2_000);
            socket.getOutputStream().write("srvr".getBytes(US_ASCII));
            return new String(socket.getInputStream().readAllBytes(), US_ASCII).lines().toList();
        }
    }

    @Override
    public void close() {
        running.values().forEach(Child::kill);
        running.clear();
    }
}
