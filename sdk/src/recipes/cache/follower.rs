//! Turns a watch's notices into reads.

use std::collections::BTreeSet;

use futures_util::FutureExt;

use super::snapshot::{CachedNode, Update};
use crate::recipes::place::{Place, if_present, unless, unless_expired};
use crate::tree::PersistentWatch;
use crate::{Error, NodeError, Notice, Path, Result};

/// Reads that nothing overtook show the tree at one moment. A tree that never rests is published after this many tries.
const ROUNDS: usize = 8;

pub(super) struct Follower {
    place: Place,
    is_recursive: bool,
    watch: PersistentWatch,
    must_reload: bool,
    changed: BTreeSet<Path>,
}

impl Follower {
    pub async fn start(place: Place, is_recursive: bool) -> Result<Self> {
        place.check()?;
        let watch = place.client.watch(&place.path);
        let watch = if is_recursive { watch.recursive() } else { watch }.await?;
        // An unreadable root would look like an absent one.
        place.client.exists(&place.path).await?;
        Ok(Follower { place, is_recursive, watch, must_reload: true, changed: BTreeSet::new() })
    }

    /// The first update is the whole subtree.
    pub async fn next(&mut self) -> Result<Update> {
        if self.is_current() {
            let notice = self.watch.next().await;
            self.note(notice)?;
        }
        let (mut update, mut rounds) = (Update::default(), 0);
        loop {
            while let Some(notice) = tokio::task::coop::unconstrained(self.watch.next()).now_or_never() {
                self.note(notice)?;
            }
            if self.is_current() || (rounds >= ROUNDS && !self.must_reload) {
                return Ok(update);
            }
            self.must_reload = unless_expired(self.read_into(&mut update).await)?.is_none();
            rounds += 1;
        }
    }

    fn is_current(&self) -> bool {
        !self.must_reload && self.changed.is_empty()
    }

    fn note(&mut self, notice: Option<Notice>) -> Result<()> {
        match notice.ok_or(Error::Closed)? {
            Notice::Event(event) => drop(self.changed.insert(event.path)),
            Notice::Gap => self.must_reload = true,
        }
        Ok(())
    }

    /// Asks for a whole level of the tree at a time.
    async fn read_into(&mut self, update: &mut Update) -> Result<()> {
        let client = &self.place.client;
        let mut level = Vec::from_iter(std::mem::take(&mut self.changed));
        if self.must_reload {
            (*update, level) = (Update { is_whole: true, ..Update::default() }, vec![self.place.path.clone()]);
        }
        while !level.is_empty() {
            let reads: Vec<_> = level.drain(..).map(|path| (client.get(&path).into_future(), path)).collect();
            let mut listings = Vec::new();
            for (read, path) in reads {
                let found = if_visible(read.await)?;
                if self.must_reload
                    && self.is_recursive
                    && found.as_ref().is_some_and(|(_, stat)| stat.num_children > 0)
                {
                    listings.push((client.children(&path).into_future(), path.clone()));
                }
                let node = found.map(|(data, stat)| CachedNode { data, version: stat.version, mzxid: stat.mzxid });
                update.nodes.insert(path, node);
            }
            for (listing, path) in listings {
                let names = if_visible(listing.await)?.into_iter().flat_map(|(names, _)| names);
                level.extend(names.map(|name| path.join(&name)));
            }
        }
        Ok(())
    }
}

fn if_visible<T>(read: Result<T>) -> Result<Option<T>> {
    Ok(unless(NodeError::NoAuth, if_present(read))?.flatten())
}
