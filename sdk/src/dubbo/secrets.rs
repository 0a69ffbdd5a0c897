//! What counts as a secret in a URL, and how it is kept off screens.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

pub(super) const MASK: &str = "***";
/// A parameter is masked if its key holds one of these, whatever the case and punctuation.
const SECRET_WORDS: [&str; 9] =
    ["password", "passwd", "pwd", "token", "secret", "credential", "accesskey", "apikey", "privatekey"];

/// The password before a host, in a URL that may be form-encoded.
const CREDENTIALS: &str = r#"(?i)(://[^\s/:"]*:)[^\s/"]*(@)|(%3A%2F%2F[\w.*+-]*%3A)(?:[\w.*+-]|%[^2]|%2[^F])*(%40)"#;
/// A key and what separates it from its value, in a query, JSON, YAML or properties.
const KEY: &str = r#"(?i)([\w.-]+)(?:%3D|\\*["']?[ \t]*[=:][ \t]*\\*["']?)"#;

pub(super) fn is_secret(key: &str) -> bool {
    let mut rest = key.bytes().filter(|byte| !b".-_".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    // Every key of every registration is asked about, so this allocates nothing.
    while let Some(first) = rest.next() {
        let starts_here =
            |word: &&str| word.as_bytes()[0] == first && word.bytes().skip(1).eq(rest.clone().take(word.len() - 1));
        if SECRET_WORDS.iter().any(starts_here) {
            return true;
        }
    }
    false
}

/// Masks the passwords in any URLs within the text, and the values of keys such as `token`.
pub fn mask_secrets(text: &str) -> String {
    static PATTERNS: LazyLock<Option<[Regex; 2]>> =
        LazyLock::new(|| Some([Regex::new(CREDENTIALS).ok()?, Regex::new(KEY).ok()?]));
    let Some([credentials, key]) = &*PATTERNS else { return MASK.into() };
    let text = credentials.replace_all(text, |found: &Captures| {
        found.iter().skip(1).flatten().map(|part| part.as_str()).collect::<Vec<_>>().join(MASK)
    });
    let (mut masked, mut rest) = (String::with_capacity(text.len()), &*text);
    while let Some((pair, name)) = key.captures(rest).and_then(|found| found.get(0).zip(found.get(1))) {
        let (before, value) = rest.split_at(pair.end());
        masked.push_str(before);
        rest = value;
        if is_secret(name.as_str()) {
            masked.push_str(MASK);
            let is_in_query = before[..pair.start()].ends_with(['?', '&', ';']);
            rest = &value[value_length(pair.as_str(), is_in_query, value)..];
        }
    }
    masked + rest
}

fn value_length(pair: &str, is_in_query: bool, rest: &str) -> usize {
    let mut ends = rest.char_indices().filter(|(at, character)| match pair.chars().last() {
        Some(quote @ ('"' | '\'')) if pair.ends_with("\\\"") => rest[*at..].starts_with("\\\"") || *character == quote,
        Some(quote @ ('"' | '\'')) => *character == quote && !rest[..*at].ends_with('\\'),
        Some('D' | 'd') => rest[*at..].starts_with("%26") || character.is_whitespace() || *character == '"',
        _ => matches!(character, '\r' | '\n') || (is_in_query && matches!(character, '&' | '"')),
    });
    ends.next().map_or(rest.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_in_the_forms_that_nodes_hold() {
        for (text, expected) in [
            ("see zk://ann:p@ss@h:1/a?token=x y&k=v", "see zk://ann:***@h:1/a?token=***&k=v"),
            (
                "tri%3A%2F%2Fann%3Ap%21w%40h%3A1%2Fs%3Ftoken%3Dx%26k%3Dv",
                "tri%3A%2F%2Fann%3A***%40h%3A1%2Fs%3Ftoken%3D***%26k%3Dv",
            ),
            (
                r#"{"access-key":"a \"b","in":"{\"Token\":\"c\"}"}"#,
                r#"{"access-key":"***","in":"{\"Token\":\"***\"}"}"#,
            ),
            ("db.password = a&b c\r\nsecret: 'é'\nweight: 5", "db.password = ***\r\nsecret: '***'\nweight: 5"),
            ("tri://h:1/a@b?k=v", "tri://h:1/a@b?k=v"),
        ] {
            assert_eq!(mask_secrets(text), expected);
        }
    }
}
