//! What the monitor shows, as plain data for the HTTP port to encode. Every secret is masked here.
//!
//! Views are worked out from a [`Catalog`], off the member's own thread.

pub mod attention;
pub mod calls;
pub mod cluster;
mod facts;
pub mod graph;
pub mod history;
pub mod service;
pub mod services;
pub mod targets;
pub mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use parking_lot::Mutex;
use rollcall_sdk::dubbo::{self, Category, Root};
use rollcall_sdk::model::Path;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::registry::{Catalog, Registry};
use crate::state::Caller;
use facts::Facts;

/// How many children of a top-level node are looked at to tell whether it is a registry's root.
const ROOT_SAMPLE: usize = 64;

/// Remembers the facts of each service, so that a look at all of them costs only what has changed.
#[derive(Default)]
pub struct Memory(Mutex<AHashMap<Root, Survey>>);

/// One caller's look at one root.
pub struct Look {
    pub registry: Arc<Registry>,
    pub memory: Arc<Memory>,
    pub catalog: Catalog,
    pub root: Root,
    pub caller: Caller,
    /// Unix milliseconds.
    pub now: i64,
}

#[derive(Clone, Default)]
struct Survey {
    /// Those that have a provider, a consumer or a fault.
    services: BTreeMap<String, Arc<Facts>>,
    /// How many the caller may not read.
    hidden: usize,
}

/// A part of a list.
#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// Words that must all occur, in any case.
    #[serde(default)]
    pub q: String,
    /// How many matches to skip.
    #[serde(default)]
    pub offset: usize,
    /// The most to return. The default is all.
    pub limit: Option<usize>,
}

impl Page {
    /// The items on the page, and how many match in all. `text` must be in lower case.
    fn select<T, S: AsRef<str>>(&self, items: impl IntoIterator<Item = T>, text: impl Fn(&T) -> S) -> (Vec<T>, usize) {
        let words: Vec<_> = self.q.split_whitespace().take(16).map(str::to_lowercase).collect();
        let has_all = |text: S| words.iter().all(|word| text.as_ref().contains(word));
        let matches: Vec<_> = items.into_iter().filter(|item| words.is_empty() || has_all(text(item))).collect();
        let total = matches.len();
        (matches.into_iter().skip(self.offset).take(self.limit.unwrap_or(usize::MAX)).collect(), total)
    }
}

impl Look {
    /// The default root, and every other top-level node that holds services.
    pub fn roots(&self) -> Vec<Root> {
        let is_service = |path: &Path| {
            let has = |side: Category| self.catalog.state.tree().get(&path.join(side.as_str())).is_some();
            path.name() == "mapping" || has(Category::Providers) || has(Category::Consumers)
        };
        let tops = self.children("/").filter(|top| self.children(top).take(ROOT_SAMPLE).any(is_service));
        let others = tops.filter_map(|top| top.parse().ok().filter(|root: &Root| root.as_str() == top.as_str()));
        self.memory.0.lock().retain(|root, _| self.catalog.state.tree().get(root.as_str()).is_some());
        std::iter::once(Root::default()).chain(others.filter(|root| *root != Root::default())).collect()
    }

    /// None of a node that the caller may not read.
    fn children(&self, path: &str) -> impl Iterator<Item = &Path> + use<'_> {
        let node = self.catalog.state.tree().get(path);
        let readable = node.filter(|node| self.caller.may(rollcall_sdk::Permissions::READ, node.acl()));
        readable.into_iter().flat_map(|node| node.children().paths())
    }

    fn survey(&self) -> Survey {
        let names =
            |path: &str| self.catalog.state.tree().get(path).into_iter().flat_map(|node| node.children().names());
        let registered = names(self.root.as_str()).map(dubbo::decode_service);
        let mapped = names(self.root.mapping("").trim_end_matches('/')).map(String::from);
        let last = self.memory.0.lock().get(&self.root).cloned().unwrap_or_default();
        let mut survey = Survey::default();
        for name in registered.chain(mapped).collect::<std::collections::BTreeSet<_>>() {
            match dubbo::check_service(&name).map(|()| Facts::of(self, &name, last.services.get(&name))) {
                Ok(Ok(facts)) if !facts.is_empty() => drop(survey.services.insert(name, facts)),
                Ok(Err(_)) => survey.hidden += 1,
                _ => {}
            }
        }
        let mut memory = self.memory.0.lock();
        match survey.services.is_empty() {
            true => memory.remove(&self.root),
            false => memory.insert(self.root.clone(), survey.clone()),
        };
        survey
    }
}
