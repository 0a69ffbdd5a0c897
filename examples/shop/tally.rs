//! Counts orders, and the share that each provider took.

use std::collections::BTreeMap;
use std::fmt;

use crate::Result;

#[derive(Default)]
pub struct Tally {
    answered: usize,
    failures: Vec<String>,
    /// By service, and then by address.
    calls: BTreeMap<String, BTreeMap<String, usize>>,
}

impl Tally {
    pub fn record(&mut self, order: Result<String>) {
        match order {
            Ok(receipt) => {
                self.answered += 1;
                for (service, address) in receipt.lines().filter_map(|line| line.split_once(' ')) {
                    *self.calls.entry(service.into()).or_default().entry(address.into()).or_default() += 1;
                }
            }
            Err(error) => self.failures.push(error.to_string()),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} orders answered, {} failed. Calls to each provider:", self.answered, self.failures.len())?;
        for (service, providers) in &self.calls {
            let counts: Vec<_> = providers.values().map(ToString::to_string).collect();
            write!(f, "  {} {}", service.trim_start_matches("shop."), counts.join("/"))?;
        }
        self.failures.last().map_or(Ok(()), |failure| write!(f, "\n  The last failure: {failure:?}"))
    }
}
