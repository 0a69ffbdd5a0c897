//! Where Dubbo keeps things in the tree.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::encoding::{decode, encode};
use super::{ServiceUrl, UrlError};
use crate::model::Path;

const DEFAULT_ROOT: &str = "/dubbo";
/// Holds the applications of the default root. Any other root holds its own.
const DEFAULT_APPLICATIONS: &str = "/services";

pub(super) const MAX_SERVICE_BYTES: usize = 1024;

/// Children of a root in which Dubbo keeps other things than services.
pub(super) const RESERVED: [&str; 3] = ["config", "mapping", "metadata"];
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

/// The top-level node of one registry, which Dubbo calls the registry's `group`. The default is `/dubbo`.
///
/// ```
/// use rollcall_sdk::dubbo::{Category, Root};
///
/// assert_eq!(Root::default().directory("a.B$C", Category::Providers), "/dubbo/a.B%24C/providers");
/// assert_eq!("staging".parse::<Root>()?.mapping("a.B"), "/staging/mapping/a.B");
/// # Ok::<(), rollcall_sdk::dubbo::UrlError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Root(Arc<str>);

impl Root {
    /// Its path.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The node under which a service has its directories.
    pub fn service(&self, service: &str) -> String {
        [self.as_str(), &encode(service)].join("/")
    }

    /// The node whose children are a service's providers or consumers.
    pub fn directory(&self, service: &str, category: Category) -> String {
        [self.as_str(), &encode(service), category.as_str()].join("/")
    }

    /// The node that registers `url`.
    pub fn node_path(&self, url: &ServiceUrl, category: Category) -> String {
        [self.as_str(), &encode(url.service()), category.as_str(), &url.node_name()].join("/")
    }

    /// The node whose children are the YAML rules.
    pub fn rules(&self) -> String {
        format!("{self}/config/dubbo")
    }

    /// The node whose data names the applications that offer a service.
    pub fn mapping(&self, service: &str) -> String {
        format!("{self}/mapping/{service}")
    }

    /// The node whose data says what the instances of one revision offer.
    pub fn revision(&self, application: &str, revision: &str) -> String {
        format!("{self}/metadata/{application}/{revision}")
    }

    /// The node under which applications describe their versions and groups of a service.
    pub fn definitions(&self, service: &str) -> String {
        format!("{self}/metadata/{}", encode(service))
    }

    /// The node whose children are an application's instances.
    pub fn instances(&self, application: &str) -> String {
        let parent = if self.as_str() == DEFAULT_ROOT { DEFAULT_APPLICATIONS } else { self.as_str() };
        format!("{parent}/{application}")
    }

    /// The inverse of [`instances`](Self::instances): the root and the application.
    pub fn of_instances(directory: &str) -> Option<(Root, &str)> {
        let (parent, application) = split_root(directory)?;
        let root = if parent == DEFAULT_APPLICATIONS { DEFAULT_ROOT } else { parent };
        (!application.contains('/') && parent != DEFAULT_ROOT).then(|| (Root(root.into()), application))
    }

    /// The root that a node is under, if it were a registry's, and the rest of its path.
    pub fn of(path: &str) -> Option<(Root, &str)> {
        split_root(path).map(|(root, rest)| (Root(root.into()), rest))
    }
}

impl Default for Root {
    fn default() -> Self {
        Root(DEFAULT_ROOT.into())
    }
}

/// Takes a name, with or without slashes around it.
impl FromStr for Root {
    type Err = UrlError;

    fn from_str(typed: &str) -> Result<Self, UrlError> {
        // In one pass, so that a root reads back as itself. The log holds roots, and must always be readable.
        let name = typed.trim_matches(|character: char| character == '/' || character.is_whitespace());
        let path = Path::from(format!("/{name}"));
        let is_usable = (1..=MAX_SERVICE_BYTES).contains(&name.len()) && !name.contains('/') && path.is_valid();
        is_usable.then(|| Root(path.as_str().into())).ok_or(UrlError::BadRoot)
    }
}

impl TryFrom<String> for Root {
    type Error = UrlError;

    fn try_from(text: String) -> Result<Self, UrlError> {
        text.parse()
    }
}

impl fmt::Display for Root {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

pub(super) fn split_root(path: &str) -> Option<(&str, &str)> {
    let (name, rest) = path.strip_prefix('/')?.split_once('/')?;
    (!name.is_empty() && !rest.is_empty()).then(|| (&path[..=name.len()], rest))
}

/// The inverse of [`Root::directory`] under any root, with the service still encoded; see [`decode_service`].
pub fn parse_directory(path: &str) -> Option<(&str, Category)> {
    let (service, name) = split_root(path)?.1.split_once('/')?;
    let category = [Category::Providers, Category::Consumers].into_iter().find(|category| category.as_str() == name)?;
    (!service.is_empty() && !RESERVED.contains(&service)).then_some((service, category))
}

/// The path segment for a service's or an application's name.
pub fn encode_service(name: &str) -> String {
    encode(name)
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
        let root: Root = " /staging/ ".parse().unwrap();
        let path = root.directory("shop/a.B$C", Category::Consumers);
        let (segment, category) = parse_directory(&path).unwrap();
        assert_eq!((segment, category), ("shop%2Fa.B%24C", Category::Consumers));
        assert_eq!(Root::of(&path).unwrap().0, root);
        assert_eq!(decode_service(segment), "shop/a.B$C");
        assert_eq!(decode_service("100%"), "100%");
    }

    #[test]
    fn other_paths_are_not_directories() {
        for path in [
            "/dubbo",
            "/dubbo/a.B",
            "/dubbo//providers",
            "/a/b/a.B/providers",
            "/dubbo/a.B/routers",
            "/dubbo/a.B/providers/x",
            "/dubbo/mapping/providers",
        ] {
            assert_eq!(parse_directory(path), None, "{path}");
        }
    }

    #[test]
    fn only_the_default_root_keeps_its_applications_apart() {
        for (root, directory) in [("dubbo", "/services/stock"), ("staging", "/staging/stock")] {
            let root: Root = root.parse().unwrap();
            assert_eq!(root.instances("stock"), directory);
            assert_eq!(Root::of_instances(directory), Some((root, "stock")));
        }
        assert_eq!(["/dubbo/stock", "/services", "/services/a/b"].map(Root::of_instances), [None, None, None]);
    }

    #[test]
    fn a_root_is_one_segment() {
        for bad in ["", "/", "a/b", "..", "a\nb"] {
            assert_eq!(bad.parse::<Root>(), Err(UrlError::BadRoot), "{bad:?}");
        }
    }

    #[test]
    fn a_node_is_filed_under_its_interface() {
        let path = Root::default().node_path(&"tri://h/p?interface=a.B".parse().unwrap(), Category::Providers);
        assert_eq!(path, "/dubbo/a.B/providers/tri%3A%2F%2Fh%2Fp%3Finterface%3Da.B");
    }

    #[test]
    fn names_without_a_directory_are_refused() {
        for name in ["", ".", "..", "*", "config", "mapping", "metadata"] {
            assert!(check_service(name).is_err(), "{name}");
        }
        assert_eq!(check_service("config.Service"), Ok(()));
    }
}
