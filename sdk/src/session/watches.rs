//! A client's own watchers: which are set, who gets an event, and what a new connection must be told.

use ahash::AHashMap;
use tokio::sync::mpsc;

use crate::model::{Event, Path, WatchKind, WatchKinds, WatchTable, Zxid};
use crate::wire::{self, Answer, Read};
use crate::{Error, Result};

/// What a persistent watch reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A change.
    Event(Event),
    /// Changes may have been missed, because the client reconnected or the watch was read too slowly. The watch
    /// goes on; read again whatever you derive from it.
    Gap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WatchId(u64);

pub(crate) struct WatchRequest {
    pub path: Path,
    pub kind: WatchKind,
    pub notices: mpsc::Sender<Result<Notice>>,
}

struct Watcher {
    request: WatchRequest,
    /// The server has confirmed it.
    set: bool,
}

impl Watcher {
    fn is_one_shot(&self) -> bool {
        !matches!(self.request.kind, WatchKind::Persistent | WatchKind::Recursive)
    }

    fn key(&self) -> (Path, WatchKinds) {
        (self.request.path.clone(), self.request.kind.into())
    }

    /// The last free slot of a persistent watch takes a gap, which stands for all that does not fit.
    fn notify(&self, notice: Notice) {
        let overflows = !self.is_one_shot() && self.request.notices.capacity() == 1;
        drop(self.request.notices.try_send(Ok(if overflows { Notice::Gap } else { notice })));
    }
}

#[derive(Default)]
pub(super) struct Watches {
    next_id: u64,
    watchers: AHashMap<WatchId, Watcher>,
    table: WatchTable<WatchId>,
    /// How many watchers, set or not yet, share each of the server's watches.
    sharers: AHashMap<(Path, WatchKinds), usize>,
}

impl Watches {
    pub fn expect(&mut self, request: WatchRequest) -> WatchId {
        self.next_id += 1;
        let watcher = Watcher { request, set: false };
        *self.sharers.entry(watcher.key()).or_default() += 1;
        self.watchers.insert(WatchId(self.next_id), watcher);
        WatchId(self.next_id)
    }

    /// Takes the answer to the request that set the watch.
    pub fn settle(&mut self, id: WatchId, answer: &Answer) {
        let Some(watcher) = self.watchers.get_mut(&id) else { return };
        match answer {
            Answer::Failed(_) => return,
            Answer::Stat(None) => watcher.request.kind = WatchKind::Creation,
            _ => {}
        }
        watcher.set = true;
        self.table.add(id, &watcher.request.path, watcher.request.kind);
    }

    /// While `restoring`, events make up for what one-shot watches missed, in no order. The others have had a gap.
    pub fn deliver(&mut self, event: &Event, restoring: bool) {
        for id in self.table.fire(event.kind, &event.path) {
            let Some(watcher) = self.watchers.get(&id).filter(|watcher| !restoring || watcher.is_one_shot()) else {
                continue;
            };
            watcher.notify(Notice::Event(event.clone()));
            if watcher.is_one_shot() {
                self.forget(id);
            }
        }
    }

    /// Returns the request that removes the server's watch, if no other watcher needs it.
    pub fn forget(&mut self, id: WatchId) -> Option<Read> {
        let watcher = self.watchers.remove(&id)?;
        self.table.remove_watcher(id);
        let key = watcher.key();
        let sharers = self.sharers.get_mut(&key)?;
        *sharers -= 1;
        (*sharers == 0).then(|| {
            self.sharers.remove(&key);
            Read::RemoveWatch { path: key.0, kind: watcher.request.kind }
        })
    }

    /// The requests that set every watch on a new connection.
    pub fn restore(&self, since: Zxid) -> Vec<Read> {
        let set = || self.watchers.values().filter(|watcher| watcher.set);
        set().filter(|watcher| !watcher.is_one_shot()).for_each(|watcher| watcher.notify(Notice::Gap));
        let distinct: ahash::AHashSet<_> = set().map(|watcher| (&watcher.request.path, watcher.request.kind)).collect();

        let mut batches: Vec<Vec<(Path, WatchKind)>> = Vec::new();
        let mut room = 0;
        for (path, kind) in distinct {
            let size = path.len() + 32;
            if size > room {
                batches.push(Vec::new());
                room = wire::MAX_REQUEST_BYTES / 2;
            }
            room = room.saturating_sub(size);
            batches.last_mut().into_iter().for_each(|batch| batch.push((path.clone(), kind)));
        }
        batches.into_iter().map(|watches| Read::RestoreWatches { since, watches }).collect()
    }

    /// Persistent watches outlive a session, and report a gap.
    pub fn end_one_shots(&mut self, error: &Error) {
        let ended: Vec<_> = self.watchers.iter().filter(|(_, watcher)| watcher.is_one_shot()).collect();
        for (_, watcher) in &ended {
            drop(watcher.request.notices.try_send(Err(error.clone())));
        }
        for id in ended.into_iter().map(|(id, _)| *id).collect::<Vec<_>>() {
            self.forget(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::EventKind;

    fn watch(watches: &mut Watches, kind: WatchKind, capacity: usize) -> (WatchId, mpsc::Receiver<Result<Notice>>) {
        let (notices, receiver) = mpsc::channel(capacity);
        (watches.expect(WatchRequest { path: "/a".into(), kind, notices }), receiver)
    }

    #[test]
    fn a_slow_reader_gets_a_gap_in_place_of_what_did_not_fit() {
        let mut watches = Watches::default();
        let (id, mut receiver) = watch(&mut watches, WatchKind::Persistent, 3);
        watches.settle(id, &Answer::Done);
        let event = Event { kind: EventKind::DataChanged, path: "/a".into() };
        (0..10).for_each(|_| watches.deliver(&event, false));
        let notices: Vec<_> = std::iter::from_fn(|| receiver.try_recv().ok()?.ok()).collect();
        assert_eq!(notices, [Notice::Event(event.clone()), Notice::Event(event), Notice::Gap]);
    }

    #[test]
    fn the_servers_watch_stays_while_an_unanswered_request_needs_it() {
        let mut watches = Watches::default();
        let (first, _) = watch(&mut watches, WatchKind::Data, 1);
        watches.settle(first, &Answer::Stat(None));
        let (second, _) = watch(&mut watches, WatchKind::Data, 1);
        assert!(watches.forget(first).is_none());
        assert!(matches!(watches.forget(second), Some(Read::RemoveWatch { .. })));
    }
}
