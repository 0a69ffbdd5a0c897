//! The raw tree. A name that holds a secret is shown masked, and addressed by an alias.

use rollcall_sdk::dubbo::{self, ServiceUrl};
use rollcall_sdk::model::{NodeError, Path, Permissions};
use rollcall_sdk::wire::EntryId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Look, Page};
use crate::state;

const MAX_SHOWN_BYTES: usize = 64 << 10;
/// No node's name can hold this character.
const ALIAS_MARK: char = '\u{e000}';

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NodeQuery {
    /// The default is `/`.
    path: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    /// The node and its ancestors, from the top, without the root.
    trail: Vec<Link>,
    /// Its first 64 KiB with secrets masked; null if it is not text.
    text: Option<String>,
    data_bytes: u32,
    created_ms: i64,
    changed_ms: i64,
    version: i32,
    /// The session that owns it, if it is ephemeral.
    session: Option<String>,
    /// Each entry as `scheme:id:permissions`, without password hashes.
    acl: Vec<String>,
    /// Those on the page.
    children: Vec<Link>,
    children_total: usize,
}

#[derive(Serialize, ToSchema)]
struct Link {
    /// For people: decoded if it is a URL, and with secrets masked.
    name: String,
    /// What to ask for.
    path: String,
    children: usize,
    ephemeral: bool,
}

pub(super) fn shown_name(name: &str) -> String {
    let url = name.contains("%3A%2F%2F").then(|| ServiceUrl::from_node_name(name).ok()).flatten();
    match url {
        Some(url) => url.masked(),
        None if name.contains(['%', '=', '@']) => dubbo::mask_secrets(name),
        None => name.into(),
    }
}

/// It depends on no secret, so none can be guessed from it.
fn alias(shown: &str, node: &state::Node) -> String {
    format!("{ALIAS_MARK}{:x}", EntryId::of(&format!("{shown}{}", node.stat().czxid)).0)
}

impl Look {
    pub fn node(&self, query: &NodeQuery, page: &Page) -> Result<Node, NodeError> {
        let tree = self.catalog.state.tree();
        let (mut path, mut trail) = (Path::from("/"), Vec::<Link>::new());
        for segment in query.path.iter().flat_map(|path| path.split('/')).filter(|segment| !segment.is_empty()) {
            let is_meant =
                |child: &&Path| tree.get(child).is_some_and(|node| alias(&shown_name(child.name()), node) == segment);
            let aliased = segment.starts_with(ALIAS_MARK).then(|| self.children(&path).find(is_meant)).flatten();
            path = aliased.cloned().unwrap_or_else(|| path.join(segment));
            trail.push(self.link(trail.last(), &path).ok_or(NodeError::NoNode)?);
        }
        let node = tree.get(&path).ok_or(NodeError::NoNode)?;
        self.caller.require(Permissions::READ, node.acl())?;
        let (children, children_total) =
            page.select(node.children().paths(), |child| shown_name(child.name()).to_lowercase());
        let text = str::from_utf8(node.data().map_or(&[], |data| data)).ok().map(dubbo::mask_secrets);
        let acl = node.acl().shown_to(&self.caller).into_iter().map(|entry| {
            let id = if entry.scheme == "digest" { entry.id.split(':').next().unwrap_or_default() } else { &entry.id };
            let bits = [
                (Permissions::CREATE, 'c'),
                (Permissions::DELETE, 'd'),
                (Permissions::READ, 'r'),
                (Permissions::WRITE, 'w'),
                (Permissions::ADMIN, 'a'),
            ];
            let letters: String = bits
                .into_iter()
                .filter(|(bit, _)| entry.permissions.intersects(*bit))
                .map(|(_, letter)| letter)
                .collect();
            format!("{}:{id}:{letters}", entry.scheme)
        });
        let stat = node.stat();
        Ok(Node {
            text: text.map(|text| text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].into()),
            data_bytes: stat.data_length,
            created_ms: stat.ctime,
            changed_ms: stat.mtime,
            version: stat.version,
            session: stat.ephemeral_owner.map(|session| session.to_string()),
            acl: acl.collect(),
            children: children.into_iter().filter_map(|child| self.link(trail.last(), child)).collect(),
            children_total,
            trail,
        })
    }

    fn link(&self, parent: Option<&Link>, path: &Path) -> Option<Link> {
        let (node, name) = (self.catalog.state.tree().get(path)?, shown_name(path.name()));
        let segment = if name.contains("***") { alias(&name, node) } else { path.name().into() };
        let path = format!("{}/{segment}", parent.map_or("", |parent| &parent.path));
        Some(Link { name, path, children: node.children().len(), ephemeral: node.owner().is_some() })
    }
}
