use std::io;
use std::sync::Arc;

use super::{SnapshotFile, Snapshots};
use crate::storage::memory_disk::{MemoryDisk, Random, damaged_copies};
use crate::storage::names::SNAPSHOTS;
use crate::storage::{Disk, OsDisk, StorageError, holds_history};

fn write(snapshots: &Snapshots, contents: &[u8]) -> Result<SnapshotFile, StorageError> {
    snapshots.write(b"meta", |out| contents.chunks(7).try_for_each(|chunk| out.write_all(chunk)))
}

fn contents(file: &SnapshotFile) -> Result<Vec<u8>, StorageError> {
    file.read_contents(|input| {
        let mut all = Vec::new();
        input.read_to_end(&mut all).map(|_| all)
    })
}

fn publish(snapshots: &Snapshots, index: u64, contents: &[u8]) -> Result<(), StorageError> {
    snapshots.publish(index, &write(snapshots, contents)?)
}

fn current_contents(disk: Arc<dyn Disk>) -> Result<Vec<u8>, StorageError> {
    contents(&Snapshots::open(disk)?.current().unwrap())
}

fn in_memory() -> (Arc<MemoryDisk>, Snapshots) {
    let disk = MemoryDisk::new();
    (disk.clone(), Snapshots::open(disk).unwrap())
}

fn receive(snapshots: &Snapshots, raw: &[u8]) -> Result<SnapshotFile, StorageError> {
    let mut incoming = snapshots.receive()?;
    incoming.write(raw)?;
    incoming.finish()
}

#[tokio::test]
async fn a_snapshot_is_written_sent_and_reopened() {
    let root = tempfile::tempdir().unwrap();
    let disks = ["from", "to"].map(|name| Arc::new(OsDisk::open(&root.path().join(name)).unwrap()));
    let [sender, receiver] = disks.clone().map(|disk| Snapshots::open(disk).unwrap());
    for (index, size) in [0, 1, 256 << 10, 5 << 20].into_iter().enumerate() {
        let expected = Random(size).bytes(size);
        let file = write(&sender, &expected).unwrap();
        let mut incoming = receiver.receive().unwrap();
        for offset in (0..file.size()).step_by(100_000) {
            incoming.write(&file.read_raw(offset, 100_000).unwrap()).unwrap();
        }
        assert!(file.read_raw(file.size(), 1).unwrap().is_empty());
        assert!(file.read_raw(u64::MAX, usize::MAX).unwrap().is_empty());
        receiver.publish(index as u64, &incoming.finish().unwrap()).unwrap();
        assert_eq!(receiver.current().unwrap().meta(), b"meta");
        assert!(current_contents(disks[1].clone()).unwrap() == expected);
    }
}

#[test]
fn only_a_higher_index_replaces_and_only_the_current_file_remains() {
    let (disk, snapshots) = in_memory();
    let first = write(&snapshots, b"first").unwrap();
    assert!(!holds_history(&*disk).unwrap());
    snapshots.publish(5, &first).unwrap();
    assert!(holds_history(&*disk).unwrap());
    for (index, body) in [(9, "newer"), (9, "equal"), (7, "lower")] {
        publish(&snapshots, index, body.as_bytes()).unwrap();
    }
    drop(snapshots.receive().unwrap());
    let refusal = snapshots.write(b"", |_| Err(io::Error::other("gave up"))).unwrap_err();
    assert!(refusal.to_string().ends_with("gave up"));
    disk.run_jobs();
    assert_eq!(disk.list().unwrap(), [SNAPSHOTS.name(9)]);
    assert_eq!(contents(&snapshots.current().unwrap()).unwrap(), b"newer");
    assert_eq!(contents(&first).unwrap(), b"first");
}

#[test]
fn a_crash_leaves_the_old_snapshot_or_the_new_and_nothing_else() {
    for seed in 0..300 {
        let (disk, snapshots) = in_memory();
        publish(&snapshots, 1, b"old").unwrap();
        disk.fail_after(seed % 12);
        let acknowledged = publish(&snapshots, 2, b"new").is_ok();
        let disk = disk.crash(&mut Random(seed));
        let found = current_contents(disk.clone()).unwrap();
        assert!(found == b"new" || (found == b"old" && !acknowledged), "seed {seed}");
        assert_eq!(disk.list().unwrap().len(), 1);
    }
}

#[test]
fn all_damage_is_refused_on_disk_and_in_transit() {
    let (disk, snapshots) = in_memory();
    publish(&snapshots, 1, b"some contents").unwrap();
    let name = SNAPSHOTS.name(1);
    let original = disk.contents(&name);
    let extended = [&original[..], &[0]].concat();
    for copy in damaged_copies(&original).map(|(_, copy)| copy).chain([extended]) {
        assert!(receive(&snapshots, &copy).is_err());
        let damaged = disk.with_file(&name, copy);
        let refusal = current_contents(damaged.clone()).unwrap_err().to_string();
        assert!(refusal.contains(&name), "{refusal}");
        assert!(Snapshots::open(damaged).and_then(|opened| opened.current().unwrap().verify()).is_err());
    }
}

#[test]
fn an_older_snapshot_is_kept_when_the_newer_is_damaged() {
    let (disk, snapshots) = in_memory();
    publish(&snapshots, 1, b"sound").unwrap();
    let mut shortened = disk.contents(&SNAPSHOTS.name(1));
    shortened.pop();
    let disk = disk.with_file(&SNAPSHOTS.name(2), shortened);
    assert!(Snapshots::open(disk.clone()).is_err());
    assert_eq!(disk.list().unwrap().len(), 2);
}

#[test]
fn a_swallowed_write_error_still_fails_the_snapshot() {
    let (disk, snapshots) = in_memory();
    let outcome = snapshots.write(b"", |out| {
        disk.fail_after(0);
        assert!(out.write_all(&vec![1; 1 << 20]).is_err());
        Ok(())
    });
    assert_eq!(io::Error::from(outcome.unwrap_err()).kind(), io::ErrorKind::StorageFull);
}
