package harness;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

final class ZooKeeperCluster extends Cluster {
    private final Map<Member, Integer> electionPorts = new HashMap<>();

    @Override
    public boolean isRollcall() {
        return false;
    }

    @Override
    List<String> command(Member member, Path data) throws IOException {
        List<String> config = new ArrayList<>(List.of(
                "tickTime=500", "initLimit=60", "syncLimit=30", "dataDir=" + data,
                "clientPortAddress=" + HOST, "clientPort=" + member.port(), "maxClientCnxns=0",
                "minSessionTimeout=" + MIN_SESSION_MS, "maxSessionTimeout=" + MAX_SESSION_MS,
                "admin.enableServer=false", "forceSync=no", "preAllocSize=1024"));
        if (members().size() == 1) {
            // Lets a test plant an ACL that Rollcall cannot take.
            config.add("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider");
        }
        for (Member peer : members()) {
            if (!electionPorts.containsKey(peer)) {
                electionPorts.put(peer, Ports.free());
            }
            // No client address here, or Curator would replace the connect string that a test chose.
            config.add("server." + peer.id() + "=" + HOST + ":" + peer.peerPort() + ":" + electionPorts.get(peer));
        }
        Files.writeString(data.resolve("myid"), String.valueOf(member.id()));
        return Child.java("zookeeper", List.of(
                "-Dzookeeper.extendedTypesEnabled=true",
                "-Dzookeeper.jmx.log4j.disable=true",
                // Reaping at an arbitrary moment would make two runs of one seed differ.
                "-Dznode.container.checkIntervalMs=" + Integer.MAX_VALUE,
                "org.apache.zookeeper.server.quorum.QuorumPeerMain",
                Files.write(data.resolve("zoo.cfg"), config).toString()));
    }
}
