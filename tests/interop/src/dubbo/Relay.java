package dubbo;

import harness.Cluster;
import harness.Ports;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Passes connections on to a member, so that a test can make one client reconnect. */
final class Relay implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(Ports.free(), 0, InetAddress.getByName(Cluster.HOST));
    private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();
    private final Cluster.Member member;

    private interface Job {
        void run() throws IOException;
    }

    Relay(Cluster.Member member) throws IOException {
        this.member = member;
        untilClosed(() -> {
            while (true) {
                Socket client = listener.accept();
                Socket server = new Socket(Cluster.HOST, member.port());
                sockets.add(client);
                sockets.add(server);
                untilClosed(() -> client.getInputStream().transferTo(server.getOutputStream()));
                untilClosed(() -> server.getInputStream().transferTo(client.getOutputStream()));
            }
        });
    }

    /** The member, as it is reached through this relay. */
    Cluster.Member member() {
        return new Cluster.Member(member.id(), listener.getLocalPort(), member.nativePort(), member.peerPort());
    }

    void dropConnections() throws IOException {
        for (int left = sockets.size(); left > 0; left--) {
            sockets.remove().close();
        }
    }

    private static void untilClosed(Job job) {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (IOException closed) {
                return;
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @Override
    public void close() throws IOException {
        listener.close();
        dropConnections();
    }
}
