package harness;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

final class RollcallCluster extends Cluster {
    private final String binary;
    private final List<String> options;

    RollcallCluster(String binary, List<String> options) {
        this.binary = binary;
        this.options = options;
    }

    @Override
    public boolean isRollcall() {
        return true;
    }

    @Override
    List<String> command(Member member, Path data) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                binary, "serve",
                "--id", String.valueOf(member.id()),
                "--cluster", members().stream().map(m -> m.id() + "=" + HOST + ":" + m.peerPort()).collect(joining(",")),
                "--data-dir", data.toString(),
                "--listen", member.nativeAddress(),
                "--zk-listen", member.address(),
                "--http-listen", HOST + ":" + Ports.free(),
                "--min-session-timeout", MIN_SESSION_MS / 1000 + "s"));
        command.addAll(options);
        return command;
    }
}
