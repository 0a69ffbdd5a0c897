use std::path::{Path, PathBuf};

use rollcall::security::{Issued, Role, create_authority, issue};
use rollcall_sdk::{Client, Config};
use tempfile::TempDir;

use super::{Cluster, Node};

/// An authority, as `rollcall cert` makes it.
pub struct Authority {
    pub dir: TempDir,
    pub ca: PathBuf,
}

impl Authority {
    pub fn new() -> Authority {
        let dir = TempDir::new().unwrap();
        Authority { ca: create_authority(dir.path()).unwrap().certificate, dir }
    }

    pub fn issue(&self, role: Role, name: &str) -> Issued {
        issue(self.dir.path(), role, name, &[]).unwrap()
    }

    pub async fn cluster(&self, size: usize) -> Cluster {
        let members: Vec<_> = (0..size).map(|index| self.issue(Role::Member, &format!("member-{index}"))).collect();
        secured(&self.ca, &members, self.issue(Role::Client, "default")).await
    }

    pub async fn client(&self, cluster: &Cluster, role: Role, name: &str) -> Client {
        Client::connect(holding(cluster.config(), &self.issue(role, name))).await.unwrap()
    }
}

pub fn holding(config: Config, files: &Issued) -> Config {
    config.certificate(&files.certificate, &files.key)
}

pub fn secure(node: &mut Node, ca: &Path, files: &Issued) {
    let flags = [("ca", ca), ("cert", &files.certificate), ("key", &files.key)];
    node.arguments.extend(flags.map(|(flag, path)| format!("--tls-{flag}={}", path.display())));
}

pub async fn secured(ca: &Path, members: &[Issued], client: Issued) -> Cluster {
    let mut cluster = Cluster::plan(members.len(), &[]);
    cluster.nodes.iter_mut().zip(members).for_each(|(node, files)| secure(node, ca, files));
    let ca = ca.to_owned();
    cluster.configure = Box::new(move |config| holding(config.ca(&ca), &client));
    cluster.start_all().await;
    cluster
}
