//! Turns a measure into operations on the tree as it stands. Each checks the version of the node that it changes.

use std::collections::BTreeSet;

use rollcall_sdk::dubbo::rules::edit::{self, Edit, RuleKey};
use rollcall_sdk::dubbo::rules::{self, RuleError, Subject};
use rollcall_sdk::dubbo::{self, Category, ServiceUrl};
use rollcall_sdk::model::{Create, Operation, Path, Permissions};
use rollcall_sdk::wire::{List, Measure, OrderError, Receipt, Target};

use crate::registry::Catalog;
use crate::state::{Caller, Ordered, address_of};

type Planned<T> = Result<T, OrderError>;

pub(super) struct Planner<'a> {
    pub catalog: &'a Catalog,
    pub caller: &'a Caller,
    pub target: &'a Target,
}

impl Planner<'_> {
    pub fn plan(&self, measure: Measure) -> Planned<(Vec<Operation>, Receipt)> {
        let address = &self.target.address;
        let (mut operations, mut applications) = (Vec::new(), Vec::new());
        match measure {
            Measure::Drain => (operations, applications) = self.drain()?,
            Measure::Disable => {
                let has_stand_in = self.has_stand_in()?;
                for key in self.keys_of_readers()? {
                    let disable = |rule: Option<&[u8]>| edit::disable(&key, rule, address, has_stand_in);
                    operations.extend(self.edit(&key.condition_node(), disable)?);
                }
            }
            Measure::Weight(Some(weight)) => {
                let siblings = urls(self.providers()?);
                for key in self.keys_of_readers()? {
                    let weigh = |rule: Option<&[u8]>| edit::weigh(&key, rule, address, weight, &siblings);
                    operations.extend(self.edit(&key.configurator_node(), weigh)?);
                }
            }
            _ => operations = self.undo(measure)?,
        }
        let changed = !operations.is_empty();
        Ok((operations, Receipt { changed, applications }))
    }

    pub fn is_disabled_by_rule(&self) -> bool {
        let (rules, _) = self.catalog.rules(&self.target.root, &self.target.service, self.caller);
        let providers = urls(self.at_address().unwrap_or_default());
        providers.iter().any(|url| url.is_enabled() && !rules.standing(url).is_enabled())
    }

    /// Whether each version and group at the address has an enabled provider elsewhere.
    fn has_stand_in(&self) -> Planned<bool> {
        let (rules, _) = self.catalog.rules(&self.target.root, &self.target.service, self.caller);
        let (here, others): (Vec<_>, Vec<_>) =
            urls(self.providers()?).into_iter().partition(|url| url.address() == self.target.address);
        let covered: BTreeSet<_> =
            others.iter().filter(|url| rules.standing(url).is_enabled()).map(RuleKey::of).collect();
        Ok(here.iter().all(|url| covered.contains(&RuleKey::of(url))))
    }

    /// Takes the address out of the rules of every version and group, since its provider may be gone.
    fn undo(&self, measure: Measure) -> Planned<Vec<Operation>> {
        let Target { root, service, address } = self.target;
        let directory = self.catalog.state.tree().get(&root.rules());
        let nodes = directory
            .into_iter()
            .flat_map(|node| node.children().starting_with(format!("{}/{service}:", root.rules())));
        let own = nodes.filter(|path| rules::subject_of(path) == Some(Subject::Service(service.clone())));
        let undone = match measure {
            Measure::Lapse => self.catalog.state.governed().get(self.target).copied().unwrap_or_default(),
            _ => Ordered { is_disabled: measure == Measure::Enable, is_weighed: measure != Measure::Enable },
        };
        let mut edits = Vec::new();
        for key in own.filter_map(|path| RuleKey::parse(path.name())).collect::<BTreeSet<_>>() {
            if undone.is_disabled {
                edits.push(self.edit(&key.condition_node(), |rule| edit::enable(&key, rule, address)));
            }
            if undone.is_weighed {
                edits.push(self.edit(&key.configurator_node(), |rule| edit::unweigh(&key, rule, address)));
            }
        }
        // A broken rule is not in force, so it must not stand in the way of the others.
        edits.retain(|edit| !matches!(edit, Err(OrderError::Rule { .. })));
        let operations: Vec<_> = edits.into_iter().filter_map(Result::transpose).collect::<Planned<_>>()?;
        if operations.is_empty() && measure != Measure::Lapse {
            self.at_address()?;
        }
        Ok(operations)
    }

    /// Also gives the applications that lose an instance, or have lost one to the same order before.
    fn drain(&self) -> Planned<(Vec<Operation>, Vec<String>)> {
        let Target { root, service, address } = self.target;
        let directory = root.directory(service, Category::Providers);
        let mut nodes = self.catalog.instances_at(root, service, address);
        nodes.extend(
            self.providers()?.into_iter().filter(|path| path.parent() == Some(&directory) && self.is_there(path)),
        );
        let drained = self.catalog.state.sessions().flat_map(|(_, session)| session.drained_from(address));
        let directories: BTreeSet<_> = drained.chain(nodes.iter().filter_map(Path::parent)).collect();
        let mut applications = self.catalog.applications(root, service);
        applications.retain(|name| directories.contains(root.instances(name).as_str()));
        if applications.is_empty() && !directories.contains(directory.as_str()) {
            return Err(self.no_provider());
        }
        let deletions = nodes.iter().map(|path| Operation::Delete { path: path.clone(), version: None, owned: false });
        Ok((deletions.collect(), applications.into_iter().map(String::from).collect()))
    }

    /// A Java consumer reads only the rule that has its own version and group, even if they are wildcards.
    fn keys_of_readers(&self) -> Planned<BTreeSet<RuleKey>> {
        let providers = urls(self.at_address()?);
        let list = List::Side(Category::Consumers);
        let consumers =
            self.catalog.list(&self.target.root, &self.target.service, list, self.caller).unwrap_or_default();
        let mut consumers = urls(consumers.paths().cloned().collect());
        consumers.retain(|consumer| providers.iter().any(|provider| dubbo::matches(consumer, provider)));
        Ok(providers.iter().chain(&consumers).map(RuleKey::of).collect())
    }

    fn edit(
        &self,
        name: &str,
        change: impl FnOnce(Option<&[u8]>) -> Result<Edit, RuleError>,
    ) -> Planned<Option<Operation>> {
        let (tree, path) = (self.catalog.state.tree(), Path::from(self.target.root.rules()).join(name));
        let refusal = |reason: String| OrderError::Rule { node: name.into(), reason };
        if name.contains('/') {
            return Err(refusal("Dubbo has no rules for a service, group or version with a slash in it".into()));
        }
        let node = tree.get(&path);
        node.map(|node| self.caller.require(Permissions::READ, node.acl())).transpose().map_err(OrderError::Refused)?;
        let edit = change(node.and_then(|node| node.data()).map(|data| &data[..]).filter(|data| !data.is_empty()));
        let version = node.map(|node| node.stat().version);
        Ok(match edit.map_err(|error| refusal(error.to_string()))? {
            Edit::Keep => None,
            Edit::Delete => Some(Operation::Delete { path, version, owned: false }),
            Edit::Write(text) if node.is_some() => Some(Operation::Set { path, data: Some(text.into()), version }),
            Edit::Write(text) => {
                // Those who may change the rules beside it may change this one, and nobody else.
                let acl = path.ancestors().find_map(|above| tree.get(above)).and_then(|above| above.acl().to_request());
                Some(Operation::Create(Create { data: Some(text.into()), acl, parents: true, ..Create::new(path) }))
            }
        })
    }

    fn providers(&self) -> Planned<Vec<Path>> {
        self.catalog.providers(&self.target.root, &self.target.service, self.caller).map_err(OrderError::Refused)
    }

    /// Never empty.
    fn at_address(&self) -> Planned<Vec<Path>> {
        let found: Vec<_> = self.providers()?.into_iter().filter(|path| self.is_there(path)).collect();
        if found.is_empty() { Err(self.no_provider()) } else { Ok(found) }
    }

    fn is_there(&self, node: &Path) -> bool {
        address_of(node).as_ref() == Some(&self.target.address)
    }

    fn no_provider(&self) -> OrderError {
        OrderError::NoProvider { service: self.target.service.clone(), address: self.target.address.clone() }
    }
}

fn urls(nodes: Vec<Path>) -> Vec<ServiceUrl> {
    nodes.iter().filter_map(|node| ServiceUrl::from_node_name(node.name()).ok()).collect()
}
