use super::Snapshots;
use crate::mutation::survives;
use crate::storage::memory_disk::MemoryDisk;
use crate::storage::names::SNAPSHOTS;

#[test]
fn a_damaged_snapshot_is_refused() {
    let (disk, name) = (MemoryDisk::new(), SNAPSHOTS.name(1));
    let snapshots = Snapshots::open(disk.clone()).unwrap();
    snapshots.publish(1, &snapshots.write(b"meta", |out| out.write_all(b"some contents")).unwrap()).unwrap();
    let original = disk.contents(&name);
    survives(&[&original], |bytes| {
        let opened = Snapshots::open(disk.with_file(&name, bytes.to_vec()));
        let is_sound = opened.and_then(|opened| opened.current().unwrap().verify()).is_ok();
        assert_eq!(is_sound, bytes == original);
        is_sound
    });
}
