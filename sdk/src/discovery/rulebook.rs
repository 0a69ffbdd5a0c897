//! A client's copy of the rules that may concern one service.

use std::sync::Arc;

use super::mirror::{Mirror, Patch};
use crate::dubbo::rules::{Rule, Rules};
use crate::wire::{EntryId, List};

#[derive(Default)]
pub(super) struct Rulebook {
    of_service: Mirror<Written>,
    of_application: Mirror<Written>,
    pub rules: Arc<Rules>,
}

struct Written {
    entry: Box<str>,
    rule: Rule,
}

impl Rulebook {
    /// Takes a patch of either list of rules, and returns whether the rules have changed.
    pub fn apply(&mut self, patch: &Patch) -> bool {
        let mirror = if patch.list == List::Rules { &mut self.of_service } else { &mut self.of_application };
        let mut has_changed = !mirror.depart(patch).is_empty();
        mirror.arrive(patch, |_, entry| {
            let (path, data) = List::read_rule_entry(entry).ok_or("a rule is malformed")?;
            let rule = Rule::parse(&path, &data).map_err(|error| format!("{}: {error}", describe(&path)))?;
            has_changed = true;
            Ok(Some(Written { entry: entry.into(), rule }))
        });
        if has_changed {
            // An application that calls its own service has its rules in both lists.
            let only_its_own = self.of_application.kept.iter().filter(|(id, _)| !self.of_service.kept.contains_key(id));
            let all = self.of_service.kept.iter().chain(only_its_own);
            self.rules = Arc::new(all.map(|(_, written)| written.rule.clone()).collect());
        }
        has_changed
    }

    pub fn is_empty(&self) -> bool {
        self.of_service.is_empty() && self.of_application.is_empty()
    }

    pub fn faults(&self) -> impl Iterator<Item = &String> {
        self.of_service.faults.values().chain(self.of_application.faults.values())
    }

    pub fn entries(&self) -> [(List, Vec<(EntryId, String)>); 2] {
        [(List::Rules, &self.of_service), (List::ApplicationRules, &self.of_application)]
            .map(|(list, mirror)| (list, mirror.kept.iter().map(|(id, kept)| (*id, kept.entry.to_string())).collect()))
    }
}

/// A rule that is a URL may hold a password in its name.
fn describe(path: &str) -> String {
    match path.rsplit_once('/') {
        Some((directory, name)) if name.contains("%3A") => format!("a rule in {directory} is broken"),
        _ => format!("the rule {path} is broken"),
    }
}
