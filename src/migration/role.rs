//! What a node means to Dubbo, which decides how it is bridged and when two copies are the same.

use std::collections::BTreeSet;
use std::net::IpAddr;

use rollcall_sdk::dubbo::{self, InstanceNode, Root, mirror};
use rollcall_sdk::model::Path;

use super::node::{Node, Pair};
use crate::state::BRIDGES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An ephemeral URL or instance, or its mirror.
    Registration,
    /// Another ephemeral node, such as a lock. It stays where its session is.
    Transient,
    /// Its data is filler: the address of whoever came first.
    Directory,
    /// A persistent URL: a rule, or a provider with `dynamic=false`. Its data is filler too.
    Url,
    Mapping,
    /// JSON that Dubbo writes again whenever an application starts.
    Metadata,
    /// A rule or properties, which people write.
    Document,
    /// A persistent node outside the registry.
    Foreign,
}

/// The subtrees that a registry takes.
pub fn tops(root: &Root) -> Vec<Path> {
    let applications = Path::from(root.instances("").trim_end_matches('/'));
    BTreeSet::from([root.as_str().into(), applications]).into_iter().collect()
}

pub fn is_within(path: &str, top: &str) -> bool {
    path.strip_prefix(top.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Each side has its own.
pub fn is_private(path: &str) -> bool {
    is_within(path, "/zookeeper") || is_within(path, BRIDGES)
}

pub fn applications(mapping: &Node) -> BTreeSet<&str> {
    dubbo::mapped_applications(&mapping.data).collect()
}

/// Other programs keep real data in nodes such as `/services/NAME`.
fn is_filler(directory: &Node) -> bool {
    let is_address = |text: &str| text.split('%').next().is_some_and(|address| address.parse::<IpAddr>().is_ok());
    directory.data.is_empty() || str::from_utf8(&directory.data).is_ok_and(is_address)
}

impl Role {
    pub fn of(pair: &Pair, root: &Root) -> Role {
        let any = |test: fn(&Node) -> bool| pair.present().any(|(_, node)| test(node));
        let is_json = any(|node| node.data.trim_ascii_start().starts_with(b"{"));
        let is_instance = is_json && InstanceNode::at(&pair.path).is_some_and(|instance| instance.root == *root);
        let below = pair.path.strip_prefix(root.as_str()).and_then(|rest| rest.strip_prefix('/'));
        let persistent = match below.map(|rest| rest.split('/').collect::<Vec<_>>()).as_deref() {
            Some(["mapping", _]) => Role::Mapping,
            Some(["metadata", _, ..]) if is_json => Role::Metadata,
            Some(["config", _, _, ..]) => Role::Document,
            Some(["mapping" | "metadata", ..]) => Role::Directory,
            Some([_, "providers" | "consumers" | "configurators" | "routers", _]) => Role::Url,
            _ if is_instance => Role::Document,
            Some([_] | [_, _]) => Role::Directory,
            _ if tops(root).iter().any(|top| pair.path == *top || pair.path.parent() == Some(top)) => Role::Directory,
            _ => Role::Foreign,
        };
        match (any(Node::is_ephemeral), persistent == Role::Url || is_instance) {
            (true, true) => Role::Registration,
            (true, false) => Role::Transient,
            (false, true) if any(Node::is_mirror) => Role::Registration,
            (false, _) => persistent,
        }
    }

    pub fn has_same_data(self, one: &Node, other: &Node) -> bool {
        let mirrors = |copy: &Node, original: &Node| {
            mirror::era_of(&copy.data).is_some_and(|era| copy.data == mirror::mark(&original.data, era))
        };
        match self {
            Role::Url | Role::Transient => true,
            Role::Directory => one.data == other.data || is_filler(one) && is_filler(other),
            Role::Mapping => applications(one) == applications(other),
            // An application may be registered on both sides, each time with a time stamp of its own.
            Role::Registration => !(one.is_mirror() || other.is_mirror()) || mirrors(one, other) || mirrors(other, one),
            Role::Metadata | Role::Document | Role::Foreign => one.data == other.data,
        }
    }
}
