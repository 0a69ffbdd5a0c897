//! Node names that are encoded URLs, shown decoded and read back.
//!
//! No path holds `://`, which has an empty segment, so a decoded URL is never taken for anything else.

use rollcall_sdk::{Path, ServiceUrl};

use crate::cli::text::printable;

/// The URL that a name encodes, with its secrets masked.
pub fn url(name: &str) -> Option<String> {
    let url = ServiceUrl::from_node_name(name).ok()?;
    let is_scheme = url.protocol().chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
    is_scheme.then(|| printable(&url.masked()))
}

pub fn shown(name: &str) -> String {
    url(name).unwrap_or_else(|| printable(name))
}

pub fn shown_path(path: &str) -> String {
    path.rsplit_once('/').map_or_else(|| printable(path), |(parent, name)| printable(parent) + "/" + &shown(name))
}

/// The parent and the last segment of a path as it was typed. The segment may be a decoded URL.
pub fn split(typed: &str) -> Option<(Path, &str)> {
    let before_url = typed.split_once("://").map_or(typed, |(before, _)| before);
    let slash = before_url.rfind('/')?;
    Some((typed[..slash.max(1)].into(), &typed[slash + 1..]))
}

/// The name that Dubbo gives this URL's node; none if the text is no URL.
pub fn encoded(text: &str) -> Option<String> {
    // Escaped, these two survive the decoding of a name.
    let name = text.contains("://").then(|| text.replace('%', "%25").replace('+', "%2B"))?;
    Some(ServiceUrl::from_node_name(&name).ok()?.node_name())
}

/// Whether the text is or ends in a URL, decoded or not, of which something would be masked.
pub fn has_secret(typed: &str) -> bool {
    let last = split(typed).map_or(typed, |(_, last)| last);
    let masks = |text: &str| text.matches("***").count();
    url(encoded(last).as_deref().unwrap_or(last)).is_some_and(|shown| masks(&shown) > masks(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_goes_from_a_path_and_back() {
        let text = "tri://h:1/a/b?x=1+2%20&y=http://z";
        let typed = format!("/dubbo/providers/{text}");
        assert_eq!(split(&typed), Some(("/dubbo/providers".into(), text)));
        assert_eq!(shown_path(&format!("/dubbo/providers/{}", encoded(text).unwrap())), typed);
        assert_eq!(split("/a"), Some(("/".into(), "a")));
        assert_eq!((shown("a+b%2Fc").as_str(), encoded("a+b")), ("a+b%2Fc", None));
    }
}
