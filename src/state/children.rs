use imbl::OrdMap;
use rollcall_sdk::model::Path;
use serde::Serialize;
use triomphe::Arc;

use super::Node;

/// A node's children, sorted. A clone costs nothing, so a long list can be encoded with no lock held.
///
/// In the tree it also holds the nodes of the light leaves among them.
#[derive(Clone, Debug, Default)]
pub struct Children(pub(super) OrdMap<Path, Option<Arc<Node>>>);

impl Children {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// True only if both have the same paths. It takes no time, and so may be false although they do.
    pub fn is_clone_of(&self, other: &Children) -> bool {
        (self.is_empty() && other.is_empty()) || self.0.ptr_eq(&other.0)
    }

    /// Returns whether the path is new.
    pub fn insert(&mut self, path: Path) -> bool {
        self.0.insert(path, None).is_none()
    }

    pub fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    /// None if there are no children.
    pub fn directory(&self) -> Option<&str> {
        self.0.get_min()?.0.parent()
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.0.keys()
    }

    /// Those whose whole paths are not less than `start`.
    pub fn starting_at(&self, start: &str) -> impl Iterator<Item = &Path> + use<'_> {
        self.0.range(Path::from(start)..).map(|(path, _)| path)
    }

    /// Those whose whole paths start with `prefix`.
    pub fn starting_with(&self, prefix: String) -> impl Iterator<Item = &Path> {
        self.starting_at(&prefix).take_while(move |path| path.starts_with(&prefix))
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        let start = self.start_of_names();
        self.paths().map(move |path| &path[start..])
    }

    /// The length of all names. It reads none of them, since they are rarely in the processor's caches.
    pub fn name_bytes(&self) -> usize {
        self.paths().map(|path| path.len()).sum::<usize>() - self.len() * self.start_of_names()
    }

    /// All have the same parent, so one search for the last slash is enough.
    fn start_of_names(&self) -> usize {
        self.0.get_min().map_or(0, |(first, _)| first.len() - first.name().len())
    }
}

impl Serialize for Children {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeSeq;
        let mut names = serializer.serialize_seq(Some(self.len()))?;
        self.names().try_for_each(|name| names.serialize_element(name))?;
        names.end()
    }
}
