//! Makes text fit for a terminal.

mod table;

use std::ffi::OsStr;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub use table::Table;

pub use crate::text::count;
use crate::text::is_unprintable;

/// Stands in a table for a value that is absent.
pub const ABSENT: &str = "-";

/// Replaces with U+FFFD whatever could command a terminal, break a line, or reorder the text around it.
pub fn printable(text: &str) -> String {
    text.replace(is_unprintable, "\u{fffd}")
}

/// Adds spaces up to `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Cuts or pads to exactly `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    if text.width() <= width {
        return pad(text, width);
    }
    let Some(room) = width.checked_sub(1) else { return String::new() };
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= room
    };
    let mut kept: String = text.chars().take_while(fits).collect();
    // An emoji sequence can be wider than its characters.
    while kept.width() > room {
        kept.pop();
    }
    pad(&(kept + "…"), width)
}

/// Quotes a word if it could not be pasted into a shell as it is.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let text = word.as_ref().to_string_lossy();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/.-_@:".contains(c));
    if is_plain { text.into_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_is_printable() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\x7f\u{202e}库存"), "a�[2J�����库存");
    }

    #[test]
    fn width_is_counted_in_columns() {
        for (text, width, expected) in [
            ("abc", 4, "abc "),
            ("abc", 2, "a…"),
            ("abc", 0, ""),
            ("库存库", 4, "库… "),
            ("❤\u{fe0f}❤\u{fe0f}", 2, "❤…"),
        ] {
            assert_eq!(fit(text, width), expected);
        }
    }
}
