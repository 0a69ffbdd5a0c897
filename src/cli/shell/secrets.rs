//! What must be neither remembered nor repeated.

use super::words;
use crate::cli::tree::names;

pub fn may_hold_a_secret(line: &str) -> bool {
    let words = words::scan(line.trim_start_matches(['#', ' ']));
    // Either word is enough, so that a slip in the other one gives nothing away.
    let is_telltale = |word: &str| word.eq_ignore_ascii_case("addauth") || word.eq_ignore_ascii_case("digest");
    line.contains("--digest")
        || words.iter().take(3).any(|word| is_telltale(&word.text))
        || words.iter().any(|word| is_secret(&word.text))
}

/// The parser's messages repeat the word that they refuse, and a script's end up in logs.
pub fn masked(message: String, words: &[String]) -> String {
    let values = words.iter().map(|word| word.strip_prefix("--acl=").unwrap_or(word));
    values.filter(|value| is_secret(value)).fold(message, |message, secret| message.replace(secret, "***"))
}

fn is_secret(word: &str) -> bool {
    is_acl_with_password(word) || names::has_secret(word)
}

/// zkCli's users write `auth:USER:PASSWORD:cdrwa`, and often put the password in place of a digest's hash.
fn is_acl_with_password(word: &str) -> bool {
    word.split([',', '=']).any(|entry| {
        matches!(entry.trim().split(':').collect::<Vec<_>>()[..], ["auth", _, _, _, ..] | ["digest", _, _, ..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acls_and_urls_without_secrets_are_kept() {
        for line in ["setAcl /a auth::cdrwa,world:anyone:r", "get /a/tri://h:1/S?token=***&b=1", "set /a http://h/"] {
            assert!(!may_hold_a_secret(line), "{line}");
        }
        assert!(may_hold_a_secret("set /a redis://ann:hunter2@h:1"));
    }
}
