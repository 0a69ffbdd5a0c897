//! Files each rule under the services that it may concern, so that it reaches a consumer with their providers.

use std::collections::BTreeSet;

use ahash::AHashMap;
use rollcall_sdk::dubbo::rules::{self, Subject};
use rollcall_sdk::dubbo::{self, Root, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::List;
use rollcall_sdk::{Category, Cause};

use super::store::Editor;
use crate::registry::lists;

#[derive(Default)]
pub(super) struct RuleIndex {
    /// Only those that have rules.
    applications: AHashMap<(Root, String), Application>,
}

struct Application {
    rules: BTreeSet<Path>,
    /// Those that it has provided since it had rules. One too many only costs a consumer a rule that does not apply.
    services: BTreeSet<String>,
}

impl RuleIndex {
    pub fn rule_changed(&mut self, editor: &mut Editor, path: &Path) {
        let Some(((root, _), subject)) = Root::of(path).zip(rules::subject_of(path)) else { return };
        let name = match subject {
            Subject::Service(service) => return file(editor, path, [lists::path(&root, &service, List::Rules)]),
            Subject::Application(name) => name,
        };
        let key = (root, name);
        let application = self
            .applications
            .entry(key.clone())
            .or_insert_with(|| Application { rules: BTreeSet::new(), services: services_of(editor, &key.0, &key.1) });
        application.file(editor, &key, path);
        if editor.state.tree().get(path).is_some() {
            application.rules.insert(path.clone());
        } else if application.rules.remove(path) && application.rules.is_empty() {
            self.applications.remove(&key);
        }
    }

    pub fn provider_arrived(&mut self, editor: &mut Editor, entry: &Path) {
        if self.applications.is_empty() {
            return;
        }
        let Some(((root, service, _), name)) = entry.parent().and_then(lists::parse).zip(application_of(entry)) else {
            return;
        };
        let key = (root, name);
        if let Some(application) = self.applications.get_mut(&key)
            && application.services.insert(service)
        {
            application.rules.iter().for_each(|rule| application.file(editor, &key, rule));
        }
    }
}

impl Application {
    fn file(&self, editor: &mut Editor, (root, name): &(Root, String), rule: &Path) {
        let of_services = self.services.iter().map(|service| lists::path(root, service, List::Rules));
        file(editor, rule, of_services.chain([lists::path(root, name, List::ApplicationRules)]));
    }
}

/// A rule that is gone is filed nowhere.
fn file(editor: &mut Editor, rule: &Path, lists: impl IntoIterator<Item = Path>) {
    let entry = editor.state.tree().get(rule).map(|node| List::rule_entry(rule, node.data().map_or(&[], |data| data)));
    let entries = lists.into_iter().filter_map(|list| Some(list.join(entry.as_ref()?))).collect();
    editor.contribute(rule, entries, Cause::Deleted);
}

fn application_of(entry: &Path) -> Option<String> {
    glance::application(entry.name()).map(dubbo::decode_service)
}

/// Looks at every provider under the root, which is why it is done only for an application's first rule.
fn services_of(editor: &Editor, root: &Root, application: &str) -> BTreeSet<String> {
    let tree = editor.state.tree();
    let services = tree.get(root.as_str()).into_iter().flat_map(|root| root.children().paths());
    let directories =
        services.filter_map(|service| Some(tree.get(&service.join(Category::Providers.as_str()))?.children()));
    let derived = editor.store.lists.paths().filter(|list| lists::is_instances(list) && lists::is_under(root, list));
    let encoded = dubbo::encode_service(application);
    let offered = directories
        .chain(derived.filter_map(|list| editor.store.lists.entries(list)))
        .filter_map(|list| list.paths().find(|entry| glance::application(entry) == Some(&encoded)));
    offered.filter_map(|entry| Some(lists::parse(entry.parent()?)?.1)).collect()
}
