//! Files each rule under the services that it may concern, so that it reaches a consumer with their providers.

use std::collections::BTreeSet;

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::dubbo::rules::{self, Subject};
use rollcall_sdk::dubbo::{self, Root, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::List;
use rollcall_sdk::{Category, Cause};

use super::children;
use super::store::Editor;
use crate::registry::lists;
use crate::state::State;

/// Of the copies of one rule.
const MAX_BYTES: usize = 64 << 20;

type Key = (Root, String);

#[derive(Default)]
pub(super) struct RuleIndex {
    /// Only those that have rules.
    applications: AHashMap<Key, Application>,
    /// Made when an application gets its first rule, so that a registry with none pays nothing.
    survey: Option<Survey>,
}

struct Application {
    rules: BTreeSet<Path>,
    /// Those that it has provided of late. One too many only costs a consumer a rule that does not apply.
    services: BTreeSet<String>,
}

/// The services of every application. It hears of no departure, so it is dropped once it has grown by as much as
/// it cost to make.
struct Survey {
    services: AHashMap<Key, BTreeSet<String>>,
    room: usize,
}

impl RuleIndex {
    pub fn rule_changed(&mut self, editor: &mut Editor, path: &Path) {
        let Some(((root, _), subject)) = Root::of(path).zip(rules::subject_of(path)) else { return };
        let name = match subject {
            Subject::Service(service) => return file(editor, path, [lists::path(&root, &service, List::Rules)]),
            Subject::Application(name) => name,
        };
        let key = (root, name);
        let application = self.applications.entry(key.clone()).or_insert_with(|| {
            let survey = self.survey.get_or_insert_with(|| Survey::of(editor));
            Application { rules: BTreeSet::new(), services: survey.services.get(&key).cloned().unwrap_or_default() }
        });
        let of_services = application.services.iter().map(|service| lists::path(&key.0, service, List::Rules));
        file(editor, path, [lists::path(&key.0, &key.1, List::ApplicationRules)].into_iter().chain(of_services));
        if editor.state.tree().get(path).is_some() {
            application.rules.insert(path.clone());
        } else {
            application.rules.remove(path);
        }
        if application.rules.is_empty() {
            self.applications.remove(&key);
        }
    }

    pub fn provider_arrived(&mut self, editor: &mut Editor, entry: &Path) {
        if self.applications.is_empty() && self.survey.is_none() {
            return;
        }
        let Some((key, service)) = offer_of(entry) else { return };
        if let Some(application) = self.applications.get_mut(&key)
            && application.services.insert(service.clone())
        {
            for rule in &application.rules {
                editor.extend(
                    rule,
                    copies(editor.state, rule, [lists::path(&key.0, &service, List::Rules)]),
                    MAX_BYTES,
                );
            }
        }
        if let Some(survey) = &mut self.survey
            && survey.services.entry(key).or_default().insert(service)
        {
            survey.room -= 1;
            self.survey.take_if(|survey| survey.room == 0);
        }
    }
}

impl Survey {
    fn of(editor: &Editor) -> Survey {
        let (tree, derived) = (editor.state.tree(), &editor.store.lists);
        let mut survey = Survey { services: AHashMap::new(), room: tree.len() };
        let services = children(tree, "/").flat_map(|root| children(tree, root));
        let registered =
            services.filter_map(|service| Some(tree.get(&service.join(Category::Providers.as_str()))?.children()));
        let instances =
            derived.paths().filter(|list| lists::is_instances(list)).filter_map(|list| derived.entries(list));
        for list in registered.chain(instances) {
            let mut seen = AHashSet::new();
            let firsts = list.paths().filter(|entry| seen.insert(glance::application(entry.name())));
            for (key, service) in firsts.filter_map(offer_of) {
                survey.services.entry(key).or_default().insert(service);
            }
        }
        survey
    }
}

fn file(editor: &mut Editor, rule: &Path, lists: impl IntoIterator<Item = Path>) {
    editor.contribute(rule, copies(editor.state, rule, lists), MAX_BYTES, Cause::Deleted);
}

/// A rule that is gone has none.
fn copies(state: &State, rule: &Path, lists: impl IntoIterator<Item = Path>) -> impl Iterator<Item = Path> {
    let entry = state.tree().get(rule).map(|node| List::rule_entry(rule, node.data().map_or(&[], |data| data)));
    lists.into_iter().map_while(move |list| Some(list.join(entry.as_ref()?)))
}

/// A provider's application and service.
fn offer_of(entry: &Path) -> Option<(Key, String)> {
    let application = dubbo::decode_service(glance::application(entry.name())?);
    let (root, service, _) = lists::parse(entry.parent()?)?;
    Some(((root, application), service))
}
