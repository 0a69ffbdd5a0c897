//! Call statistics. They stay out of the log: each member passes what its clients report on to the others.

mod figures;
mod intake;
mod shares;
mod step;
mod store;
mod track;

use parking_lot::Mutex;
use rollcall_sdk::dubbo::Root;

pub use figures::{FigureKey, Figures, Series, Span, Totals};
pub use intake::CallBatch;
pub(super) use intake::Row;

use super::Registry;
use intake::Intake;
use step::Clock;
use store::{Key, Store};

#[derive(Default)]
pub(super) struct Statistics {
    intake: Intake,
    store: Mutex<Store>,
}

/// Of each step, a key shows what consumers reported, unless providers reported over 5% more calls.
impl Registry {
    /// Over the last 15 s that are whole. None if nothing has been reported for an hour.
    pub fn figures(&self, root: &Root, service: &str, key: &FigureKey) -> Option<Figures> {
        Some(self.statistics.store.lock().track(&Key::new(root, service, key.clone()), Clock::now())?.figures())
    }

    /// None if nothing has been reported for an hour.
    pub fn series(&self, root: &Root, service: &str, key: &FigureKey, span: Span) -> Option<Series> {
        Some(self.statistics.store.lock().track(&Key::new(root, service, key.clone()), Clock::now())?.series(span))
    }

    /// The methods that have figures, of the service or of its provider at an address, sorted.
    pub fn methods(&self, root: &Root, service: &str, provider: Option<&str>) -> Vec<String> {
        self.statistics.store.lock().methods(root, service, provider, Clock::now())
    }

    /// Whether any figures of the last hour were dropped for lack of room.
    pub fn statistics_are_partial(&self) -> bool {
        self.statistics.store.lock().is_partial(Clock::now())
    }

    /// Sorted by root and service.
    pub fn totals(&self) -> Vec<(Root, String, Totals)> {
        self.statistics.store.lock().totals(Clock::now())
    }
}

#[cfg(test)]
mod tests;
