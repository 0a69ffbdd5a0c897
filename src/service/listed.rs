//! The lists of providers on which a connection has ever set a child watch. Such a watch is absent from the moment
//! that it fires until the client reads the list again, which Dubbo may put off for seconds.

use ahash::AHashMap;
use rollcall_sdk::model::{Path, Zxid};

/// Enough for over 100,000 services.
const MAX_LISTED_BYTES: usize = 16 << 20;
const ENTRY_OVERHEAD: usize = 48;

#[derive(Default)]
pub(super) struct Listed {
    read_at: AHashMap<Path, Zxid>,
    bytes: usize,
}

impl Listed {
    /// When the client last read the list.
    pub fn read_at(&self, directory: &Path) -> Option<Zxid> {
        self.read_at.get(directory).copied()
    }

    /// When it is full it starts afresh, since only lists that come and go can fill it.
    pub fn note(&mut self, directory: &Path, read_at: Zxid) {
        if self.bytes > MAX_LISTED_BYTES {
            *self = Listed::default();
        }
        if self.read_at.insert(directory.clone(), read_at).is_none() {
            self.bytes += directory.len() + ENTRY_OVERHEAD;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_lists_push_out_old_ones() {
        let (mut listed, list) = (Listed::default(), |number: usize| Path::from(format!("{number:065000}")));
        (0..300).for_each(|number| listed.note(&list(number % 2), Zxid(1)));
        assert_eq!(listed.read_at.len(), 2);
        (0..300).for_each(|number| listed.note(&list(number), Zxid(2)));
        assert_eq!([0, 299].map(|number| listed.read_at(&list(number))), [None, Some(Zxid(2))]);
    }
}
