//! What recovery cuts off, and what it refuses.

use std::sync::Arc;

use super::{Fixture, Limits, Log, TINY, entries, track};
use crate::storage::log::ledger::Operation;
use crate::storage::log::record::{Encoder, Position};
use crate::storage::memory_disk::{MemoryDisk, damaged_copies};
use crate::storage::names::{LOG_HEAD, SEGMENTS};
use crate::storage::{Disk, StorageError};

fn assert_refused(disk: Arc<MemoryDisk>, name: &str) {
    let files = || disk.list().unwrap().iter().map(|name| disk.contents(name)).collect::<Vec<_>>();
    let before = files();
    let refusal = Log::open(disk.clone()).err().expect("the log must not open").to_string();
    assert!(refusal.contains(name), "{refusal}");
    assert!(refusal.contains("never edit it") || refusal.contains("storage format"), "{refusal}");
    assert_eq!(files(), before);
}

#[test]
fn in_the_newest_segment_only_the_last_record_is_ever_cut_off() {
    let (fixture, name) = (Fixture::new(), SEGMENTS.name(1));
    let ends = [0, 1, 2].map(|index| {
        fixture.append_durably([index]);
        fixture.disk.contents(&name).len()
    });
    let header_end = ends[0] - (ends[1] - ends[0]);
    for (position, copy) in damaged_copies(&fixture.disk.contents(&name)) {
        let flipped = copy.len() == ends[2];
        let disk = fixture.disk.with_file(&name, copy);
        if position < if flipped { ends[1] } else { header_end } {
            assert_refused(disk, &name);
            continue;
        }
        let whole = ends.iter().filter(|&&end| end <= position).count() as u64;
        let recovered = Fixture::open(disk.clone(), TINY);
        assert_eq!(recovered.log.dropped_tail(), flipped || (position != header_end && !ends.contains(&position)));
        recovered.append_durably([whole]);
        let reopened = Fixture::open(disk, TINY);
        assert!(!reopened.log.dropped_tail());
        assert_eq!(reopened.read_all(), entries(0..=whole));
    }
}

#[test]
fn zeros_after_the_records_are_no_damage_and_hide_none() {
    let (limits, name) = (Limits { segment_bytes: 1 << 20, runway_bytes: 1000, ..TINY }, SEGMENTS.name(1));
    let fixture = Fixture::open(MemoryDisk::new(), limits);
    let sizes = [0, 1, 2].map(|index| {
        fixture.append_durably([index]);
        fixture.disk.contents(&name).len()
    });
    assert_eq!(sizes, [sizes[0]; 3], "later records overwrite the runway");
    let (original, first_end) = (fixture.disk.contents(&name), sizes[0] - 1000);
    let last_byte = original.iter().rposition(|byte| *byte != 0).unwrap();
    let flipped = |position: usize| {
        let mut copy = original.clone();
        copy[position] ^= 0x55;
        fixture.disk.with_file(&name, copy)
    };
    assert_refused(flipped(first_end - 1), &name);
    for (disk, dropped, whole) in [(fixture.disk.clone(), false, 3), (flipped(last_byte), true, 2)] {
        let recovered = Fixture::open(disk.clone(), limits);
        assert_eq!(recovered.log.dropped_tail(), dropped);
        recovered.append_durably([whole]);
        assert_eq!(Fixture::open(disk, limits).read_all(), entries(0..=whole));
    }
}

#[test]
fn all_damage_to_other_files_is_refused() {
    let disk = Fixture::three_segments().disk;
    for name in [SEGMENTS.name(1), SEGMENTS.name(2), LOG_HEAD.to_owned()] {
        for (_, copy) in damaged_copies(&disk.contents(&name)) {
            assert_refused(disk.with_file(&name, copy), &name);
        }
    }
}

#[test]
fn any_missing_file_is_refused() {
    for name in [SEGMENTS.name(1), SEGMENTS.name(2), SEGMENTS.name(3), LOG_HEAD.to_owned()] {
        let disk = Fixture::three_segments().disk;
        disk.remove(&name).unwrap();
        assert_refused(disk, &name);
    }
    for name in [SEGMENTS.name(1), LOG_HEAD.to_owned()] {
        let single = Fixture::new();
        single.append_durably([1]);
        single.disk.remove(&name).unwrap();
        assert_refused(single.disk, &name);
    }
}

#[test]
fn a_stale_head_or_a_misplaced_segment_is_refused() {
    let fixture = Fixture::three_segments();
    let (disk, stale_head) = (&fixture.disk, fixture.disk.contents(LOG_HEAD));
    fixture.append_durably([4]);
    assert_refused(disk.with_file(LOG_HEAD, stale_head), LOG_HEAD);
    assert_refused(disk.with_file(&SEGMENTS.name(2), disk.contents(&SEGMENTS.name(3))), &SEGMENTS.name(2));
}

#[test]
fn another_version_is_refused() {
    let (disk, name) = (Fixture::three_segments().disk, SEGMENTS.name(3));
    let mut copy = disk.contents(&name);
    copy[8] = 2;
    assert!(matches!(Log::open(disk.with_file(&name, copy)), Err(StorageError::UnsupportedVersion { found: 2, .. })));
}

#[test]
fn entry_bytes_cannot_pose_as_records() {
    let (fixture, name) = (Fixture::new(), SEGMENTS.name(1));
    fixture.append_durably([1]);
    let earlier = fixture.disk.contents(&name);
    // A record that is right in all but the salt, then the segment's real records in the wrong place.
    let position = Position { segment: 1, salt: 0, offset: earlier.len() as u64 + 24 + 13 };
    let mut forged = Encoder::default().encode(position, &[Operation::TruncateFrom(0)], &mut Vec::new())[0].to_vec();
    forged.extend_from_slice(&earlier);
    fixture.complete(track(|done| fixture.log.append(vec![(2, forged.into())], done))).unwrap();
    let mut torn = fixture.disk.contents(&name);
    torn[earlier.len()..][..24].fill(0);
    let recovered = Fixture::open(fixture.disk.with_file(&name, torn), TINY);
    assert!(recovered.log.dropped_tail());
    assert_eq!(recovered.read_all(), entries([1]));
}

#[test]
fn damage_after_opening_is_caught_on_reading() {
    let (fixture, name) = (Fixture::three_segments(), SEGMENTS.name(2));
    let file = fixture.disk.open(&name).unwrap();
    file.write_at(file.size().unwrap() - 1, &mut [std::io::IoSlice::new(b"?")]).unwrap();
    let refusal = fixture.disk.block_on(fixture.log.read(1..4, usize::MAX)).unwrap_err().to_string();
    assert!(refusal.contains(&name) && refusal.contains("checksum"), "{refusal}");
}
