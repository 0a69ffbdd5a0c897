use super::{Fixture, Log, TINY, entries};
use crate::mutation::survives;
use crate::storage::names::{LOG_HEAD, SEGMENTS};

#[test]
fn a_damaged_log_is_refused_or_loses_only_its_end() {
    let disk = Fixture::three_segments().disk;
    for (name, least) in [(LOG_HEAD.to_owned(), 3), (SEGMENTS.name(2), 3), (SEGMENTS.name(3), 2)] {
        survives(&[disk.contents(&name)], |bytes| {
            let disk = disk.with_file(&name, bytes.to_vec());
            let Ok(log) = Log::open_with(disk.clone(), TINY) else { return false };
            let found = Fixture { disk, log }.read_all();
            assert!(found.len() >= least && entries(1..=3).starts_with(&found), "{found:?}");
            true
        });
    }
}
