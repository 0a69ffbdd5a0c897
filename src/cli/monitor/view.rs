//! What the monitor knows and where the user is looking.

use std::collections::VecDeque;
use std::sync::Arc;

use crossterm::event::KeyCode;
use rollcall_sdk::{Category, Entry, ServiceUrl, Update};

use super::cursor::{Cursor, Motion};
use crate::cli::catalog::Catalog;
use crate::cli::events::{Event, timestamp};

/// More than any screen shows.
const RECENT_EVENTS: usize = 100;

pub struct View {
    pub catalog: Catalog,
    /// The one service that was asked for, if any.
    pub only: Option<String>,
    /// The newest is first. Each has its time of day.
    pub recent: VecDeque<(Arc<str>, Event)>,
    /// The side of the selected service that the keys move in; none for the list of services.
    pub focus: Option<Category>,
    /// How many rows the focused list showed when it was last drawn.
    pub page: usize,
    pub cursors: Cursors,
    /// Whether some member lets anyone in.
    pub insecure: bool,
}

#[derive(Default)]
pub struct Cursors {
    pub service: Cursor<Arc<str>>,
    provider: Cursor<ServiceUrl>,
    consumer: Cursor<ServiceUrl>,
}

impl Cursors {
    pub fn side(&mut self, category: Category) -> &mut Cursor<ServiceUrl> {
        match category {
            Category::Providers => &mut self.provider,
            Category::Consumers => &mut self.consumer,
        }
    }
}

impl View {
    pub fn new(catalog: Catalog, only: Option<&str>) -> View {
        let focus = only.map(|_| Category::Providers);
        let only = only.map(String::from);
        View { catalog, only, recent: VecDeque::new(), focus, page: 1, cursors: Cursors::default(), insecure: false }
    }

    pub fn apply(&mut self, update: Update<Entry>) {
        let was_stale = self.catalog.stale;
        self.catalog.apply(&update);
        let time_of_day: Arc<str> = timestamp().split(['T', '.']).nth(1).unwrap_or_default().into();
        for event in Event::all_in(update, was_stale) {
            self.recent.truncate(RECENT_EVENTS - 1);
            self.recent.push_front((time_of_day.clone(), event));
        }
    }

    pub fn press(&mut self, key: KeyCode) {
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.go(Motion::Up(1)),
            KeyCode::Down | KeyCode::Char('j') => self.go(Motion::Down(1)),
            KeyCode::PageUp => self.go(Motion::Up(self.page)),
            KeyCode::PageDown | KeyCode::Char(' ') => self.go(Motion::Down(self.page)),
            KeyCode::Home | KeyCode::Char('g') => self.go(Motion::First),
            KeyCode::End | KeyCode::Char('G') => self.go(Motion::Last),
            KeyCode::Tab => self.focus = next_list(self.focus),
            KeyCode::BackTab => self.focus = next_list(next_list(self.focus)),
            _ => {}
        }
    }

    fn go(&mut self, motion: Motion) {
        let services = &self.catalog.services;
        match (self.focus, self.cursors.service.selected(services)) {
            (Some(category), Some((_, service))) => self.cursors.side(category).go(service.side(category), motion),
            _ => {
                self.cursors.service.go(services, motion);
                (self.cursors.provider, self.cursors.consumer) = Default::default();
            }
        }
    }
}

fn next_list(focus: Option<Category>) -> Option<Category> {
    match focus {
        None => Some(Category::Providers),
        Some(Category::Providers) => Some(Category::Consumers),
        Some(Category::Consumers) => None,
    }
}
