//! What a log remembers of an end that it has lost, or could not write.

use std::sync::Arc;

use super::{Fixture, Log, entries, track};
use crate::storage::memory_disk::{MemoryDisk, Random, damaged_copies};
use crate::storage::names::{LOG_MARK, SEGMENTS};

impl Fixture {
    fn vote(&self, vote: &'static str) {
        self.complete(track(|done| self.log.save_vote(vote.into(), done))).unwrap();
    }

    fn flush(&self) {
        self.complete(track(|done| self.log.flush(done))).unwrap();
    }

    fn segment(&self) -> Vec<u8> {
        self.disk.contents(&SEGMENTS.name(1))
    }

    fn with_segment(&self, contents: &[u8]) -> Arc<MemoryDisk> {
        self.disk.with_file(&SEGMENTS.name(1), contents.to_vec())
    }
}

fn reopen(disk: Arc<MemoryDisk>) -> Fixture {
    Fixture { log: Log::open(disk.clone()).unwrap(), disk }
}

#[test]
fn doubt_outlasts_a_crash_at_any_point_of_the_repair_until_it_is_ended() {
    let fixture = Fixture::new();
    [1, 2].into_iter().for_each(|index| fixture.append_durably([index]));
    for seed in 0..100 {
        let disk = fixture.with_segment(fixture.segment().split_last().unwrap().1);
        disk.fail_after(seed % 12);
        drop(Log::open(disk.clone()));
        let again = reopen(disk.crash(&mut Random(seed)));
        assert!(again.log.doubt().is_some(), "seed {seed}");
        again.disk.block_on(again.log.end_doubt()).unwrap();
        assert!(reopen(again.disk).log.doubt().is_none());
    }
}

#[test]
fn an_end_that_is_zeroed_or_cut_off_after_a_flush_is_noticed() {
    let fixture = Fixture::new();
    fixture.append_durably([1]);
    let short = fixture.segment();
    [2, 3].into_iter().for_each(|index| fixture.append_durably([index]));
    fixture.flush();
    let mut zeroed = fixture.segment();
    assert!(reopen(fixture.with_segment(&zeroed)).log.doubt().is_none());
    zeroed[short.len()..].fill(0);
    for contents in [short, zeroed] {
        let recovered = reopen(fixture.with_segment(&contents));
        assert!(recovered.log.dropped_tail() && recovered.log.doubt().is_some());
        assert_eq!(recovered.read_all(), entries([1]));
        recovered.flush();
        assert!(!reopen(recovered.disk).log.dropped_tail());
    }
}

#[test]
fn a_vote_is_not_lost_with_the_end() {
    let fixture = Fixture::new();
    fixture.vote("earlier");
    let start = fixture.segment().len();
    fixture.vote("later");
    for (position, copy) in damaged_copies(&fixture.segment()).filter(|(position, _)| *position >= start) {
        let recovered = reopen(reopen(fixture.with_segment(&copy)).disk.crash(&mut Random(position as u64)));
        assert_eq!(recovered.log.vote().unwrap(), "later");
        recovered.append_durably(0..9);
        assert_eq!(reopen(recovered.disk).log.vote().unwrap(), "later");
    }
}

#[test]
fn a_crash_while_a_start_renews_the_mark_does_not_spoil_it() {
    let fixture = Fixture::new();
    fixture.vote("vote");
    for seed in 0..50 {
        let restarted = reopen(fixture.with_segment(&fixture.segment()));
        restarted.disk.fail_after(seed % 4);
        drop(restarted.complete(track(|done| restarted.log.flush(done))));
        assert_eq!(restarted.disk.crash(&mut Random(seed)).contents(LOG_MARK), fixture.disk.contents(LOG_MARK));
    }
}

#[test]
fn a_damaged_mark_costs_nothing() {
    let fixture = Fixture::new();
    fixture.vote("vote");
    for (_, copy) in damaged_copies(&fixture.disk.contents(LOG_MARK)) {
        let log = reopen(fixture.disk.with_file(LOG_MARK, copy)).log;
        assert_eq!((log.vote().unwrap(), log.doubt()), ("vote".into(), None));
    }
}

#[test]
fn a_record_whose_write_or_sync_failed_is_taken_back_and_leaves_no_doubt() {
    for successes in 0..2 {
        let fixture = Fixture::new();
        fixture.append_durably([1]);
        fixture.disk.fail_after(successes);
        fixture.complete(fixture.append([2])).unwrap_err();
        let recovered = reopen(fixture.disk);
        assert_eq!((recovered.read_all(), recovered.log.doubt()), (entries([1]), None));
    }
}

#[test]
fn a_last_record_that_is_not_known_to_be_synced_is_written_again() {
    let fixture = Fixture::new();
    let writes_the_segment = || {
        // The first change is a sync of the directory.
        fixture.disk.fail_after(1);
        Log::open(fixture.disk.clone()).err().unwrap().to_string().starts_with("cannot write")
    };
    fixture.append_durably([1]);
    assert!(writes_the_segment());
    fixture.flush();
    assert!(!writes_the_segment());
}

#[test]
fn the_record_of_a_purge_can_be_lost_although_its_segments_are_gone() {
    let fixture = Fixture::three_segments();
    fixture.complete(track(|done| fixture.log.purge_through(2, "marker".into(), done))).unwrap();
    let segments = SEGMENTS.list(&*fixture.disk).unwrap();
    assert_eq!(segments[0], 3);
    let newest = SEGMENTS.name(*segments.last().unwrap());
    let torn = fixture.disk.contents(&newest).split_last().unwrap().1.to_vec();
    let recovered = reopen(fixture.disk.with_file(&newest, torn));
    assert_eq!((recovered.read_all(), recovered.log.dropped_tail()), (entries([3]), true));
}
