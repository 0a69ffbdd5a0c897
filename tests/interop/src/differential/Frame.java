package differential;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.jute.BinaryInputArchive;
import org.apache.jute.InputArchive;
import org.apache.jute.Record;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.data.ACL;
import org.apache.zookeeper.data.Stat;
import org.apache.zookeeper.proto.GetACLResponse;
import org.apache.zookeeper.proto.GetChildrenResponse;
import org.apache.zookeeper.proto.MultiHeader;
import org.apache.zookeeper.proto.ReplyHeader;
import org.apache.zookeeper.proto.WatcherEvent;
import org.apache.zookeeper.proto.WhoAmIResponse;

/**
 * A reply or an event, flattened into named fields, with whatever has no set order sorted.
 *
 * @param request what this answers; null for an event
 */
record Frame(Request request, long zxid, Map<String, Object> fields) {
    /** A value that matters only by its order among others of its kind. */
    record Zxid(long value) {}

    /** A session id. */
    record Owner(long value) {}

    record Time(long millis) {}

    static final int EVENT_XID = -1;

    boolean isEvent() {
        return request == null;
    }

    /** Decodes an event, or else the reply to {@code pending}. */
    static Frame decode(byte[] bytes, Request pending, int pendingXid) throws IOException {
        ByteArrayInputStream stream = new ByteArrayInputStream(bytes);
        InputArchive in = BinaryInputArchive.getArchive(stream);
        ReplyHeader header = read(in, new ReplyHeader());
        Frame frame = new Frame(header.getXid() == EVENT_XID ? null : pending, header.getZxid(), new LinkedHashMap<>());
        frame.fields.put("err", header.getErr());
        if (frame.isEvent()) {
            WatcherEvent event = read(in, new WatcherEvent());
            frame.fields.put("event", event.getType());
            frame.fields.put("state", event.getState());
            frame.fields.put("path", event.getPath());
            frame.fields.put("zxid", new Zxid(header.getZxid()));
        } else if (header.getXid() != pendingXid) {
            throw new IOException("expected xid " + pendingXid + " for " + pending + " but got " + header.getXid());
        } else if (header.getErr() == 0) {
            frame.readBody(in, pending.opcode(), "");
        }
        if (stream.available() > 0) {
            throw new IOException(stream.available() + " stray bytes after " + frame);
        }
        return frame;
    }

    private void readBody(InputArchive in, int opcode, String prefix) throws IOException {
        switch (opcode) {
            case OpCode.create, OpCode.sync -> fields.put(prefix + "path", in.readString(""));
            case OpCode.create2, OpCode.createContainer, OpCode.createTTL -> {
                fields.put(prefix + "path", in.readString(""));
                readStat(in, prefix);
            }
            case OpCode.exists, OpCode.setData, OpCode.setACL -> readStat(in, prefix);
            case OpCode.getData -> {
                byte[] data = in.readBuffer("");
                fields.put(prefix + "data", data == null ? "null" : "0x" + HexFormat.of().formatHex(data));
                readStat(in, prefix);
            }
            case OpCode.getChildren, OpCode.getEphemerals -> readNames(in, prefix);
            case OpCode.getChildren2 -> {
                readNames(in, prefix);
                readStat(in, prefix);
            }
            case OpCode.getACL -> {
                GetACLResponse response = read(in, new GetACLResponse());
                fields.put("acl", describe(response.getAcl()));
                putStat(response.getStat(), prefix);
            }
            case OpCode.whoAmI -> fields.put("identities", read(in, new WhoAmIResponse()).getClientInfo().stream()
                    .map(info -> info.getAuthScheme() + ":" + info.getUser()).sorted().toList());
            case OpCode.getAllChildrenNumber, OpCode.addWatch, OpCode.error -> fields.put(prefix + "value", in.readInt(""));
            case OpCode.multi, OpCode.multiRead -> {
                for (int i = 0; ; i++) {
                    MultiHeader header = read(in, new MultiHeader());
                    fields.put(i + ".type", header.getType());
                    fields.put(i + ".err", header.getErr());
                    if (header.getDone()) {
                        break;
                    }
                    readBody(in, header.getType(), i + ".");
                }
            }
            default -> { }
        }
    }

    private void readNames(InputArchive in, String prefix) throws IOException {
        List<String> names = read(in, new GetChildrenResponse()).getChildren();
        if (names == null) {
            throw new IOException("a null list of names");
        }
        fields.put(prefix + "names", names.stream().sorted().toList());
    }

    private void readStat(InputArchive in, String prefix) throws IOException {
        putStat(read(in, new Stat()), prefix);
    }

    private void putStat(Stat stat, String prefix) {
        fields.put(prefix + "czxid", new Zxid(stat.getCzxid()));
        fields.put(prefix + "mzxid", new Zxid(stat.getMzxid()));
        fields.put(prefix + "pzxid", new Zxid(stat.getPzxid()));
        fields.put(prefix + "ctime", new Time(stat.getCtime()));
        fields.put(prefix + "mtime", new Time(stat.getMtime()));
        fields.put(prefix + "version", stat.getVersion());
        fields.put(prefix + "cversion", stat.getCversion());
        fields.put(prefix + "aversion", stat.getAversion());
        fields.put(prefix + "ephemeralOwner", new Owner(stat.getEphemeralOwner()));
        fields.put(prefix + "dataLength", stat.getDataLength());
        fields.put(prefix + "numChildren", stat.getNumChildren());
    }

    /** Keeps the order, except among what one "auth" entry may have expanded to: ZooKeeper takes those from a hash set. */
    private static List<String> describe(List<ACL> acl) {
        List<String> entries = new ArrayList<>();
        int runStart = 0;
        for (ACL entry : acl) {
            ACL first = acl.get(runStart);
            if (entry.getPerms() != first.getPerms() || !isDigest(entry) || !isDigest(first)) {
                runStart = entries.size();
            }
            entries.add(entry.getId().getScheme() + ":" + entry.getId().getId() + ":" + entry.getPerms());
            entries.subList(runStart, entries.size()).sort(Comparator.naturalOrder());
        }
        return entries;
    }

    private static boolean isDigest(ACL entry) {
        return entry.getId().getScheme().equals("digest");
    }

    private static <T extends Record> T read(InputArchive in, T record) throws IOException {
        record.deserialize(in, "");
        return record;
    }

    @Override
    public String toString() {
        String kind = isEvent() ? "event" : Request.name(request.opcode()) + " at " + zxid;
        return kind + " " + fields.toString().replaceAll("\\w+\\[\\w+=(-?\\d+)]", "$1");
    }
}
