package harness;

import java.io.IOException;
import java.net.BindException;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.net.ServerSocket;

/** Hands out ports below the ephemeral range, where no outgoing connection can take one before its server starts. */
public final class Ports {
    private static int next = 10_000 + (int) (ProcessHandle.current().pid() % 45) * 200;

    private Ports() {}

    /** A port that is free for both TCP and UDP. */
    public static synchronized int free() throws IOException {
        while (true) {
            InetSocketAddress address = new InetSocketAddress(Cluster.HOST, next++);
            try (ServerSocket tcp = new ServerSocket(); DatagramSocket udp = new DatagramSocket(null)) {
                tcp.bind(address);
                udp.bind(address);
                return address.getPort();
            } catch (BindException taken) {
                continue;
            }
        }
    }
}
