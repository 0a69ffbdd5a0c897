package harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Starts Dubbo applications, inside the network namespace that the run script makes. */
public final class DubboJvm {
    /** The address that the run script gives that namespace. */
    public static final String ANNOUNCED = "192.0.2.1";
    public static final String CREDENTIALS = "dubbo:secret";
    public static final int SESSION_MS = 8_000;

    private DubboJvm() {}

    /** The registry's URL, with {@link #CREDENTIALS} if {@code digest} is set. */
    public static String registry(List<Cluster.Member> members, boolean digest) {
        return "zookeeper://" + (digest ? CREDENTIALS + "@" : "") + members.get(0).address()
                + "?backup=" + Cluster.connectString(members.subList(1, members.size()))
                + "&timeout=30000&session=" + SESSION_MS + "&zk.session.expire=" + SESSION_MS;
    }

    public static Child launch(Cluster cluster, String name, String profile, List<String> options, String main,
            String... arguments) throws IOException {
        // A home of its own, so that no cache file stands in for the registry.
        Path home = Files.createDirectory(cluster.directory().resolve(name));
        String hostname = Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
        Path hosts = Files.writeString(home.resolve("hosts"),
                ANNOUNCED + " " + hostname + "\n" + Files.readString(Path.of(System.getProperty("jdk.net.hosts.file"))));
        List<String> command = new ArrayList<>(options);
        command.addAll(List.of(
                "-Duser.home=" + home,
                "-Djdk.net.hosts.file=" + hosts,
                "-Djava.net.preferIPv4Stack=true",
                // The application-level client ignores the URL's session timeout.
                "-Dcurator-default-session-timeout=" + SESSION_MS,
                main));
        command.addAll(List.of(arguments));
        return new Child(cluster.directory().resolve(name + ".log"), Child.java(profile, command));
    }
}
