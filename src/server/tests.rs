//! Members of two releases in one cluster.

use rollcall_sdk::model::Operation;
use rollcall_sdk::{ChangeError, Client, ClusterChange, Config, Error, NodeError, change_cluster, cluster_status};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::consensus::tests::eventually;
use crate::settings::MemberList;
use crate::state::{Action, Command, Level};

/// A release in which deleting is new.
const NEXT: Release = Release {
    level: Level(2),
    level_of: |command| match command {
        Command::Write { action: Action::Transact(operations), .. }
            if operations.iter().any(|operation| matches!(operation, Operation::Delete { .. })) =>
        {
            Level(2)
        }
        other => (Release::THIS.level_of)(other),
    },
};

struct Node {
    settings: Settings,
    ports: [Reservation; 2],
    running: Option<(CancellationToken, AbortOnDropHandle<Result<(), ServerError>>)>,
    _directory: TempDir,
}

impl Node {
    fn plan(id: u64) -> Node {
        let (ports, directory) = ([(); 2].map(|()| Reservation::udp().unwrap()), TempDir::new().unwrap());
        let settings = Settings {
            id: Some(id),
            cluster: Some(MemberList([(id, ports[1].address.to_string())].into())),
            join: id > 1,
            listen: ports[0].address,
            zk_listen: None,
            http_listen: None,
            data_dir: directory.path().into(),
            ..Settings::default()
        };
        Node { settings, ports, running: None, _directory: directory }
    }

    async fn start(&mut self, release: Release) {
        self.stop().await;
        let reserved = self.ports.each_ref().map(|port| port.address);
        let bind = async || Server::bind_reserved(self.settings.clone(), &reserved).await.ok();
        let (server, stop) = (Server { release, ..eventually("free directory", bind).await }, CancellationToken::new());
        self.running = Some((stop.clone(), AbortOnDropHandle::new(tokio::spawn(server.run(stop.cancelled_owned())))));
    }

    async fn stop(&mut self) {
        if let Some((stop, task)) = self.running.take() {
            stop.cancel();
            task.await.unwrap().unwrap();
        }
    }

    async fn refuses_to_run(&mut self, release: Release) {
        self.start(release).await;
        let (_, task) = self.running.take().unwrap();
        let error =
            tokio::time::timeout(Duration::from_secs(60), task).await.unwrap().unwrap().unwrap_err().to_string();
        assert!(error.contains("up to level 1, and the cluster is at level 2"), "{error}");
    }

    fn config(&self) -> Config {
        Config::new(self.settings.listen.to_string()).keep_to_list().connect_timeout(Duration::from_secs(60))
    }

    async fn add(&self, other: &Node) -> rollcall_sdk::Result<bool> {
        let (id, address) = (other.settings.id.unwrap(), other.ports[1].address.to_string());
        change_cluster(self.config(), ClusterChange::Add { id, address, observer: true }, drop).await
    }

    async fn until_levels(&self, expected: &[u32]) {
        eventually("levels", async || {
            let members = cluster_status(self.config()).await.ok()?.members;
            members.iter().map(|member| member.level).eq(expected.iter().copied()).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn a_new_command_waits_for_the_last_member_even_one_that_is_down_and_then_keeps_old_releases_out() {
    let [mut first, mut second, mut third] = [1, 2, 3].map(Node::plan);
    first.start(Release::THIS).await;
    second.start(Release::THIS).await;
    assert!(first.add(&second).await.unwrap());
    second.stop().await;
    first.start(NEXT).await;
    first.until_levels(&[2, 1]).await;

    let client = Client::connect(first.config()).await.unwrap();
    client.create("/node").await.unwrap();
    assert_eq!(client.delete("/node").await.unwrap_err().node_error(), Some(NodeError::TooNew));
    client.set("/node", "the session goes on").await.unwrap();

    // Until the level has risen, an upgrade can be undone.
    first.start(Release::THIS).await;
    first.until_levels(&[1, 1]).await;
    first.start(NEXT).await;
    second.start(NEXT).await;
    eventually("deletion", async || client.delete("/node").await.ok()).await;
    second.until_levels(&[2, 2]).await;

    third.start(Release::THIS).await;
    let refusal = first.add(&third).await.unwrap_err();
    assert!(matches!(refusal, Error::Change(ChangeError::TooOld { id: 3, level: 1, needed: 2 })), "{refusal}");
    second.refuses_to_run(Release::THIS).await;
    first.refuses_to_run(Release::THIS).await;
}

#[tokio::test]
async fn an_old_release_does_not_read_a_snapshot_of_a_higher_level() {
    let mut node = Node::plan(1);
    node.settings.snapshot_after = 1;
    node.start(NEXT).await;
    Client::connect(node.config()).await.unwrap().create("/node").await.unwrap();
    let files = || std::fs::read_dir(&node.settings.data_dir).unwrap().map(|file| file.unwrap().file_name());
    eventually("snapshot", async || files().find(|name| name.to_string_lossy().starts_with("snapshot-"))).await;
    node.refuses_to_run(Release::THIS).await;
}
