package differential;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.apache.jute.Record;
import org.apache.zookeeper.ZooDefs.OpCode;
import org.apache.zookeeper.proto.AuthPacket;
import org.apache.zookeeper.proto.MultiHeader;

/** An opcode and the records of its body, which need not be valid. */
record Request(int opcode, List<Record> body) {
    private static final Set<Integer> WRITES = Set.of(OpCode.create, OpCode.create2, OpCode.createContainer,
            OpCode.createTTL, OpCode.delete, OpCode.setData, OpCode.setACL, OpCode.multi);

    static Request of(int opcode, Record... body) {
        return new Request(opcode, Arrays.asList(body));
    }

    static Request auth(String scheme, String credentials) {
        return of(OpCode.auth, new AuthPacket(0, scheme, credentials.getBytes(UTF_8)));
    }

    static Request multi(int opcode, List<Request> operations) {
        List<Record> body = new ArrayList<>();
        for (Request operation : operations) {
            body.add(new MultiHeader(operation.opcode, false, -1));
            body.addAll(operation.body);
        }
        body.add(new MultiHeader(-1, true, -1));
        return new Request(opcode, body);
    }

    boolean isWrite() {
        return WRITES.contains(opcode);
    }

    @Override
    public String toString() {
        return name(opcode) + body.toString().replace("\n", "");
    }

    static String name(int opcode) {
        String name = org.apache.zookeeper.server.Request.op2String(opcode);
        return name == null ? "opcode " + opcode : name;
    }
}
