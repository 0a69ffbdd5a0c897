//! What a record is about, in one short string with no secrets: `/ROOT/OWNER/SHELF/NAME`.

use std::sync::Arc;

use rollcall_sdk::dubbo::rules::{self, Subject};
use rollcall_sdk::dubbo::{self, Category, InstanceNode, Root, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::Target;
use serde::{Deserialize, Serialize};

/// Longer than the directory of any service that the SDK accepts.
const MAX_SHELF_BYTES: usize = 4200;
const MAX_NAME_BYTES: usize = 512;

/// What kind of thing a name is, and so whether its owner is a service or an application.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    /// The name is an abridged URL.
    Side(Category),
    /// The name is an address.
    Orders,
    /// The name is a node's.
    Rules,
    ApplicationRules,
    /// The name is an address, and the owner an application.
    Instances,
}

const SHELVES: [Shelf; 6] = [
    Shelf::Side(Category::Providers),
    Shelf::Side(Category::Consumers),
    Shelf::Orders,
    Shelf::Rules,
    Shelf::ApplicationRules,
    Shelf::Instances,
];

impl Shelf {
    fn as_str(self) -> &'static str {
        match self {
            Shelf::Side(category) => category.as_str(),
            Shelf::Orders => "orders",
            Shelf::Rules => "rules",
            Shelf::ApplicationRules => "application-rules",
            Shelf::Instances => "instances",
        }
    }
}

/// The default is the cluster itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Label(Arc<str>);

impl Label {
    /// None for a node that is no registration and no rule.
    pub fn of_node(path: &Path, is_ephemeral: bool) -> Option<Label> {
        let (parent, name) = path.split_last()?;
        if dubbo::parse_directory(parent).is_some() {
            let mut text = String::with_capacity(parent.len() + 128);
            text.extend([parent, "/"]);
            glance::abridge(name, &mut text);
            return Label::bounded(&text, parent.len());
        }
        if let Some(subject) = rules::subject_of(path) {
            let (root, _) = Root::of(path)?;
            // A rule that is a URL goes by its scheme and address.
            let name = if parent == root.rules() {
                name.into()
            } else {
                format!("{} {}", name.split('%').next()?, glance::address(name).unwrap_or_default())
            };
            return match subject {
                Subject::Service(service) => Label::new(&root, &service, Shelf::Rules, &name),
                Subject::Application(application) => Label::new(&root, &application, Shelf::ApplicationRules, &name),
            };
        }
        let instance = is_ephemeral.then(|| InstanceNode::at(path)).flatten().filter(|instance| !instance.is_twin)?;
        Label::new(&instance.root, instance.application, Shelf::Instances, &instance.address)
    }

    pub fn of_target(target: &Target) -> Option<Label> {
        Label::new(&target.root, &target.service, Shelf::Orders, &target.address)
    }

    pub fn of_token(name: &str) -> Label {
        Label(format!("tokens/{name}").into())
    }

    fn new(root: &Root, owner: &str, shelf: Shelf, name: &str) -> Option<Label> {
        let key = format!("{}/{}", root.service(owner), shelf.as_str());
        Label::bounded(&format!("{key}/{}", name.replace('/', " ")), key.len())
    }

    fn bounded(text: &str, key_length: usize) -> Option<Label> {
        let kept = &text[..text.floor_char_boundary(key_length + MAX_NAME_BYTES)];
        (key_length <= MAX_SHELF_BYTES).then(|| Label(kept.into()))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// All but the name.
    pub fn shelf_key(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(key, _)| key)
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The root, the owner and the shelf; none for the cluster.
    pub fn place(&self) -> Option<(Root, String, Shelf)> {
        let (root, rest) = Root::of(self.shelf_key())?;
        let (owner, shelf) = rest.split_once('/')?;
        Some((root, dubbo::decode_service(owner), SHELVES.into_iter().find(|known| known.as_str() == shelf)?))
    }
}
