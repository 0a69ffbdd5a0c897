use std::hash::Hash;

use ahash::{AHashMap, AHashSet};

use super::{EventKind, Path, WatchKind, WatchKinds};

const RECURSIVE: WatchKinds = WatchKinds::of(&[WatchKind::Recursive]);
/// The most segments in a recursive watch's path. Looking up every ancestor would cost the square of a node's depth.
pub const MAX_RECURSIVE_DEPTH: usize = 64;
/// About the memory that a watched path takes beyond its text, and that each of its watchers adds.
const PATH_OVERHEAD: usize = 192;
const WATCHER_OVERHEAD: usize = 48;

/// Who watches what. A server uses it to pick connections for an event, and a client to pick its own watchers.
pub struct WatchTable<W> {
    /// Recursive watches are kept apart, so that a write walks its ancestors only when there are some.
    exact: AHashMap<Path, AHashMap<W, WatchKinds>>,
    recursive: AHashMap<Path, AHashMap<W, WatchKinds>>,
    watched: AHashMap<W, Watched>,
    bytes: usize,
}

#[derive(Default)]
struct Watched {
    paths: AHashSet<Path>,
    /// As if nobody else watched them.
    bytes: usize,
}

/// Where a recursive watch would cover this path.
fn lineage(path: &str) -> impl Iterator<Item = &str> {
    let ancestors = memchr::memchr_iter(b'/', path.as_bytes()).map(|slash| &path[..slash.max(1)]);
    ancestors.chain([path]).take(MAX_RECURSIVE_DEPTH + 1)
}

fn bytes_alone(path: &str) -> usize {
    path.len() + PATH_OVERHEAD + WATCHER_OVERHEAD
}

impl<W> Default for WatchTable<W> {
    fn default() -> Self {
        WatchTable { exact: AHashMap::new(), recursive: AHashMap::new(), watched: AHashMap::new(), bytes: 0 }
    }
}

#[allow(missing_docs, reason = "hidden from the documentation")]
impl<W: Copy + Ord + Hash> WatchTable<W> {
    pub fn add(&mut self, watcher: W, path: &Path, kind: WatchKind) {
        let table = if kind == WatchKind::Recursive { &mut self.recursive } else { &mut self.exact };
        let entry = table.entry(path.clone());
        // All watchers share the first one's copy of the path.
        let path = entry.key().clone();
        let watchers = entry.or_insert_with(|| {
            self.bytes += path.len() + PATH_OVERHEAD;
            AHashMap::new()
        });
        let kinds = watchers.entry(watcher).or_insert_with(|| {
            self.bytes += WATCHER_OVERHEAD;
            WatchKinds::default()
        });
        *kinds = kinds.with(kind.into());
        let (watched, bytes) = (self.watched.entry(watcher).or_default(), bytes_alone(&path));
        if watched.paths.insert(path) {
            watched.bytes += bytes;
        }
    }

    /// About how much memory all watches take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How much those of `watcher` would take with one on `path`, if it shared none.
    pub fn bytes_with(&self, watcher: W, path: &str) -> usize {
        self.watched.get(&watcher).map_or(0, |watched| watched.bytes) + bytes_alone(path)
    }

    /// Whether `watcher` has any of these kinds of watch on `path`.
    pub fn contains(&self, watcher: W, path: &str, kinds: WatchKinds) -> bool {
        [&self.exact, &self.recursive]
            .into_iter()
            .filter_map(|table| table.get(path)?.get(&watcher))
            .any(|held| !held.shared_with(kinds).is_empty())
    }

    pub fn remove(&mut self, watcher: W, path: &str, kinds: WatchKinds) {
        for table in [&mut self.exact, &mut self.recursive] {
            let Some(watchers) = table.get_mut(path) else { continue };
            let Some(held) = watchers.get_mut(&watcher) else { continue };
            *held = held.without(kinds);
            if held.is_empty() {
                watchers.remove(&watcher);
                self.bytes -= WATCHER_OVERHEAD;
            }
            if watchers.is_empty() {
                table.remove(path);
                self.bytes -= path.len() + PATH_OVERHEAD;
            }
        }
        if !self.contains(watcher, path, WatchKinds::ALL)
            && let Some(watched) = self.watched.get_mut(&watcher)
            && watched.paths.remove(path)
        {
            watched.bytes -= bytes_alone(path);
        }
    }

    pub fn remove_watcher(&mut self, watcher: W) {
        for path in self.watched.remove(&watcher).unwrap_or_default().paths {
            self.remove(watcher, &path, WatchKinds::ALL);
        }
    }

    /// Returns each watcher that hears of the event, once, and uses up the one-shot watches that it fires.
    pub fn fire(&mut self, event: EventKind, path: &str) -> Vec<W> {
        let fired = WatchKinds::fired_by(event);
        let mut hearers: Vec<W> = (self.exact.get(path).into_iter().flatten())
            .filter(|(_, held)| !held.shared_with(fired).is_empty())
            .map(|(watcher, _)| *watcher)
            .collect();
        for watcher in &hearers {
            self.remove(*watcher, path, fired.shared_with(WatchKinds::ONE_SHOT));
        }
        if !self.recursive.is_empty() && !fired.shared_with(RECURSIVE).is_empty() {
            hearers
                .extend(lineage(path).filter_map(|path| self.recursive.get(path)).flat_map(|watchers| watchers.keys()));
        }
        // Sorted, so that the order of delivery does not depend on a random hash.
        hearers.sort_unstable();
        hearers.dedup();
        hearers
    }

    /// Whether `watcher` has a lasting watch that the creation or deletion of a child of `parent` fires.
    pub fn follows_children(&self, watcher: W, parent: &str) -> bool {
        self.contains(watcher, parent, WatchKind::Persistent.into())
            || lineage(parent).any(|path| self.contains(watcher, path, RECURSIVE))
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.recursive.is_empty()
    }

    /// How many paths each watcher watches, for those that watch any.
    pub fn paths_per_watcher(&self) -> impl Iterator<Item = usize> {
        self.watched.values().map(|watched| watched.paths.len()).filter(|count| *count > 0)
    }

    /// How many distinct paths are watched.
    pub fn path_count(&self) -> usize {
        self.exact.len() + self.recursive.keys().filter(|path| !self.exact.contains_key(*path)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use EventKind::*;

    #[test]
    fn each_kind_hears_what_zookeeper_says() {
        let kinds = [WatchKind::Data, WatchKind::Children, WatchKind::Persistent, WatchKind::Recursive];
        for (event, path, expected) in [
            (Created, "/p", vec![0, 2, 3]),
            (DataChanged, "/p", vec![0, 2, 3]),
            (Deleted, "/p", vec![0, 1, 2, 3]),
            (ChildrenChanged, "/p", vec![1, 2]),
            (Created, "/p/a/b", vec![3]),
            (ChildrenChanged, "/p/a", vec![]),
            (Created, "/pa", vec![]),
        ] {
            let mut table = WatchTable::default();
            for (watcher, kind) in kinds.into_iter().enumerate() {
                table.add(watcher, &"/p".into(), kind);
            }
            assert_eq!(table.fire(event, path), expected, "{event:?} {path}");
            let lasting: Vec<_> = expected.into_iter().filter(|watcher| *watcher >= 2).collect();
            assert_eq!(table.fire(event, path), lasting, "{event:?} {path} again");
        }
    }

    #[test]
    fn a_watcher_hears_once_and_leaves_nothing_behind() {
        let mut table = WatchTable::default();
        table.add(1, &"/".into(), WatchKind::Recursive);
        table.add(1, &"/a".into(), WatchKind::Recursive);
        table.add(1, &"/a".into(), WatchKind::Data);
        assert_eq!(table.fire(Deleted, "/a"), [1]);
        assert_eq!(table.path_count(), 2);
        assert_eq!(table.bytes_with(1, ""), table.bytes() + bytes_alone(""));
        table.remove_watcher(1);
        assert!(table.is_empty() && table.watched.is_empty() && table.bytes() == 0);
    }
}
