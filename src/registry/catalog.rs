//! The services at one moment, in both of Dubbo's layouts.

use std::collections::BTreeSet;

use rollcall_sdk::dubbo::rules::{Rule, RuleError, Rules};
use rollcall_sdk::dubbo::{self, Category, Instance, InstanceNode, Root};
use rollcall_sdk::model::{NodeError, Path, Permissions};
use rollcall_sdk::wire::List;

use super::derived::Lists;
use super::{Registry, lists};
use crate::service::Member;
use crate::state::{Caller, Children, State};

/// A clone costs nothing, and no lock is held while it is read.
#[derive(Clone)]
pub struct Catalog {
    pub state: State,
    derived: Lists,
}

impl Registry {
    pub fn catalog(&self, member: &Member) -> Catalog {
        member.with_state(|state| Catalog { state: state.clone(), derived: self.hub.lock().derived.lists().clone() })
    }
}

impl Catalog {
    /// A side that the caller may not read is an error. A derived list leaves out what the caller may not read.
    pub fn list(&self, root: &Root, service: &str, list: List, caller: &Caller) -> Result<Children, NodeError> {
        let path = lists::path(root, service, list);
        match self.state.tree().get(&path) {
            _ if !matches!(list, List::Side(_)) => Ok(self.derived.readable(&path, caller)),
            Some(directory) => {
                caller.require(Permissions::READ, directory.acl()).map(|()| directory.children().clone())
            }
            None => Ok(Children::default()),
        }
    }

    /// Each is there once, whichever layouts it is in. Their names are encoded URLs.
    pub fn providers(&self, root: &Root, service: &str, caller: &Caller) -> Result<Vec<Path>, NodeError> {
        let registered = self.list(root, service, List::Side(Category::Providers), caller)?;
        Ok(registered.paths().chain(self.list(root, service, List::Instances, caller)?.paths()).cloned().collect())
    }

    /// The rules of a service and of its providers' applications, and the nodes that hold broken ones.
    pub fn rules(&self, root: &Root, service: &str, caller: &Caller) -> (Rules, Vec<(String, RuleError)>) {
        let mut broken = Vec::new();
        let entries = self.derived.readable(&lists::path(root, service, List::Rules), caller);
        let nodes = entries.names().filter_map(List::read_rule_entry);
        let rules =
            nodes.filter_map(|(path, data)| Rule::parse(&path, &data).map_err(|why| broken.push((path, why))).ok());
        (rules.collect(), broken)
    }

    /// The applications that have ever said that they offer the service.
    pub fn applications(&self, root: &Root, service: &str) -> BTreeSet<&str> {
        let data = self.state.tree().get(&root.mapping(service)).and_then(|node| node.data());
        data.into_iter().flat_map(|data| dubbo::mapped_applications(data)).collect()
    }

    /// The nodes by which application-level consumers of a service find it at an address.
    pub fn instances_at(&self, root: &Root, service: &str, address: &str) -> Vec<Path> {
        let tree = self.state.tree();
        let directories =
            self.applications(root, service).into_iter().filter_map(|name| tree.get(&root.instances(name)));
        let host = address.rsplit_once(':').map(|(host, _)| host);
        let serves_there = |path: &&Path| {
            // A node is named for only one of its ports.
            let node =
                InstanceNode::at(path).filter(|node| node.address.rsplit_once(':').map(|(host, _)| host) == host)?;
            let instance = Instance::parse(tree.get(path)?.data()?).ok()?;
            let revision = tree.get(&root.revision(node.application, instance.revision.as_ref()?));
            let exports = revision.and_then(|revision| dubbo::Export::of_revision(revision.data()?).ok());
            let offers = exports.is_none_or(|exports| exports.iter().any(|export| export.name == service));
            Some(offers && instance.addresses().any(|(_, at)| at == address))
        };
        let nodes = directories.flat_map(|directory| directory.children().paths());
        nodes.filter(|path| serves_there(path) == Some(true)).cloned().collect()
    }
}
