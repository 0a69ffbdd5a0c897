//! Ties the instances of Dubbo 3 applications to services.
//!
//! By default an instance also registers each service at interface level, where it is listed already. Once it has
//! been seen there it adds nothing here, so that it does not seem to come back while it shuts down.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::AHashMap;
use rollcall_sdk::dubbo::{self, Export, Instance, InstanceNode, Root, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::List;
use rollcall_sdk::{Category, Cause};

use super::store::Editor;
use crate::registry::lists;
use crate::state::{ChangeKind, Children, Tree};

/// An instance writes its definitions as it starts. One that is older by more than this is of some earlier release.
const EXPORT_TIME_MS: i64 = 10 * 60 * 1000;

type Application = (Root, String);
/// An export, and when some instance last wrote it.
type Definition = Arc<(Export, Option<i64>)>;

#[derive(Default)]
pub(super) struct Instances {
    /// What each mapping node says.
    mappings: AHashMap<Path, BTreeSet<String>>,
    services: AHashMap<Application, BTreeSet<String>>,
    /// Those that have not been seen at interface level.
    lone: AHashMap<Application, BTreeMap<Path, Arc<Instance>>>,
    lone_by_address: AHashMap<(Root, String), Path>,
    /// Those that have been read. They are large, and every instance of an application needs the same.
    definitions: AHashMap<Path, Definition>,
}

/// Each method that can add entries returns them.
impl Instances {
    pub fn provider_arrived(&mut self, editor: &mut Editor, provider: &Path) {
        if !self.lone_by_address.is_empty()
            && let Some(((root, _), address)) = Root::of(provider).zip(glance::address(provider.name()))
            && let Some(path) = self.lone_by_address.get(&(root, address)).cloned()
        {
            self.forget(&path);
            editor.contribute(&path, Vec::new(), Cause::Replaced);
        }
    }

    pub fn instance_changed(
        &mut self,
        editor: &mut Editor,
        path: &Path,
        node: &InstanceNode,
        kind: ChangeKind,
    ) -> Vec<Path> {
        if node.is_twin || !(self.forget(path).is_some() || kind == ChangeKind::Created) {
            return Vec::new();
        }
        let data = editor.state.tree().get(path).and_then(|node| node.data());
        let Some(instance) = data.and_then(|data| Instance::parse(data).ok()) else {
            let cause = if let ChangeKind::Deleted(cause) = kind { cause } else { Cause::Unregistered };
            return editor.contribute(path, Vec::new(), cause);
        };
        let application = (node.root.clone(), node.application.to_owned());
        self.lone_by_address.extend(instance.addresses().map(|(_, at)| ((node.root.clone(), at), path.clone())));
        let instance = Arc::new(instance);
        self.lone.entry(application.clone()).or_default().insert(path.clone(), instance.clone());
        self.list(editor, &application, path, &instance)
    }

    /// For any other node, which may be a mapping, a revision or a definition.
    pub fn metadata_changed(&mut self, editor: &mut Editor, path: &Path) -> Vec<Path> {
        if !path.split('/').nth(2).is_some_and(|second| second == "mapping" || second == "metadata") {
            return Vec::new();
        }
        let Some((root, rest)) = Root::of(path) else { return Vec::new() };
        let affected = match rest.split('/').collect::<Vec<_>>()[..] {
            ["mapping", service] => self.remap(editor.state.tree(), &root, path, service),
            ["metadata", application, _revision] => vec![application.into()],
            ["metadata", .., "provider", application] => {
                // Every instance writes it again, which only matters to those for whom it was too old.
                let before = self.definitions.remove(path).filter(|_| editor.state.tree().get(path).is_some());
                let mut lone = self.lone.get(&(root.clone(), application.into())).into_iter().flatten();
                let was_current = before.is_some_and(|before| lone.all(|(_, instance)| is_current(&before, instance)));
                if was_current { Vec::new() } else { vec![application.into()] }
            }
            _ => Vec::new(),
        };
        let mut arrivals = Vec::new();
        for application in affected.into_iter().map(|name| (root.clone(), name)) {
            for (path, instance) in self.lone.get(&application).cloned().unwrap_or_default() {
                arrivals.extend(self.list(editor, &application, &path, &instance));
            }
        }
        arrivals
    }

    /// Returns the applications that have come or gone.
    fn remap(&mut self, tree: &Tree, root: &Root, path: &Path, service: &str) -> Vec<String> {
        let data = tree.get(path).and_then(|node| node.data()).filter(|_| dubbo::check_service(service).is_ok());
        let now: BTreeSet<_> =
            data.into_iter().flat_map(|data| dubbo::mapped_applications(data)).map(String::from).collect();
        let before = self.mappings.remove(path).unwrap_or_default();
        let changed: Vec<_> = now.symmetric_difference(&before).cloned().collect();
        for name in &changed {
            let application = (root.clone(), name.clone());
            let services = self.services.entry(application.clone()).or_default();
            if now.contains(name) {
                services.insert(service.into());
            } else if services.remove(service) && services.is_empty() {
                self.services.remove(&application);
            }
        }
        self.mappings.extend((!now.is_empty()).then(|| (path.clone(), now)));
        changed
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
        instance.addresses().for_each(|(_, address)| drop(self.lone_by_address.remove(&(root.clone(), address))));
        Some(())
    }

    fn list(&mut self, editor: &mut Editor, application: &Application, path: &Path, instance: &Instance) -> Vec<Path> {
        let (tree, root) = (editor.state.tree(), &application.0);
        let services = self.services.get(application).cloned().unwrap_or_default();
        let mut directories =
            services.iter().filter_map(|service| tree.get(&root.directory(service, Category::Providers)));
        if directories.any(|directory| is_registered_in(directory.children(), instance)) {
            self.forget(path);
            return editor.contribute(path, Vec::new(), Cause::Replaced);
        }
        let revision =
            instance.revision.as_ref().and_then(|revision| tree.get(&root.revision(&application.1, revision)));
        let stated = revision.and_then(|node| Export::of_revision(node.data()?).ok());
        let mut entries = Vec::new();
        // Dubbo's consumers skip an instance with no revision, which exports nothing.
        for service in services.iter().filter(|_| instance.revision.is_some()) {
            let list = lists::path(root, service, List::Instances);
            let mut add =
                |export: &Export| entries.extend(instance.urls(export).map(|url| list.join(&url.node_name())));
            match &stated {
                Some(exports) => exports.iter().filter(|export| export.name == *service).for_each(add),
                None => match &self.definitions_of(tree, application, service)[..] {
                    [] => add(&Export::bare(service)),
                    all => all.iter().filter(|one| is_current(one, instance)).for_each(|one| add(&one.0)),
                },
            }
        }
        editor.contribute(path, entries, Cause::Unregistered)
    }

    fn definitions_of(&mut self, tree: &Tree, (root, application): &Application, service: &str) -> Vec<Definition> {
        let children = |path: &Path| tree.get(path).into_iter().flat_map(|node| node.children().paths().cloned());
        let below = |level: &[Path]| -> Vec<Path> {
            level.iter().flat_map(children).filter(|path| !matches!(path.name(), "provider" | "consumer")).collect()
        };
        // The version and the group are a level each, where there are any.
        let top = vec![Path::from(root.definitions(service))];
        let (second, third) = (below(&top), below(&below(&top)));
        let paths = [top, second, third].concat().into_iter().map(|level| level.join("provider").join(application));
        let read = |path: Path| {
            if !self.definitions.contains_key(&path) {
                let definition = Export::of_definition(tree.get(&path)?.data()?, service).ok()?;
                self.definitions.insert(path.clone(), Arc::new(definition));
            }
            self.definitions.get(&path).cloned()
        };
        paths.filter_map(read).collect()
    }
}

fn is_current(definition: &Definition, instance: &Instance) -> bool {
    definition
        .1
        .zip(instance.started)
        .is_none_or(|(written, started)| written >= started.saturating_sub(EXPORT_TIME_MS))
}

fn is_registered_in(providers: &Children, instance: &Instance) -> bool {
    let Some(directory) = providers.paths().next().and_then(Path::parent) else { return false };
    instance.addresses().any(|(protocol, address)| {
        let start = format!("{directory}/{}", dubbo::encode_service(&format!("{protocol}://{address}/")));
        // Names are sorted, so only a URL with credentials has to be searched for.
        let with_credentials = || providers.names().filter(|name| name.contains("%40"));
        providers.starting_with(start).next().is_some()
            || with_credentials().any(|name| glance::address(name).as_ref() == Some(&address))
    })
}
