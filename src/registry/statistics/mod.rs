//! Call statistics.

mod figures;

pub use figures::{FigureKey, Figures, Series, Span, Totals};
use rollcall_sdk::dubbo::Root;

use super::Registry;

impl Registry {
    pub fn figures(&self, _root: &Root, _service: &str, _key: &FigureKey) -> Option<Figures> {
        None
    }

    pub fn series(&self, _root: &Root, _service: &str, _key: &FigureKey, _span: Span) -> Option<Series> {
        None
    }

    pub fn methods(&self, _root: &Root, _service: &str, _provider: Option<&str>) -> Vec<String> {
        Vec::new()
    }

    pub fn statistics_are_partial(&self) -> bool {
        false
    }

    pub fn totals(&self) -> Vec<(Root, String, Totals)> {
        Vec::new()
    }
}
