//! The rules of reads, and of the watches that they set.

use rollcall_sdk::dubbo::{self, Category, InstanceNode};
use rollcall_sdk::model::{
    Event, EventKind, MAX_RECURSIVE_DEPTH, NodeError, Path, Permissions, SessionId, WatchKind, WatchKinds, WatchTable,
    Zxid,
};
use rollcall_sdk::wire::{Answer, Read};

use super::listed::Listed;
use super::outbox::{Outbox, Output};
use super::{Finding, Query};
use crate::state::{Attachment, Caller, Children, Node, State};

/// What a connection may watch however much the others do.
const ASSURED_WATCH_BYTES: usize = 128 << 10;

pub(super) struct Reader<'a> {
    pub state: &'a State,
    pub watches: &'a mut WatchTable<Attachment>,
    pub watcher: Attachment,
    pub caller: &'a Caller,
    pub outbox: &'a Outbox,
    pub listed: &'a mut Listed,
    pub max_watch_bytes: usize,
}

impl<'a> Reader<'a> {
    pub fn answer(&mut self, read: &Read) -> Answer<Children> {
        self.read(read).unwrap_or_else(Answer::Failed)
    }

    pub fn query(&mut self, query: &Query, session: SessionId) -> Output {
        let (state, zxid) = (self.state, self.state.zxid());
        let finding = match query {
            Query::Descendants(path) => {
                self.permitted(path, Permissions::READ).map(|_| Finding::Subtree(state.tree().clone(), path.clone()))
            }
            Query::Ephemerals { prefix } => Ok(Finding::Ephemerals(state.shared_session(session), prefix.clone())),
            Query::Several(reads) => Ok(Finding::Several(reads.iter().map(|read| self.answer(read)).collect())),
            Query::Watches { path, kinds, remove } => {
                return Output::Reply(zxid, self.find_watch(path, *kinds, *remove).unwrap_or_else(Answer::Failed));
            }
        };
        finding.map_or_else(|error| Output::Reply(zxid, Answer::Failed(error)), |finding| Output::Found(zxid, finding))
    }

    fn read(&mut self, read: &Read) -> Result<Answer<Children>, NodeError> {
        Ok(match read {
            Read::Exists { path, watch } => {
                let stat = match self.permitted(path, Permissions::READ) {
                    Err(NodeError::NoNode) => None,
                    found => Some(found?.stat()),
                };
                self.watch_if(*watch, path, WatchKind::Data)?;
                Answer::Stat(stat)
            }
            Read::Get { path, watch } => {
                let node = self.permitted(path, Permissions::READ)?;
                self.watch_if(*watch, path, WatchKind::Data)?;
                Answer::Data(node.data().cloned(), node.stat())
            }
            Read::Children { path, watch } => {
                let node = self.permitted(path, Permissions::READ)?;
                self.watch_if(*watch, path, WatchKind::Children)?;
                Answer::Children(node.children().clone(), node.stat())
            }
            Read::Acl { path } => {
                let node = self.permitted(path, Permissions::READ | Permissions::ADMIN)?;
                Answer::Acl(node.acl().shown_to(self.caller), node.stat())
            }
            Read::AddWatch { path, recursive } => {
                self.watch(path, if *recursive { WatchKind::Recursive } else { WatchKind::Persistent })?;
                Answer::Done
            }
            Read::RemoveWatch { path, kind } => self.find_watch(path, (*kind).into(), true)?,
            Read::RestoreWatches { since, watches } => {
                // No client reads this answer, so only the end of its connection tells it that a watch is missing.
                watches.iter().try_for_each(|(path, kind)| self.restore(path, *kind, *since)).inspect_err(|_| {
                    tracing::warn!("dropping a connection whose watches do not fit");
                    self.outbox.close();
                })?;
                Answer::Done
            }
        })
    }

    fn permitted(&self, path: &str, wanted: Permissions) -> Result<&'a Node, NodeError> {
        let node = self.state.tree().get(path).ok_or(NodeError::NoNode)?;
        self.caller.require(wanted, node.acl()).map(|()| node)
    }

    fn find_watch(&mut self, path: &Path, kinds: WatchKinds, remove: bool) -> Result<Answer<Children>, NodeError> {
        if !self.watches.contains(self.watcher, path, kinds) {
            return Err(NodeError::NoWatcher);
        }
        if remove {
            self.watches.remove(self.watcher, path, kinds);
        }
        Ok(Answer::Done)
    }

    fn watch_if(&mut self, wanted: bool, path: &Path, kind: WatchKind) -> Result<(), NodeError> {
        if wanted {
            self.watch(path, kind)?;
            self.note_interest(path, kind, self.state.zxid());
        }
        Ok(())
    }

    /// One connection may have half of what the member may.
    fn watch(&mut self, path: &Path, kind: WatchKind) -> Result<(), NodeError> {
        if kind == WatchKind::Recursive && path.matches('/').count() > MAX_RECURSIVE_DEPTH {
            return Err(NodeError::TooDeep);
        }
        let own = self.watches.bytes_with(self.watcher, path);
        let fits = own <= self.max_watch_bytes / 2 && self.watches.bytes() < self.max_watch_bytes;
        if !(fits || own <= ASSURED_WATCH_BYTES || self.watches.contains(self.watcher, path, WatchKinds::ALL)) {
            return Err(NodeError::TooManyWatches);
        }
        self.watches.add(self.watcher, path, kind);
        Ok(())
    }

    fn note_interest(&mut self, path: &Path, kind: WatchKind, read_at: Zxid) {
        let lists_providers = || matches!(dubbo::parse_directory(path), Some((_, Category::Providers)));
        let lists_instances = || {
            let first = self.state.tree().get(path).and_then(|node| node.children().paths().next());
            first.and_then(InstanceNode::at).is_some()
        };
        if kind == WatchKind::Children && (lists_providers() || lists_instances()) {
            self.listed.note(path, read_at);
        }
    }

    /// Sets the watch again, or fires it if what it waited for happened while the client was away.
    fn restore(&mut self, path: &Path, kind: WatchKind, since: Zxid) -> Result<(), NodeError> {
        self.note_interest(path, kind, Zxid(0));
        let node = self.state.tree().get(path);
        let missed = match (kind, node.map(Node::stat)) {
            (WatchKind::Data | WatchKind::Children, None) => EventKind::Deleted,
            (WatchKind::Data, Some(stat)) if stat.mzxid > since => EventKind::DataChanged,
            (WatchKind::Children, Some(stat)) if stat.pzxid > since => EventKind::ChildrenChanged,
            (WatchKind::Creation, Some(_)) => EventKind::Created,
            _ => return self.watch(path, kind),
        };
        if node.is_none_or(|node| self.caller.may(Permissions::READ, node.acl())) {
            self.outbox.push(Output::Event(None, Event { kind: missed, path: path.clone() }));
        }
        Ok(())
    }
}
