//! What Tab does.

use std::time::Duration;

use rollcall_sdk::Client;
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};
use tokio::runtime::Handle;

use super::words::{self, Ending};
use crate::cli::tree::names;
use crate::text::is_unprintable;

/// The line cannot be edited meanwhile.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Completion {
    pub verbs: Vec<String>,
    pub client: Client,
    pub runtime: Handle,
}

impl Completion {
    fn verbs(&self, typed: &str) -> Vec<Pair> {
        let matching = self.verbs.iter().filter(|verb| verb.to_lowercase().starts_with(&typed.to_lowercase()));
        matching.map(|verb| Pair { display: verb.clone(), replacement: format!("{verb} ") }).collect()
    }

    fn paths(&self, typed: &str, in_quotes: bool) -> Option<Vec<Pair>> {
        let (parent, start) = names::split(typed)?;
        let listing = async { tokio::time::timeout(PATIENCE, self.client.children(&parent)).await };
        let (children, _) = self.runtime.block_on(listing).ok()?.ok()?;
        let candidate = |name: &String| {
            let display = names::shown(name);
            // Only a URL is read back from the form that is shown.
            let form = names::url(name).filter(|url| url.starts_with(start));
            let path = parent.join(form.as_ref().or(name.starts_with(start).then_some(name))?);
            // The editor would write it to the terminal as it is.
            if path.contains(is_unprintable) {
                return None;
            }
            let needs_quotes = in_quotes || path.contains(char::is_whitespace);
            Some(Pair { display, replacement: if needs_quotes { words::quoted(&path) } else { path.to_string() } })
        };
        Some(children.iter().filter_map(candidate).collect())
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let mut before = words::scan(&line[..cursor]);
        let current = before.pop_if(|word| word.ending != Ending::Space);
        let (start, typed) = current.as_ref().map_or((cursor, ""), |word| (word.start, &word.text));
        let candidates = match before.as_slice() {
            [] => self.verbs(typed),
            [verb] if verb.text == "help" => self.verbs(typed),
            // Every verb has one path at most, and what follows it is data.
            earlier if earlier.iter().any(|word| word.text.starts_with('/')) => Vec::new(),
            _ => {
                let in_quotes = line[start..cursor].starts_with(['"', '\'']);
                self.paths(if typed.is_empty() { "/" } else { typed }, in_quotes).unwrap_or_default()
            }
        };
        Ok((start, candidates))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
