//! Names each list that a feed can carry. A side goes by its directory, and a derived list by a path beside those.

use rollcall_sdk::dubbo::{self, Root};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::List;

fn segment(list: List) -> &'static str {
    match list {
        List::Side(category) => category.as_str(),
        List::Instances => "#instances",
        List::Rules => "#rules",
        List::ApplicationRules => "#application-rules",
    }
}

pub(super) fn path(root: &Root, owner: &str, list: List) -> Path {
    [root.service(owner).as_str(), segment(list)].join("/").into()
}

/// None for a directory in which no consumer would look, such as one whose name is escaped in an unusual way.
pub(super) fn parse(text: &str) -> Option<(Root, String, List)> {
    let (root, rest) = Root::of(text)?;
    let (owner, name) = rest.split_once('/')?;
    let (owner, list) = (dubbo::decode_service(owner), List::ALL.into_iter().find(|list| segment(*list) == name)?);
    let is_usable = list == List::ApplicationRules || dubbo::check_service(&owner).is_ok();
    (is_usable && path(&root, &owner, list).as_str() == text).then_some((root, owner, list))
}

pub(super) fn is_under(root: &Root, path: &str) -> bool {
    path.strip_prefix(root.as_str()).is_some_and(|rest| rest.starts_with('/'))
}

pub(super) fn is_instances(path: &Path) -> bool {
    path.name() == segment(List::Instances)
}
