//! What an ordinary client of a secured server may not do to the registry, whatever the ACLs say.

use std::collections::HashSet;
use std::num::NonZeroU64;

use rollcall_sdk::dubbo::{self, Category, Export, InstanceNode, Root, ServiceUrl, rules};
use rollcall_sdk::model::{NodeError, NodeKind, Path};
use serde::{Deserialize, Serialize};

use super::{Caller, Node, Tree};

/// Holds the bookkeeping of bridges, by which they copy and delete rules.
pub const BRIDGES: &str = "/rollcall-bridge";

/// Stands for the identity that made a node: 64 bits of its SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Maker(NonZeroU64);

impl Maker {
    fn of(scheme: &str, id: &str) -> Maker {
        let hash = ring::digest::digest(&ring::digest::SHA256, [scheme, id].join(":").as_bytes());
        let bits = hash.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes);
        Maker(NonZeroU64::new(bits).unwrap_or(NonZeroU64::MIN))
    }

    /// The caller's certificate, or else its first password, or else its address; and then the others.
    fn all_of(caller: &Caller) -> impl Iterator<Item = Maker> {
        let address = std::iter::once_with(|| Maker::of("ip", &caller.address().to_string()));
        caller.proofs().map(|(scheme, id)| Maker::of(scheme, id)).chain(address)
    }
}

pub(super) enum Deed<'a> {
    Delete,
    SetData(&'a [u8]),
    SetAcl,
}

/// Returns the maker to note in the new node.
pub(super) fn check_creation(caller: &Caller, path: &Path, kind: NodeKind) -> Result<Option<Maker>, NodeError> {
    match caller.is_confined() {
        true if steers_calls(path) || poses_as_provider(path) => Err(NodeError::OperatorsOnly),
        true if kind == NodeKind::Ephemeral && is_structure(path) => Err(NodeError::OperatorsOnly),
        true => Ok(Maker::all_of(caller).next()),
        false => Ok(None),
    }
}

pub(super) fn check_backdating(caller: &Caller) -> Result<(), NodeError> {
    if caller.is_confined() { Err(NodeError::OperatorsOnly) } else { Ok(()) }
}

pub(super) fn check_change(caller: &Caller, path: &Path, tree: &Tree, deed: Deed) -> Result<(), NodeError> {
    let Some(node) = caller.is_confined().then(|| tree.get(path)).flatten() else { return Ok(()) };
    if steers_calls(path) {
        return Err(NodeError::OperatorsOnly);
    }
    let is_registration = is_registration(path, node);
    // Any program may call a node `mapping`, but only a registry has the service beside it, or the default root.
    let is_mapping = Root::of(path).is_some_and(|(root, rest)| {
        rest.strip_prefix("mapping/")
            .is_some_and(|service| root == Root::default() || tree.get(&root.service(service)).is_some())
    });
    let takes_providers_away = match deed {
        // A provider that moves here replaces its mirror, and nothing says by which identity it will come.
        Deed::Delete if is_registration && node.is_mirror() => false,
        _ if is_registration => true,
        // Dubbo never makes these again, and they belong to everybody.
        Deed::SetAcl | Deed::Delete if is_structure(path) => return Err(NodeError::OperatorsOnly),
        // A revision is named for its contents, so every instance that has it writes the same.
        Deed::SetData(new) if is_revision(path, node) => node.data().is_some_and(|old| old[..] != *new),
        _ if is_revision(path, node) => true,
        // Whoever can hide a directory can empty it for its readers.
        Deed::SetAcl => is_mapping || dubbo::parse_directory(path).is_some() || lists_instances(path, node),
        Deed::Delete => is_mapping,
        Deed::SetData(new) => is_mapping && drops_an_application(node, new),
    };
    let is_own = || Maker::all_of(caller).any(|maker| Some(maker) == node.maker);
    if takes_providers_away && (is_mapping || !is_own()) { Err(NodeError::OperatorsOnly) } else { Ok(()) }
}

/// Besides the rules that the SDK knows, Dubbo reads scripts, mesh and migration rules and properties from there.
fn steers_calls(path: &Path) -> bool {
    match path.splitn(6, '/').skip(2).collect::<Vec<_>>()[..] {
        _ if path.strip_prefix(BRIDGES).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) => true,
        ["config", "dubbo" | "DUBBO_SERVICEDISCOVERY_MIGRATION", _] | ["config", _, "dubbo.properties"] => true,
        // Other programs have directories of these names too.
        [_, "configurators" | "routers", name] => is_url(name) && rules::is_rule(path),
        _ => rules::is_rule(path),
    }
}

/// Dubbo tells a rule by its scheme or category, wherever it stands, and drops a whole list for one malformed URL.
fn poses_as_provider(path: &Path) -> bool {
    let is_rule = |url: ServiceUrl| {
        matches!(url.protocol(), "override" | "absent" | "route" | "empty")
            || url.param("category").is_some_and(|name| !matches!(name, "" | "providers"))
    };
    matches!(path.parent().and_then(dubbo::parse_directory), Some((_, Category::Providers)))
        && ServiceUrl::from_node_name(path.name()).map_or_else(|_| is_url(path.name()), is_rule)
}

fn is_url(name: &str) -> bool {
    name.contains("%3A%2F%2F") || dubbo::decode_service(name).contains("://")
}

/// Under another root only the rules' directory can be told from what other programs keep.
fn is_structure(path: &Path) -> bool {
    matches!(
        path.splitn(5, '/').skip(1).collect::<Vec<_>>()[..],
        ["dubbo" | "services"]
            | ["dubbo", _]
            | [_, "config", "dubbo"]
            | ["dubbo", _, "providers" | "consumers" | "configurators" | "routers"]
    )
}

fn is_revision(path: &Path, node: &Node) -> bool {
    matches!(path.splitn(6, '/').skip(2).collect::<Vec<_>>()[..], ["metadata", _, _])
        && node.data().is_some_and(|data| Export::of_revision(data).is_ok())
}

pub(super) fn is_registration(path: &Path, node: &Node) -> bool {
    path.parent().and_then(dubbo::parse_directory).is_some() || is_instance(path, node)
}

fn is_instance(path: &Path, node: &Node) -> bool {
    (node.owner().is_some() || node.is_mirror()) && InstanceNode::at(path).is_some()
}

fn lists_instances(path: &Path, node: &Node) -> bool {
    Root::of_instances(path).is_some_and(|(root, _)| root == Root::default())
        || node.children().paths().take(64).any(|child| InstanceNode::at(child).is_some())
}

fn drops_an_application(mapping: &Node, new: &[u8]) -> bool {
    let kept: HashSet<_> = dubbo::mapped_applications(new).collect();
    mapping.data().is_some_and(|old| dubbo::mapped_applications(old).any(|name| !kept.contains(name)))
}
