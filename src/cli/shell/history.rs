//! The lines that were typed, kept across runs. Rustyline lets only the file's owner read it.

use std::io;
use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};

use super::secrets::may_hold_a_secret;
use crate::cli::output;
use crate::cli::text::printable;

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
