//! Ties the instances of Dubbo 3 applications to services.
//!
//! By default an instance also registers each service at interface level, where it is listed already. Once it has
//! been seen there it adds nothing here, so that it does not seem to come back while it shuts down.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::dubbo::{self, Export, Instance, InstanceNode, Root, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::List;
use rollcall_sdk::{Category, Cause, ServiceUrl};

use super::mappings::{Application, Mappings};
use super::metadata::{Definition, Metadata, is_recent};
use super::store::Editor;
use crate::registry::lists;
use crate::state::{AccessList, ChangeKind, Children, Tree};

/// Of the URLs of one instance.
const MAX_BYTES: usize = 1 << 20;

/// Of the providers at an instance's addresses, whose URLs are read to find one of its own.
const MAX_COMPARED: usize = 256;
/// Of the names in all its services that are searched for a URL with credentials.
const MAX_SEARCHED: usize = 4096;

#[derive(Default)]
pub(super) struct Instances {
    mappings: Mappings,
    at_interface_level: AHashSet<Path>,
    /// Those that have not been seen there.
    lone: AHashMap<Application, BTreeMap<Path, Arc<Instance>>>,
    lone_by_address: AHashMap<(Application, String), BTreeSet<Path>>,
    metadata: Metadata,
}

/// Each method that can add entries returns them.
impl Instances {
    pub fn provider_arrived(&mut self, editor: &mut Editor, provider: &Path) {
        for path in self.registered_as(editor.state.tree(), provider).unwrap_or_default() {
            self.give_way(editor, &path);
        }
    }

    pub fn instance_changed(
        &mut self,
        editor: &mut Editor,
        path: &Path,
        node: &InstanceNode,
        kind: ChangeKind,
    ) -> Vec<Path> {
        if matches!(kind, ChangeKind::Created | ChangeKind::Deleted(_)) {
            self.at_interface_level.remove(path);
        }
        if node.is_twin || self.at_interface_level.contains(path) {
            return Vec::new();
        }
        self.forget(path);
        let data = editor.state.tree().get(path).and_then(|node| node.data());
        let Some(instance) = data.and_then(|data| Instance::parse(data).ok()).map(Arc::new) else {
            editor.withdraw(path, if let ChangeKind::Deleted(cause) = kind { cause } else { Cause::Unregistered });
            return Vec::new();
        };
        let application = (node.root.clone(), node.application.to_owned());
        for (_, address) in instance.addresses() {
            self.lone_by_address.entry((application.clone(), address)).or_default().insert(path.clone());
        }
        self.lone.entry(application.clone()).or_default().insert(path.clone(), instance.clone());
        self.list(editor, &application, path, &instance)
    }

    /// For a mapping, a revision or a definition. Most writes of the last two repeat what is there, and list nobody.
    pub fn metadata_changed(&mut self, editor: &mut Editor, path: &Path, came_or_went: bool) -> Vec<Path> {
        let (tree, Some((root, rest))) = (editor.state.tree(), Root::of(path)) else { return Vec::new() };
        match rest.split('/').collect::<Vec<_>>()[..] {
            ["mapping", service] => {
                let changed = self.mappings.renew(tree, &root, path, service);
                changed.iter().flat_map(|name| self.list_anew(editor, &root, name, |_| true)).collect()
            }
            ["metadata", application, revision] => {
                let before = self.metadata.revisions.remove(path);
                let is_new = came_or_went || (before.is_some() && before != self.metadata.revision(tree, path));
                self.list_anew(editor, &root, application, |one| is_new && one.revision.as_deref() == Some(revision))
            }
            ["metadata", service, .., "provider", application] => {
                let before = self.metadata.definitions.remove(path);
                let after =
                    before.as_ref().and_then(|_| self.metadata.definition(tree, path, &dubbo::decode_service(service)));
                let differs = |one: &Instance| {
                    before
                        .as_ref()
                        .is_some_and(|before| after.as_ref().is_none_or(|after| !before.agrees_with(after, one)))
                };
                self.list_anew(editor, &root, application, |one| came_or_went || differs(one))
            }
            _ => Vec::new(),
        }
    }

    fn list_anew(
        &mut self,
        editor: &mut Editor,
        root: &Root,
        name: &str,
        is_affected: impl Fn(&Instance) -> bool,
    ) -> Vec<Path> {
        let application = (root.clone(), name.to_owned());
        let lone = self.lone.get(&application).into_iter().flatten().filter(|(_, one)| is_affected(one));
        let affected: Vec<_> = lone.map(|(path, one)| (path.clone(), one.clone())).collect();
        affected.iter().flat_map(|(path, one)| self.list(editor, &application, path, one)).collect()
    }

    /// The lone instances of whose processes this provider is.
    fn registered_as(&self, tree: &Tree, provider: &Path) -> Option<Vec<Path>> {
        let (root, service, _) = lists::parse(provider.parent().filter(|_| !self.lone.is_empty())?)?;
        let (address, mut found) = (glance::address(provider.name())?, Vec::new());
        for name in self.mappings.applications(&root.mapping(&service)) {
            let key = ((root.clone(), name.clone()), address.clone());
            let is_own = |path: &&Path| {
                self.lone
                    .get(&key.0)
                    .and_then(|lone| lone.get(*path))
                    .is_some_and(|one| is_of(tree, provider, path, one))
            };
            found.extend(self.lone_by_address.get(&key).into_iter().flatten().filter(is_own).cloned());
        }
        Some(found)
    }

    fn give_way(&mut self, editor: &mut Editor, path: &Path) {
        self.forget(path);
        self.at_interface_level.insert(path.clone());
        editor.withdraw(path, Cause::Replaced);
    }

    /// None if it was not lone.
    fn forget(&mut self, path: &Path) -> Option<()> {
        let InstanceNode { root, application, .. } = InstanceNode::at(path)?;
        let application = (root.clone(), application.to_owned());
        let siblings = self.lone.get_mut(&application)?;
        let instance = siblings.remove(path)?;
        if siblings.is_empty() {
            self.lone.remove(&application);
        }
        for key in instance.addresses().map(|(_, address)| (application.clone(), address)) {
            if self.lone_by_address.get_mut(&key).is_some_and(|there| there.remove(path) && there.is_empty()) {
                self.lone_by_address.remove(&key);
            }
        }
        Some(())
    }

    fn list(&mut self, editor: &mut Editor, application: &Application, path: &Path, instance: &Instance) -> Vec<Path> {
        let (tree, (root, name)) = (editor.state.tree(), application);
        // If it is gone, a later change of the same command says why.
        let Some(acl) = tree.get(path).map(|node| node.acl()) else { return Vec::new() };
        let services = || self.mappings.services(application);
        let mut directories = services().filter_map(|service| tree.get(&root.directory(service, Category::Providers)));
        let mut search = Search { tree, node: path, instance, compared: 0..MAX_COMPARED, searched: 0..MAX_SEARCHED };
        if directories.any(|directory| search.finds_it_in(directory.children())) {
            drop(directories);
            self.give_way(editor, path);
            return Vec::new();
        }
        // Dubbo's consumers skip an instance with no revision, which exports nothing.
        let Some(revision) = &instance.revision else {
            editor.withdraw(path, Cause::Unregistered);
            return Vec::new();
        };
        let revision = self.metadata.revision(tree, &root.revision(name, revision).into());
        let stated = revision.as_ref().and_then(|revision| revision.seen_through(acl));
        let entries = services().flat_map(|service| {
            let urls: Box<dyn Iterator<Item = ServiceUrl>> = match stated {
                Some(exports) => {
                    Box::new(exports.get(service).into_iter().flatten().flat_map(|export| instance.urls(export)))
                }
                None => Box::new(
                    defined(&self.metadata.definitions_of(tree, root, name, service), acl, service, instance)
                        .into_iter(),
                ),
            };
            let list = lists::path(root, service, List::Instances);
            urls.map(move |url| list.join(&url.node_name()))
        });
        editor.contribute(path, entries, MAX_BYTES, Cause::Unregistered)
    }
}

fn defined(definitions: &[Arc<Definition>], acl: &AccessList, service: &str, instance: &Instance) -> Vec<ServiceUrl> {
    let visible: Vec<_> = definitions.iter().filter_map(|definition| definition.seen_through(acl)).collect();
    if visible.is_empty() {
        return instance.urls(&Export::bare(service)).collect();
    }
    let current = visible.into_iter().filter(|(_, written)| is_recent(*written, instance));
    current.flat_map(|(export, _)| instance.urls(export)).collect()
}

/// Looks for an instance's own provider, within one budget for all its services.
struct Search<'a> {
    tree: &'a Tree,
    node: &'a Path,
    instance: &'a Instance,
    compared: Range<usize>,
    searched: Range<usize>,
}

impl Search<'_> {
    fn finds_it_in(&mut self, providers: &Children) -> bool {
        let Some(directory) = providers.directory() else { return false };
        let start = |text: String| format!("{directory}/{}", dubbo::encode_service(&text));
        self.instance.addresses().any(|(protocol, address)| {
            // Names are sorted, so only a URL with credentials has to be searched for. Users come after IP addresses.
            let scheme = start(format!("{protocol}://"));
            let named = providers.starting_at(&format!("{scheme}A")).take_while(|it| it.starts_with(&scheme));
            let with_credentials = named
                .zip(&mut self.searched)
                .map(|(path, _)| path)
                .filter(|path| path.name().contains("%40") && glance::address(path.name()).as_ref() == Some(&address));
            let candidates = providers.starting_with(start(format!("{protocol}://{address}/"))).chain(with_credentials);
            candidates.zip(&mut self.compared).any(|(provider, _)| is_of(self.tree, provider, self.node, self.instance))
        })
    }
}

/// Of a provider at the instance's address: whether it is neither a stranger's nor left by a crashed predecessor.
fn is_of(tree: &Tree, provider: &Path, node: &Path, instance: &Instance) -> bool {
    let url = ServiceUrl::from_node_name(provider.name()).ok();
    tree.get(provider).zip(tree.get(node)).is_some_and(|(provider, node)| provider.may_speak_for(node))
        && is_recent(url.and_then(|url| url.param("timestamp")?.parse().ok()), instance)
}
