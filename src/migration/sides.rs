//! A session on each side, behind one set of requests.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, LocalBoxStream, SelectAll};
use futures_util::{StreamExt, TryFutureExt, future};
use rollcall_sdk::dubbo::Root;
use rollcall_sdk::model::{NodeError, NodeKind, Operation, Past, Path, Stat, Zxid};
use rollcall_sdk::{Client, Config, Notice, Registry};
use tokio::time::timeout;
use zookeeper_client as zk;

use super::node::{Node, Side};
use super::{Error, Result, Source, zookeeper};

/// Also how long a killed bridge keeps the next one waiting.
const SESSION_TIMEOUT: Duration = Duration::from_secs(10);
/// The SDK would wait for ever for a cluster that is down.
const PATIENCE: Duration = Duration::from_secs(30);
const FAREWELL: Duration = Duration::from_secs(1);

/// The paths of nodes that have changed. None means that any may have.
pub(super) type Changes = SelectAll<LocalBoxStream<'static, Option<Path>>>;

pub struct Sides {
    zookeeper: zk::Client,
    rollcall: Client,
    pub(super) root: Root,
}

impl Sides {
    pub async fn connect(source: &Source, config: Config) -> Result<Sides> {
        let registry = Registry::connect(config.session_timeout(SESSION_TIMEOUT)).await.map_err(Error::Connect)?;
        let zookeeper = zookeeper::connect(source, SESSION_TIMEOUT).await?;
        Ok(Sides { zookeeper, rollcall: registry.client().clone(), root: registry.root().clone() })
    }

    pub async fn close(self) {
        let mut state = self.zookeeper.state_watcher();
        drop(self.zookeeper);
        let closed = async {
            while !state.state().is_terminated() {
                state.changed().await;
            }
        };
        drop(timeout(FAREWELL, future::join(closed, self.rollcall.close())).await);
    }

    /// Completes when either connection breaks, however briefly.
    pub(super) fn interruption(&self) -> impl Future<Output = Error> + use<> {
        let (mut theirs, mut ours) = (self.zookeeper.state_watcher(), self.rollcall.states());
        ours.mark_unchanged();
        async move {
            let side = tokio::select! {
                _ = theirs.changed() => Side::ZooKeeper,
                _ = ours.changed() => Side::Rollcall,
            };
            Error::Lost(side, "the connection broke".into())
        }
    }

    pub(super) async fn require_operator(&self) -> Result<()> {
        match self.write(Side::Rollcall, vec![Operation::Backdate { path: "/".into(), past: Past::default() }]).await {
            Err(Error::Refused(_, NodeError::OperatorsOnly)) => Err(Error::NotOperator),
            result => result.map(drop),
        }
    }

    /// Adds `USER:PASSWORD` to the session on Rollcall.
    pub(super) async fn identify(&self, credentials: &str) -> Result<()> {
        let (user, password) = credentials.split_once(':').unwrap_or_default();
        ask(self.rollcall.add_digest(user, password)).await
    }

    /// Later reads see all that either side has acknowledged to anybody.
    pub(super) async fn sync(&self) -> Result<()> {
        future::try_join(self.zookeeper.sync("/").map_err(zookeeper::error), ask(self.rollcall.sync())).await.map(drop)
    }

    /// A node without its data and children.
    pub(super) async fn head(&self, side: Side, path: &Path) -> Result<Node> {
        if side == Side::ZooKeeper {
            let (acl, stat) = self.zookeeper.get_acl(path).await.map_err(zookeeper::error)?;
            let (acl, kind) = (acl.iter().map(zookeeper::acl).collect(), zookeeper::kind(stat.ephemeral_owner));
            return Ok(Node { acl, kind, stat: zookeeper::stat(stat), ..Node::default() });
        }
        let (acl, stat) = ask(self.rollcall.acl(path)).await?;
        let kind = if stat.ephemeral_owner.is_some() { NodeKind::Ephemeral } else { NodeKind::Persistent };
        Ok(Node { acl, kind, stat, ..Node::default() })
    }

    pub(super) async fn data(&self, side: Side, path: &Path) -> Result<(Bytes, Stat)> {
        if side == Side::Rollcall {
            return ask(self.rollcall.get(path)).await;
        }
        let (data, stat) = self.zookeeper.get_data(path).await.map_err(zookeeper::error)?;
        Ok((data.into(), zookeeper::stat(stat)))
    }

    pub(super) async fn children(&self, side: Side, path: &Path) -> Result<(Vec<String>, Stat)> {
        if side == Side::Rollcall {
            return ask(self.rollcall.children(path)).await;
        }
        let (names, stat) = self.zookeeper.get_children(path).await.map_err(zookeeper::error)?;
        Ok((names, zookeeper::stat(stat)))
    }

    /// All or nothing. Gives the write's zxid if its last operation sets data.
    pub(super) async fn write(&self, side: Side, operations: Vec<Operation>) -> Result<Zxid> {
        if side == Side::ZooKeeper {
            return zookeeper::write(&self.zookeeper, &operations).await;
        }
        let outcomes = ask(operations.into_iter().fold(self.rollcall.multi(), |multi, next| multi.then(next))).await?;
        Ok(outcomes.last().map(|outcome| outcome.stat.mzxid).unwrap_or_default())
    }

    /// A ZooKeeper that does lack them hangs up when it is asked.
    pub(super) async fn lacks_recursive_watches(&self) -> bool {
        let watch = self.zookeeper.watch("/zookeeper", zk::AddWatchMode::PersistentRecursive).await;
        matches!(watch, Err(zk::Error::Unimplemented))
    }

    /// Adds all that happens at or under `top`, until the connection breaks.
    pub(super) async fn watch(&self, side: Side, top: &Path, changes: &mut Changes) -> Result<()> {
        if side == Side::Rollcall {
            let path = |notice| if let Notice::Event(event) = notice { Some(event.path) } else { None };
            changes.push(ask(self.rollcall.watch(top).recursive()).await?.map(path).boxed_local());
            return Ok(());
        }
        let watcher =
            self.zookeeper.watch(top, zk::AddWatchMode::PersistentRecursive).await.map_err(zookeeper::error)?;
        let events = stream::unfold(watcher, async |mut watcher| {
            let event = watcher.changed().await;
            (event.event_type != zk::EventType::Session).then(|| (Some(event.path.into()), watcher))
        });
        changes.push(events.boxed_local());
        Ok(())
    }
}

async fn ask<T>(request: impl IntoFuture<Output = rollcall_sdk::Result<T>>) -> Result<T> {
    let answer = timeout(PATIENCE, request).await;
    answer.map_err(|_| Error::Lost(Side::Rollcall, format!("no answer in {PATIENCE:?}")))?.map_err(
        |error| match error {
            rollcall_sdk::Error::Node { error, .. } => Error::Refused(Side::Rollcall, error),
            rollcall_sdk::Error::TooLarge(_) => Error::Unfit(format!("it is too large for Rollcall: {error}")),
            _ => Error::Lost(Side::Rollcall, error.to_string()),
        },
    )
}
