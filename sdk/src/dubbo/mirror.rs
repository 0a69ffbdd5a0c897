//! Mirrors: persistent nodes that stand for a registration in another registry, while a fleet moves between the two.
//!
//! A mirror's data is a JSON object whose first field is `rollcall.mirror`. Dubbo never reads the data of a URL's
//! node, and Curator ignores the fields of an instance that it does not know.

use std::fmt;

use serde::{Deserialize, Serialize};

const OPENING: &[u8] = br#"{"rollcall.mirror":""#;

/// A stretch of one registry's life in which it was neither wiped nor restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Era(pub u64);

impl fmt::Display for Era {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// The era in which the original was last seen; none if this is not a mirror's data.
pub fn era_of(data: &[u8]) -> Option<Era> {
    let digits = str::from_utf8(data.strip_prefix(OPENING)?.get(..16)?).ok()?;
    u64::from_str_radix(digits, 16).ok().map(Era)
}

/// Whether a persistent node with this data is a mirror.
pub fn is_mirror(data: &[u8]) -> bool {
    era_of(data).is_some()
}

/// The data for a mirror. It keeps the original's fields if that is a JSON object, as an instance is.
pub fn mark(original: &[u8], era: Era) -> Vec<u8> {
    let fields = original.trim_ascii_start().strip_prefix(b"{").map_or(&b"}"[..], <[u8]>::trim_ascii_start);
    let separator: &[u8] = if fields.starts_with(b"}") { b"\"" } else { b"\"," };
    [OPENING, era.to_string().as_bytes(), separator, fields].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_mirror_is_its_original_with_one_more_field() {
        let bare = json!({"rollcall.mirror": "00000000000000ff"});
        let full = json!({"rollcall.mirror": "00000000000000ff", "port": 1});
        for (original, expected) in [("10.0.0.7", &bare), ("", &bare), ("{ }", &bare), (" {\n\"port\":1}", &full)] {
            let marked = mark(original.as_bytes(), Era(255));
            assert_eq!(&serde_json::from_slice::<Value>(&marked).unwrap(), expected);
            assert_eq!((era_of(&marked), is_mirror(original.as_bytes())), (Some(Era(255)), false));
        }
    }
}
