//! Three real ZooKeeper servers on loopback.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::Port;

const POM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/pom.xml");
/// Shared with `tests/interop/run`.
const CLASSPATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/zookeeper.classpath");

/// The jars, which Maven fetches if need be.
pub fn classpath() -> String {
    let modified = |path| Path::new(path).metadata().and_then(|file| file.modified()).ok();
    if modified(CLASSPATH) < modified(POM) {
        let mut maven = Command::new("mvn");
        maven.args(["--quiet", "--batch-mode", "--file", POM, "--activate-profiles", "zookeeper"]);
        maven.args(["dependency:build-classpath", "-Dmdep.regenerateFile", &format!("-Dmdep.outputFile={CLASSPATH}")]);
        let fetching = maven.stdout(std::io::stderr()).status().expect("fetching ZooKeeper needs mvn");
        assert!(fetching.success(), "mvn could not fetch ZooKeeper");
    }
    std::fs::read_to_string(CLASSPATH).unwrap().trim().into()
}

/// The servers' ports and disks.
pub struct Ensemble {
    classpath: String,
    home: TempDir,
    /// For clients, the quorum and elections.
    ports: [[Port; 3]; 3],
}

impl Ensemble {
    pub fn plan() -> Ensemble {
        let (home, ports) = (TempDir::new().unwrap(), [(); 3].map(|()| [(); 3].map(|()| Port::reserve())));
        let line = |([_, quorum, election], id): (&[Port; 3], _)| {
            format!("server.{id}={}:{}\n", quorum.address(), election.number)
        };
        let members: String = ports.iter().zip(1..).map(line).collect();
        for (member, [clients, ..]) in ports.iter().enumerate() {
            let data = home.path().join(member.to_string());
            std::fs::create_dir(&data).unwrap();
            std::fs::write(data.join("myid"), (member + 1).to_string()).unwrap();
            // The timers are those of zoo_sample.cfg.
            let settings = format!(
                "tickTime=2000\ninitLimit=10\nsyncLimit=5\nmaxClientCnxns=0\nadmin.enableServer=false\n\
                 clientPortAddress=127.0.0.1\nclientPort={}\ndataDir={}\n{members}",
                clients.number,
                data.display()
            );
            std::fs::write(data.join("zoo.cfg"), settings).unwrap();
        }
        Ensemble { classpath: classpath(), home, ports }
    }

    pub fn command(&self, member: usize) -> Command {
        let mut java = Command::new("java");
        java.args(["-Xmx1g", "-cp", &self.classpath, "org.apache.zookeeper.server.quorum.QuorumPeerMain"]);
        java.arg(self.home.path().join(format!("{member}/zoo.cfg")));
        java
    }

    pub fn address(&self, member: usize) -> String {
        self.ports[member][0].address()
    }
}
