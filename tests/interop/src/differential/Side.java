package differential;

import harness.Await;
import harness.Cluster;
import java.io.Closeable;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.proto.ConnectRequest;
import org.apache.zookeeper.proto.ConnectResponse;
import org.apache.zookeeper.proto.SyncRequest;

/** The numbered clients of one cluster. */
final class Side implements Closeable {
    private static final List<Request> SYNC = List.of(Request.of(OpCode.sync, new SyncRequest("/")));

    private final Cluster cluster;
    private final Map<Integer, Connection> connections = new TreeMap<>();
    private final Map<Integer, ConnectResponse> sessions = new HashMap<>();
    private final Map<Integer, Long> zxidAtDrop = new HashMap<>();
    private long newestZxid;

    Side(Cluster cluster) {
        this.cluster = cluster;
    }

    /** Returns the new session's id. */
    long open(int client, int member) throws IOException {
        ConnectResponse session = connect(client, member, 0, new byte[16]);
        if (session.getSessionId() == 0 || session.getPasswd().length != 16) {
            throw new IOException("a bad new session: " + session);
        }
        sessions.put(client, session);
        return session.getSessionId();
    }

    void resume(int client, int member) throws IOException {
        ConnectResponse session = sessions.get(client);
        ConnectResponse resumed = connect(client, member, session.getSessionId(), session.getPasswd());
        if (!resumed.equals(session)) {
            throw new IOException("resuming " + session + " gave " + resumed);
        }
    }

    private ConnectResponse connect(int client, int member, long id, byte[] password) {
        ConnectRequest hello = new ConnectRequest(0, newestZxid, Cluster.MAX_SESSION_MS, id, password, false);
        // A member that is still behind the zxid hangs up, which is worth another try. Silence is not.
        Connection connection = Await.value("a handshake", () -> {
            try {
                return Optional.of(new Connection(cluster.members().get(member), hello));
            } catch (SocketTimeoutException e) {
                throw new AssertionError("no answer to a handshake in " + cluster.directory(), e);
            }
        });
        connections.put(client, connection);
        return connection.granted;
    }

    void drop(int client) throws IOException {
        connections.remove(client).close();
        zxidAtDrop.put(client, newestZxid);
    }

    long zxidAtDrop(int client) {
        return zxidAtDrop.get(client);
    }

    /** Sends one client's requests and returns the frames that each client received as a result. */
    Map<Integer, List<Frame>> exchange(int client, List<Request> requests, boolean expectEnd) throws IOException {
        Connection connection = connections.get(client);
        connection.send(requests);
        List<Frame> frames = connection.receive();
        newestZxid = Math.max(newestZxid, connection.lastZxid());
        if (expectEnd) {
            // A deliberate difference: after a malformed frame ZooKeeper reads on, and Rollcall must hang up.
            boolean malformed = frames.get(frames.size() - 1).fields().get("err").equals(-5);
            if (cluster.isRollcall() || !malformed) {
                connection.expectEnd();
            }
            drop(client);
        }
        Map<Integer, List<Frame>> received = settle();
        received.computeIfAbsent(client, gone -> new ArrayList<>()).addAll(0, frames);
        return received;
    }

    /** Syncs every client. An event precedes any reply that shows its change, so afterwards none is outstanding. */
    Map<Integer, List<Frame>> settle() throws IOException {
        long target = newestZxid;
        for (Connection connection : connections.values()) {
            connection.send(SYNC);
        }
        Map<Integer, List<Frame>> events = new TreeMap<>();
        for (Map.Entry<Integer, Connection> entry : connections.entrySet()) {
            List<Frame> frames = entry.getValue().receive();
            Frame reply = frames.remove(frames.size() - 1);
            // ZooKeeper's leader answers sync locally, at times before it applies what a follower already answered.
            while (reply.zxid() < target && !cluster.isRollcall()) {
                entry.getValue().send(SYNC);
                frames.addAll(entry.getValue().receive());
                reply = frames.remove(frames.size() - 1);
            }
            if (reply.zxid() < target || !reply.fields().get("err").equals(0)) {
                throw new IOException("client " + entry.getKey() + " did not catch up with " + target + ": " + reply);
            }
            newestZxid = Math.max(newestZxid, reply.zxid());
            events.put(entry.getKey(), frames);
        }
        return events;
    }

    @Override
    public void close() throws IOException {
        for (Connection connection : connections.values()) {
            connection.close();
        }
    }
}
