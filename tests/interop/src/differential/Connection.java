package differential;

import harness.Cluster;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.apache.jute.BinaryInputArchive;
import org.apache.jute.BinaryOutputArchive;
import org.apache.jute.Record;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.proto.ConnectRequest;
import org.apache.zookeeper.proto.ConnectResponse;
import org.apache.zookeeper.proto.RequestHeader;

/** A bare socket, because the Java client refuses bad requests and hides the order of frames. */
final class Connection implements Closeable {
    private record Pending(Request request, int xid) {}

    private final Socket socket;
    private final DataInputStream in;
    private final Queue<Pending> pending = new ArrayDeque<>();
    private int nextXid = 1;
    private long lastZxid;
    final ConnectResponse granted = new ConnectResponse();

    Connection(Cluster.Member member, ConnectRequest hello) throws IOException {
        lastZxid = hello.getLastZxidSeen();
        socket = new Socket(Cluster.HOST, member.port());
        try {
            socket.setTcpNoDelay(true);
            socket.setSoTimeout(20_000);
            in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
            socket.getOutputStream().write(frame(List.of(hello)));
            granted.deserialize(BinaryInputArchive.getArchive(new ByteArrayInputStream(readFrame())), "");
        } catch (IOException e) {
            socket.close();
            throw e;
        }
    }

    /** Sends all the requests in one write. */
    void send(List<Request> requests) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        for (Request request : requests) {
            int xid = switch (request.opcode()) {
                case OpCode.ping -> -2;
                case OpCode.auth -> -4;
                case OpCode.setWatches -> -8;
                default -> nextXid++;
            };
            List<Record> records = new ArrayList<>(List.of(new RequestHeader(xid, request.opcode())));
            records.addAll(request.body());
            bytes.write(frame(records));
            pending.add(new Pending(request, xid));
        }
        bytes.writeTo(socket.getOutputStream());
    }

    /** Every frame up to the last outstanding reply. */
    List<Frame> receive() throws IOException {
        List<Frame> frames = new ArrayList<>();
        while (!pending.isEmpty()) {
            Frame frame = Frame.decode(readFrame(), pending.peek().request(), pending.peek().xid());
            if (!frame.isEvent()) {
                pending.remove();
                checkZxid(frame);
            }
            frames.add(frame);
        }
        return frames;
    }

    /** Reply zxids cannot be compared, since refused writes may use some up; clients rely on these two rules. */
    private void checkZxid(Frame reply) throws IOException {
        if (reply.request().opcode() == OpCode.auth || reply.fields().get("err").equals(Code.UNIMPLEMENTED.intValue())) {
            return;
        }
        if (reply.zxid() < lastZxid) {
            throw new IOException("the zxid went back from " + lastZxid + " in " + reply);
        }
        lastZxid = reply.zxid();
        if (reply.fields().values().stream().anyMatch(value -> value instanceof Frame.Zxid z && z.value() > lastZxid)) {
            throw new IOException("the header's zxid is older than the body in " + reply);
        }
    }

    long lastZxid() {
        return lastZxid;
    }

    void expectEnd() throws IOException {
        if (in.read() != -1) {
            throw new IOException("more data where the server should have closed the connection");
        }
    }

    private byte[] readFrame() throws IOException {
        byte[] bytes = new byte[in.readInt()];
        in.readFully(bytes);
        return bytes;
    }

    private static byte[] frame(List<Record> records) throws IOException {
        ByteArrayOutputStream payload = new ByteArrayOutputStream();
        for (Record record : records) {
            record.serialize(BinaryOutputArchive.getArchive(payload), "");
        }
        ByteArrayOutputStream framed = new ByteArrayOutputStream();
        new DataOutputStream(framed).writeInt(payload.size());
        payload.writeTo(framed);
        return framed.toByteArray();
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
