//! Where registrations live in the tree: `/dubbo/<service>/<category>/<url>`.

use serde::{Deserialize, Serialize};

use super::encoding::{decode, encode};
use super::{ServiceUrl, UrlError};

/// The parent of every service's node.
pub const ROOT: &str = "/dubbo";

pub(super) const MAX_SERVICE_BYTES: usize = 1024;

/// Children of the root in which Dubbo keeps other things than services.
const RESERVED: [&str; 3] = ["config", "mapping", "metadata"];
/// Names that are no path segment, and the one with which Dubbo subscribes to every service.
const UNUSABLE: [&str; 3] = [".", "..", "*"];

/// Which side of a service a directory lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    /// Those that offer the service.
    Providers,
    /// Those that call it.
    Consumers,
}

impl Category {
    /// The directory's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Providers => "providers",
            Self::Consumers => "consumers",
        }
    }
}

/// The path of the node whose children are a service's providers or consumers.
///
/// ```
/// use rollcall_sdk::dubbo::{Category, directory};
///
/// assert_eq!(directory("a.B$C", Category::Providers), "/dubbo/a.B%24C/providers");
/// ```
pub fn directory(service: &str, category: Category) -> String {
    [ROOT, &encode(service), category.as_str()].join("/")
}

/// The path of the node that registers `url`.
pub fn node_path(url: &ServiceUrl, category: Category) -> String {
    [directory(url.service(), category), url.node_name()].join("/")
}

/// The inverse of [`directory`], with the service still encoded; see [`decode_service`]. Any other path gives `None`.
pub fn parse_directory(path: &str) -> Option<(&str, Category)> {
    let (service, name) = path.strip_prefix(ROOT)?.strip_prefix('/')?.split_once('/')?;
    let category = [Category::Providers, Category::Consumers].into_iter().find(|category| category.as_str() == name)?;
    (!service.is_empty() && !RESERVED.contains(&service)).then_some((service, category))
}

/// The name of the service whose path segment this is. A segment with a broken escape is returned as it is.
pub fn decode_service(segment: &str) -> String {
    decode(segment).unwrap_or_else(|_| segment.to_owned())
}

/// Refuses the names that cannot have a directory: empty, too long, `.`, `..`, `*`, `config`, `mapping` and `metadata`.
pub fn check_service(service: &str) -> Result<(), UrlError> {
    match RESERVED.into_iter().chain(UNUSABLE).find(|&name| name == service) {
        Some(name) => Err(UrlError::ReservedService(name)),
        None if service.is_empty() => Err(UrlError::NoService),
        None if service.len() > MAX_SERVICE_BYTES => Err(UrlError::LongService),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_parses_back() {
        let path = directory("shop/a.B$C", Category::Consumers);
        let (segment, category) = parse_directory(&path).unwrap();
        assert_eq!((segment, category), ("shop%2Fa.B%24C", Category::Consumers));
        assert_eq!(decode_service(segment), "shop/a.B$C");
        assert_eq!(decode_service("100%"), "100%");
    }

    #[test]
    fn other_paths_are_not_directories() {
        for path in [
            "/dubbo",
            "/dubbo/a.B",
            "/dubbo//providers",
            "/dubbo2/a.B/providers",
            "/dubbo/a.B/routers",
            "/dubbo/a.B/providers/x",
            "/dubbo/mapping/providers",
        ] {
            assert_eq!(parse_directory(path), None, "{path}");
        }
    }

    #[test]
    fn a_node_is_filed_under_its_interface() {
        let url = "tri://h/p?interface=a.B".parse().unwrap();
        assert_eq!(node_path(&url, Category::Providers), "/dubbo/a.B/providers/tri%3A%2F%2Fh%2Fp%3Finterface%3Da.B");
    }

    #[test]
    fn names_without_a_directory_are_refused() {
        for name in ["", ".", "..", "*", "config", "mapping", "metadata"] {
            assert!(check_service(name).is_err(), "{name}");
        }
        assert_eq!(check_service("config.Service"), Ok(()));
    }
}
