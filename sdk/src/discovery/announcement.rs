//! What shows a provider to Dubbo 3's application-level consumers, which ignore interface-level nodes.

use std::sync::Arc;

use ahash::AHashMap;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{Shared, try_join};
use parking_lot::Mutex;

use crate::dubbo::{OwnInstance, Revision, Root, ServiceUrl, check_service};
use crate::model::{Create, NodeError, NodeKind, Operation, Path};
use crate::session::Session;
use crate::tree::Pending;
use crate::wire::{Answer, Read, Request};
use crate::{Error, Result};

/// The instance node that comes and goes with a provider's interface-level node.
pub(super) struct Announcement {
    pub path: Path,
    instance: OwnInstance,
}

impl Announcement {
    /// None if the provider whose node is at `node` needs none.
    pub fn of(url: &ServiceUrl, node: &Path, root: &Root) -> Result<Option<Arc<Self>>> {
        let node_name = node.split_last().map_or("", |(_, name)| name);
        let Some(instance) = OwnInstance::of(url, node_name) else { return Ok(None) };
        check_application(instance.application(), instance.service(), root)?;
        Ok(Some(Arc::new(Announcement { path: instance.path(root).into(), instance })))
    }

    pub fn create(&self) -> Operation {
        let (data, kind) = (Some(self.instance.record.clone()), NodeKind::Ephemeral);
        Operation::Create(Create { data, kind, parents: true, replace: true, ..Create::new(&self.path) })
    }
}

fn check_application(application: &str, service: &str, root: &Root) -> Result<()> {
    let problem = if application.contains(['/', ',']) {
        "it has a `/` or a `,`"
    } else if *root != Root::default() && check_service(application).is_err() {
        "the name is reserved"
    } else if application == service && *root != Root::default() {
        "under this root it would share a directory with the service of that name"
    } else {
        return Ok(());
    };
    Err(Error::Config(format!(
        "Dubbo cannot list the application {application:?}: {problem}; rename it, or set register-mode=interface"
    )))
}

/// Writes the revision node and the mapping that an instance node needs first, once in each session.
#[derive(Default)]
pub(super) struct Groundwork(Mutex<Laid>);

#[derive(Default)]
struct Laid {
    generation: u64,
    revisions: AHashMap<Revision, Shared<Pending<()>>>,
}

impl Groundwork {
    /// What remains to be awaited before the instance node may be created.
    pub fn missing(&self, session: &Arc<Session>, announcement: &Announcement) -> Option<Shared<Pending<()>>> {
        let (mut laid, instance) = (self.0.lock(), &announcement.instance);
        let generation = session.generation();
        if laid.generation != generation {
            // The new session may be on a wiped cluster.
            *laid = Laid { generation, revisions: AHashMap::new() };
        }
        match laid.revisions.get(&instance.revision).map(|work| (work, work.peek())) {
            Some((_, Some(Ok(())))) => return None,
            Some((work, None)) => return Some(work.clone()),
            Some((_, Some(Err(_)))) | None => {}
        }
        let work = lay(session.clone(), instance.clone()).boxed().shared();
        laid.revisions.insert(instance.revision, work.clone());
        Some(work)
    }
}

async fn lay(session: Arc<Session>, instance: OwnInstance) -> Result<()> {
    let root = &session.config.root;
    let revision = root.revision(instance.application(), &instance.revision.to_string());
    let describe = amend(&session, revision.into(), |old| old.is_empty().then(|| instance.description().into()));
    let map = amend(&session, root.mapping(instance.service()).into(), |old| instance.added_to(old));
    try_join(describe, map).await.map(drop)
}

/// Gives a node, absent or not, the data that `edit` makes of its present data, if any. No other write is lost.
async fn amend(session: &Session, path: Path, edit: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<()> {
    let ask = async |request| Ok::<_, Error>(session.submit(&request, None).reply().await?.answer);
    let error = loop {
        let (old, version) = match ask(Request::Read(Read::Get { path: path.clone(), watch: false })).await? {
            Answer::Data(data, stat) => (data.unwrap_or_default(), Some(stat.version)),
            Answer::Failed(NodeError::NoNode) => (Bytes::new(), None),
            Answer::Failed(error) => break error,
            _ => return Err(Error::Protocol),
        };
        let data @ Some(_) = edit(&old).map(Bytes::from) else { return Ok(()) };
        let write = match version {
            Some(_) => Operation::Set { path: path.clone(), data, version },
            None => Operation::Create(Create { data, parents: true, ..Create::new(&path) }),
        };
        match ask(Request::Write(vec![write])).await? {
            Answer::Written(Ok(_)) => return Ok(()),
            Answer::Written(Err(failure)) => match failure.error {
                NodeError::NodeExists | NodeError::BadVersion | NodeError::NoNode => {}
                error => break error,
            },
            _ => return Err(Error::Protocol),
        }
    };
    Err(Error::ApplicationLevel { error, path })
}
