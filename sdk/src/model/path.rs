use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, de};

/// The address of a node, such as `/dubbo/com.acme.Stock`. Cloning is cheap.
///
/// Any text converts to a `Path`. The server judges it, because the order of its checks decides the error.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Path(Arc<str>);

impl Path {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last segment; empty for the root.
    pub fn name(&self) -> &str {
        self.split_last().map_or(self, |(_, name)| name)
    }

    /// The text before and after the last `/`.
    pub fn split_last(&self) -> Option<(&str, &str)> {
        split_last(self)
    }

    /// The parent's path; none for the root, or for text without a `/`.
    pub fn parent(&self) -> Option<&str> {
        Path::parent_of(self)
    }

    /// As [`parent`](Self::parent), for any text.
    pub fn parent_of(path: &str) -> Option<&str> {
        match split_last(path)? {
            ("", "") => None,
            ("", _) => Some("/"),
            (parent, _) => Some(parent),
        }
    }

    /// The parent, its parent, and so on up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(self.parent(), |path| Path::parent_of(path))
    }

    /// The path of this node's child `name`.
    pub fn join(&self, name: &str) -> Path {
        [self.trim_end_matches('/'), "/", name].concat().into()
    }

    /// The path that a sequential create of this path made, given its number.
    pub fn numbered(&self, sequence: i32) -> Path {
        format!("{self}{sequence:010}").into()
    }

    /// Whether a node can have this path, by ZooKeeper's rules.
    pub fn is_valid(&self) -> bool {
        let Some(segments) = self.strip_prefix('/') else { return false };
        // Without an early exit the scan is vectorised, and provider paths are long.
        let printable_ascii = self.bytes().fold(true, |all, byte| all & (0x20..0x7f).contains(&byte));
        (printable_ascii || self.chars().all(is_allowed))
            && (segments.is_empty() || segments.split('/').all(|segment| !matches!(segment, "" | "." | "..")))
    }
}

/// A provider's name is hundreds of bytes long, and every write looks for its start several times.
fn split_last(path: &str) -> Option<(&str, &str)> {
    memchr::memrchr(b'/', path.as_bytes()).map(|slash| (&path[..slash], &path[slash + 1..]))
}

fn is_allowed(character: char) -> bool {
    matches!(character, '\u{20}'..='\u{7e}' | '\u{a0}'..='\u{d7ff}' | '\u{f900}'..='\u{ffef}')
}

impl Deref for Path {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Path {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Path {
    fn from(text: &str) -> Self {
        Path(text.into())
    }
}

impl From<String> for Path {
    fn from(text: String) -> Self {
        Path(text.into())
    }
}

impl From<&String> for Path {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Path> for Path {
    fn from(path: &Path) -> Self {
        path.clone()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

// The derived form would go through a `String`: a second allocation and copy for every path.
impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Path;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path")
            }

            fn visit_str<E>(self, text: &str) -> Result<Path, E> {
                Ok(text.into())
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validity_follows_zookeeper() {
        for path in ["/", "/a", "/a/b.c", "/...", "/é/中", "/a b"] {
            assert!(Path::from(path).is_valid(), "{path:?}");
        }
        for path in ["", "a", "/a/", "//", "/a//b", "/.", "/a/../b", "/\0", "/\u{7f}", "/\u{9f}", "/\u{e000}", "/😀"]
        {
            assert!(!Path::from(path).is_valid(), "{path:?}");
        }
    }

    #[test]
    fn paths_come_apart_and_together() {
        let path = Path::from("/a/b/c");
        assert_eq!(path.name(), "c");
        assert_eq!(path.ancestors().collect::<Vec<_>>(), ["/a/b", "/a", "/"]);
        assert_eq!(Path::from("/").parent(), None);
        assert_eq!(Path::from("/").join("a").as_str(), "/a");
        assert_eq!(Path::from("/lock-").numbered(12).as_str(), "/lock-0000000012");
    }
}
