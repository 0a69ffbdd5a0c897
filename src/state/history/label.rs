//! What a record is about, in one short string with no secrets: `/ROOT/OWNER/SHELF/NAME`.

use rollcall_sdk::dubbo::rules::{self, Subject};
use rollcall_sdk::dubbo::{self, Category, InstanceNode, Root, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::Target;
use serde::Serialize;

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

/// None for a node that is no registration and no rule. It may use the memory of `spare`.
pub fn of_node(path: &Path, is_ephemeral: bool, spare: &mut String) -> Option<String> {
    let (parent, name) = path.split_last()?;
    if dubbo::parse_directory(parent).is_some() {
        let mut text = std::mem::take(spare);
        text.clear();
        text.extend([parent, "/"]);
        glance::abridge(name, &mut text);
        return bounded(text, parent.len());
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
            Subject::Service(service) => join(&root, &service, Shelf::Rules, &name),
            Subject::Application(application) => join(&root, &application, Shelf::ApplicationRules, &name),
        };
    }
    let instance = is_ephemeral.then(|| InstanceNode::at(path)).flatten().filter(|instance| !instance.is_twin)?;
    join(&instance.root, instance.application, Shelf::Instances, &instance.address)
}

pub fn of_target(target: &Target) -> Option<String> {
    join(&target.root, &target.service, Shelf::Orders, &target.address)
}

pub fn of_token(name: &str) -> String {
    format!("tokens/{name}")
}

fn join(root: &Root, owner: &str, shelf: Shelf, name: &str) -> Option<String> {
    let mut text = root.service(owner);
    text.extend(["/", shelf.as_str()]);
    let key_length = text.len();
    text.extend(["/", &name.replace('/', " ")]);
    bounded(text, key_length)
}

fn bounded(mut text: String, key_length: usize) -> Option<String> {
    text.truncate(text.floor_char_boundary(key_length + MAX_NAME_BYTES));
    (key_length <= MAX_SHELF_BYTES).then_some(text)
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Label<'a>(pub(super) &'a str);

impl<'a> Label<'a> {
    /// All but the name.
    pub fn shelf_key(self) -> &'a str {
        self.split().0
    }

    pub fn name(self) -> &'a str {
        self.split().1
    }

    fn split(self) -> (&'a str, &'a str) {
        self.0.rsplit_once('/').unwrap_or(("", self.0))
    }

    /// The root, the owner and the shelf; none for the cluster.
    pub fn place(self) -> Option<(Root, String, Shelf)> {
        let (root, rest) = Root::of(self.shelf_key())?;
        let (owner, shelf) = rest.split_once('/')?;
        Some((root, dubbo::decode_service(owner), SHELVES.into_iter().find(|known| known.as_str() == shelf)?))
    }
}
