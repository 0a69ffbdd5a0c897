//! What revisions and definitions say that an instance exports. They are large, and every instance of an application
//! needs and rewrites the same ones, so each is parsed once for each write.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;

use ahash::AHashMap;
use rollcall_sdk::dubbo::{Export, Instance, Root};
use rollcall_sdk::model::{Path, Permissions};

use super::children;
use crate::state::{AccessList, Caller, Tree};

/// An instance writes its definitions as it starts. One that is older by more than this is of some earlier release.
const EXPORT_TIME_MS: i64 = 10 * 60 * 1000;

/// A node that has been read. One that is broken has no contents.
#[derive(PartialEq)]
pub(super) struct Reading<T> {
    acl: AccessList,
    contents: Option<T>,
}

/// The exports of each service.
pub(super) type Revision = Reading<BTreeMap<String, Vec<Export>>>;
/// An export, and when some instance last wrote it.
pub(super) type Definition = Reading<(Export, Option<i64>)>;

/// A node stays here from its first use until it changes, so one that is not here has shaped no list.
#[derive(Default)]
pub(super) struct Metadata {
    pub revisions: AHashMap<Path, Arc<Revision>>,
    pub definitions: AHashMap<Path, Arc<Definition>>,
}

impl<T> Reading<T> {
    /// An instance's entries are guarded by its own ACL, so they may repeat only what that would not give away.
    pub fn seen_through(&self, acl: &AccessList) -> Option<&T> {
        let is_public = || Caller::new(Ipv4Addr::UNSPECIFIED.into(), []).may(Permissions::READ, &self.acl);
        self.contents.as_ref().filter(|_| self.acl == *acl || is_public())
    }
}

impl Definition {
    /// Whether the instance would be listed alike by either.
    pub fn agrees_with(&self, other: &Definition, instance: &Instance) -> bool {
        let [one, two] =
            [self, other].map(|it| it.contents.as_ref().map(|(export, at)| (export, is_recent(*at, instance))));
        self.acl == other.acl && one == two
    }
}

impl Metadata {
    pub fn revision(&mut self, tree: &Tree, path: &Path) -> Option<Arc<Revision>> {
        read(&mut self.revisions, tree, path, |data| {
            let mut by_service = BTreeMap::<_, Vec<_>>::new();
            for export in Export::of_revision(data).ok()? {
                by_service.entry(export.name.clone()).or_default().push(export);
            }
            Some(by_service)
        })
    }

    pub fn definition(&mut self, tree: &Tree, path: &Path, service: &str) -> Option<Arc<Definition>> {
        read(&mut self.definitions, tree, path, |data| Export::of_definition(data, service).ok())
    }

    pub fn definitions_of(
        &mut self,
        tree: &Tree,
        root: &Root,
        application: &str,
        service: &str,
    ) -> Vec<Arc<Definition>> {
        let below = |level: &[Path]| -> Vec<Path> {
            let all = level.iter().flat_map(|path| children(tree, path));
            all.filter(|path| !matches!(path.name(), "provider" | "consumer")).cloned().collect()
        };
        // The version and the group are a level each, where there are any.
        let top = vec![Path::from(root.definitions(service))];
        let (second, third) = (below(&top), below(&below(&top)));
        let paths = [top, second, third].concat().into_iter().map(|level| level.join("provider").join(application));
        paths.filter_map(|path| self.definition(tree, &path, service)).collect()
    }
}

/// Whether a node could be a mapping, a revision or a definition.
pub(super) fn may_be_at(path: &Path) -> bool {
    path.split('/').nth(2).is_some_and(|second| second == "mapping" || second == "metadata")
}

/// Whether something that was written at this time can be of the instance's own process.
pub(super) fn is_recent(written: Option<i64>, instance: &Instance) -> bool {
    written.zip(instance.started).is_none_or(|(written, started)| written >= started.saturating_sub(EXPORT_TIME_MS))
}

fn read<T>(
    known: &mut AHashMap<Path, Arc<Reading<T>>>,
    tree: &Tree,
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Option<Arc<Reading<T>>> {
    let node = tree.get(path)?;
    let read = || Arc::new(Reading { acl: node.acl().clone(), contents: node.data().and_then(|data| parse(data)) });
    Some(known.entry(path.clone()).or_insert_with(read).clone())
}
