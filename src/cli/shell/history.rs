//! The lines that were typed, kept across runs. Rustyline lets only the file's owner read it.

use std::io;
use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};

use super::words;
use crate::cli::output;
use crate::cli::text::printable;
use crate::cli::tree::names;

/// Holds nothing once the file has proved unusable.
pub struct HistoryFile(Option<PathBuf>);

impl HistoryFile {
    pub fn load(history: &mut FileHistory) -> HistoryFile {
        let mut file = HistoryFile(std::env::home_dir().map(|home| home.join(".rollcall_history")));
        match file.0.as_ref().map(|path| history.load(path)) {
            Some(Err(ReadlineError::Io(error))) if error.kind() == io::ErrorKind::NotFound => {}
            Some(Err(error)) => file.give_up(&error),
            _ => {}
        }
        file
    }

    /// Saves at once, so that a shell that is killed loses nothing.
    pub fn remember(&mut self, history: &mut FileHistory, line: &str) {
        if line.trim().is_empty() || may_hold_a_secret(line) {
            return;
        }
        let saved = history.add(line).and_then(|_| self.0.as_ref().map_or(Ok(()), |path| history.append(path)));
        if let Err(error) = saved {
            self.give_up(&error);
        }
    }

    fn give_up(&mut self, error: &ReadlineError) {
        if let Some(path) = self.0.take() {
            output::note(format!("history is not kept in {}: {error}", path.display()));
        }
    }
}

pub fn listing(history: &FileHistory) -> String {
    history.iter().enumerate().map(|(number, line)| format!("{number} - {}\n", printable(line))).collect()
}

fn may_hold_a_secret(line: &str) -> bool {
    let words = words::scan(line.trim_start_matches(['#', ' ']));
    // Either word is enough, so that a slip in the other one gives nothing away.
    let is_telltale = |word: &str| word.eq_ignore_ascii_case("addauth") || word.eq_ignore_ascii_case("digest");
    line.contains("--digest")
        || words.iter().take(3).any(|word| is_telltale(&word.text))
        || words.iter().any(|word| is_acl_with_password(&word.text) || names::has_secret(&word.text))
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
