//! What the log promises while it runs.

use std::io::ErrorKind;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;

use super::{Fixture, Log, entries, track};
use crate::storage::names::SEGMENTS;
use crate::storage::{OsDisk, holds_history};

/// Dropping the runtime waits for the background jobs, and so for the directory's lock.
fn with_real_log(path: &Path, test: impl AsyncFnOnce(Log)) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { test(Log::open(Arc::new(OsDisk::open(path).unwrap())).unwrap()).await });
}

fn poll_once<T>(future: std::pin::Pin<&mut impl Future<Output = T>>) -> Poll<T> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn a_real_log_spans_segments_and_survives_reopening() {
    let directory = tempfile::tempdir().unwrap();
    // More parts than one vectored write takes, then enough to fill a segment and overflow the cache.
    let size = |index: usize| if index < 1200 { [100, 5000, 5000][index % 3] } else { 2 << 20 };
    let all: Vec<Bytes> = (0..1212).map(|index| vec![index as u8; size(index)].into()).collect();
    let first_segment = directory.path().join(SEGMENTS.name(1));
    with_real_log(directory.path(), async |log| {
        log.save_vote("vote".into(), Box::new(drop));
        for range in [0..1200, 1200..1208, 1208..1212] {
            let batch = range.map(|index| (index as u64, all[index].clone())).collect();
            track(|done| log.append(batch, done)).recv().unwrap().unwrap();
        }
        assert!(log.read(0..u64::MAX, usize::MAX).await.unwrap() == all);
    });
    assert!(first_segment.exists());
    with_real_log(directory.path(), async |log| {
        assert!(log.read(0..u64::MAX, usize::MAX).await.unwrap() == all);
        log.truncate_from(1211, Box::new(drop));
        log.save_committed("committed".into());
        track(|done| log.purge_through(1208, "marker".into(), done)).recv().unwrap().unwrap();
    });
    with_real_log(directory.path(), async |log| {
        assert!(log.read(0..u64::MAX, usize::MAX).await.unwrap() == all[1209..1211]);
        assert_eq!([log.vote(), log.purged(), log.committed()].map(Option::unwrap), ["vote", "marker", "committed"]);
        assert!(!log.dropped_tail());
    });
    assert!(!first_segment.exists());
}

#[test]
fn queued_writes_are_readable_at_once_and_share_one_write_and_one_sync() {
    let fixture = Fixture::new();
    assert!(!holds_history(&*fixture.disk).unwrap());
    fixture.append_durably([0]);
    assert!(holds_history(&*fixture.disk).unwrap());
    let before = fixture.disk.changes();
    let outcomes = [fixture.append([1, 2]), fixture.append([3])];
    let read = poll_once(pin!(fixture.log.read(0..9, usize::MAX)));
    assert_eq!(read.map(Result::unwrap), Poll::Ready(entries(0..4)));
    assert!(outcomes.iter().all(|outcome| outcome.try_recv().is_err()));
    assert!(outcomes.into_iter().all(|outcome| fixture.complete(outcome).is_ok()));
    assert_eq!(fixture.disk.changes(), before + 2);
}

#[test]
fn a_write_during_a_flush_is_taken_up_by_the_same_writer() {
    let fixture = Fixture::new();
    let log = fixture.log.clone();
    let second = track(|done| fixture.log.save_vote("1".into(), Box::new(move |_| log.save_vote("2".into(), done))));
    assert!(fixture.disk.run_job());
    assert!(second.try_recv().unwrap().is_ok());
    assert!(!fixture.disk.run_job());
}

#[test]
fn the_committed_mark_waits_for_a_flush_and_an_idle_flush_is_free() {
    let fixture = Fixture::new();
    fixture.log.save_committed("mark".into());
    assert_eq!(fixture.log.committed().unwrap(), "mark");
    assert!(!fixture.disk.run_job());
    fixture.complete(track(|done| fixture.log.flush(done))).unwrap();
    let before = fixture.disk.changes();
    track(|done| fixture.log.flush(done)).try_recv().unwrap().unwrap();
    assert_eq!(fixture.disk.changes(), before);
    assert_eq!(Log::open(fixture.disk).unwrap().committed().unwrap(), "mark");
}

#[test]
fn entries_out_of_sequence_are_refused_without_harm() {
    let fixture = Fixture::new();
    let refused = |indexes: &[u64]| {
        fixture.complete(fixture.append(indexes.to_vec())).is_err_and(|error| error.kind() == ErrorKind::InvalidInput)
    };
    fixture.log.purge_through(4, "marker".into(), Box::new(drop));
    assert!(refused(&[4]) && refused(&[5, 7]) && refused(&[u64::MAX]) && refused(&[u64::MAX - 1, u64::MAX]));
    fixture.append_durably([8]);
    assert!(refused(&[8]) && refused(&[10]));
    assert_eq!(fixture.read_all(), entries([8]));
}

#[test]
fn a_failed_write_or_sync_is_final() {
    for successes in 0..2 {
        let fixture = Fixture::new();
        fixture.append_durably([1]);
        fixture.disk.fail_after(successes);
        let pending = [fixture.append([2]), fixture.append([3])];
        fixture.disk.run_jobs();
        let before = fixture.disk.changes();
        for outcome in pending.into_iter().chain([fixture.append([4]), track(|done| fixture.log.flush(done))]) {
            let error = fixture.complete(outcome).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::StorageFull);
            assert!(error.to_string().contains(&SEGMENTS.name(1)), "{error}");
        }
        assert_eq!(fixture.disk.changes(), before);
        assert!(fixture.disk.block_on(fixture.log.read(4..5, usize::MAX)).is_err(), "a refused entry is no gap");
    }
}

#[test]
fn segments_are_removed_by_a_separate_job_after_the_purge_is_durable() {
    let fixture = Fixture::three_segments();
    let purge = track(|done| fixture.log.purge_through(2, "marker".into(), done));
    fixture.disk.run_job();
    purge.try_recv().unwrap().unwrap();
    assert_eq!(SEGMENTS.list(&*fixture.disk).unwrap(), [1, 2, 3, 4, 5]);
    fixture.disk.run_job();
    assert_eq!(SEGMENTS.list(&*fixture.disk).unwrap(), [3, 4, 5]);
}

#[test]
fn a_read_under_way_is_unaffected_by_truncation_and_purging() {
    let fixture = Fixture::three_segments();
    fixture.log.save_vote("starts the writer ahead of the read".into(), Box::new(drop));
    let mut read = pin!(fixture.log.read(1..4, usize::MAX));
    assert!(poll_once(read.as_mut()).is_pending());
    fixture.log.truncate_from(3, Box::new(drop));
    fixture.log.purge_through(2, "marker".into(), Box::new(drop));
    fixture.disk.run_jobs();
    assert_eq!(poll_once(read).map(Result::unwrap), Poll::Ready(entries(1..4)));
    assert!(fixture.read_all().is_empty());
}
