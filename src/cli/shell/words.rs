//! Splits a line into words, as zkCli does: only a quote that starts a word is special. So `{"a":1}`, `it's` and
//! `#ff0000` need no quoting, where a POSIX shell's rules would silently change them.

use std::iter::Peekable;
use std::str::CharIndices;

pub struct Word {
    /// Where it starts in the line.
    pub start: usize,
    pub text: String,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// A space follows.
    Space,
    Line,
    UnclosedQuote,
    TextAfterQuote,
}

/// The words of a whole line. A comment has none.
pub fn split(line: &str) -> Result<Vec<String>, &'static str> {
    let line = if line.trim_start().starts_with('#') { "" } else { line };
    let check = |word: Word| match word.ending {
        Ending::Space | Ending::Line => Ok(word.text),
        Ending::UnclosedQuote => Err("a quote is not closed"),
        Ending::TextAfterQuote => {
            Err(r#"text follows a closing quote; write \" for a quote inside "...", or use '...'"#)
        }
    };
    scan(line).into_iter().map(check).collect()
}

/// The words of a line that may be unfinished.
pub fn scan(line: &str) -> Vec<Word> {
    let (mut characters, mut words) = (line.char_indices().peekable(), Vec::new());
    while let Some((start, first)) = characters.find(|(_, character)| !character.is_whitespace()) {
        let mut text = String::new();
        let is_closed = if matches!(first, '"' | '\'') {
            read_quoted(&mut characters, first, &mut text)
        } else {
            let rest = std::iter::from_fn(|| characters.next_if(|(_, next)| !next.is_whitespace()));
            text.extend(std::iter::once(first).chain(rest.map(|(_, character)| character)));
            true
        };
        let ending = match characters.peek() {
            _ if !is_closed => Ending::UnclosedQuote,
            None => Ending::Line,
            Some((_, next)) if next.is_whitespace() => Ending::Space,
            Some(_) => Ending::TextAfterQuote,
        };
        words.push(Word { start, text, ending });
    }
    words
}

/// Returns whether the quote was closed.
fn read_quoted(characters: &mut Peekable<CharIndices<'_>>, quote: char, text: &mut String) -> bool {
    while let Some((_, character)) = characters.next() {
        if character == quote {
            return true;
        }
        let escaped = characters.next_if(|(_, next)| quote == '"' && character == '\\' && matches!(next, '"' | '\\'));
        text.push(escaped.map_or(character, |(_, escaped)| escaped));
    }
    false
}

/// The text as one word, in quotes.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', r#"\""#))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quote_that_starts_a_word_is_special() {
        let line = r#" {"a":"b\n"} it's #x '' "a \"b\" \\ \n" '{"c": \"}'	库 "#;
        let expected = [r#"{"a":"b\n"}"#, "it's", "#x", "", r#"a "b" \ \n"#, r#"{"c": \"}"#, "库"];
        assert_eq!(split(line).unwrap(), expected);
        assert_eq!(split(&expected.map(quoted).join(" ")).unwrap(), expected);
        assert!(split("  # it's 'open").unwrap().is_empty());
        assert!(split("set /a 'open").is_err() && split(r#"set /a "{"a":1}""#).is_err());
    }
}
