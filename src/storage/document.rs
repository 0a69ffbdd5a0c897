//! Small values that are replaced as a whole.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::file::{self, NamedFile};
use super::format::{self, FileKind};
use super::{Disk, StorageError};

pub fn read_document<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<Option<T>, StorageError> {
    let Some(file) = NamedFile::open_if_present(disk, name)? else { return Ok(None) };
    let (value, cursor) = format::read_value(&file, FileKind::DOCUMENT)?;
    cursor.expect_end(&file)?;
    // The writer may have been killed before its rename was durable.
    file::sync_directory(disk)?;
    Ok(Some(value))
}

/// Replaces the document atomically and durably. Writes of one name must not overlap.
pub fn write_document<T: Serialize>(disk: &dyn Disk, name: &str, value: &T) -> Result<(), StorageError> {
    let file = NamedFile::create(disk, &format!("{name}.tmp"))?;
    format::write_value(&file, FileKind::DOCUMENT, value)?;
    file.rename_durably(disk, name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::memory_disk::{MemoryDisk, Random, damaged_copies};
    use crate::storage::{OsDisk, holds_history};

    #[tokio::test]
    async fn the_last_value_written_is_read() {
        let directory = tempfile::tempdir().unwrap();
        let disk = OsDisk::open(directory.path()).unwrap();
        assert_eq!(read_document::<String>(&disk, "identity").unwrap(), None);
        std::fs::write(directory.path().join("identity.tmp"), [7; 100]).unwrap();
        for value in ["a long first value", "second"] {
            write_document(&disk, "identity", &value).unwrap();
            assert_eq!(read_document::<String>(&disk, "identity").unwrap().unwrap(), value);
        }
        assert!(!holds_history(&disk).unwrap());
    }

    #[test]
    fn a_crash_leaves_the_old_value_or_the_new() {
        for seed in 0..100 {
            let disk = MemoryDisk::new();
            write_document(&*disk, "value", &1).unwrap();
            disk.fail_after(seed % 8);
            let acknowledged = write_document(&*disk, "value", &2).is_ok();
            let value = read_document::<u8>(&*disk.crash(&mut Random(seed)), "value").unwrap();
            assert!(value == Some(2) || (value == Some(1) && !acknowledged));
        }
    }

    #[test]
    fn all_damage_is_refused() {
        let disk = MemoryDisk::new();
        write_document(&*disk, "identity", &"value").unwrap();
        for (_, copy) in damaged_copies(&disk.contents("identity")) {
            let refusal = read_document::<String>(&*disk.with_file("identity", copy), "identity").unwrap_err();
            assert!(refusal.to_string().contains("identity"), "{refusal}");
        }
    }

    #[test]
    fn another_version_is_refused() {
        let disk = MemoryDisk::new().with_file("identity", b"RCALLDOC\x02\0\0\0".to_vec());
        assert_eq!(
            read_document::<u8>(&*disk, "identity").unwrap_err().to_string(),
            "memory/identity has storage format 2, but this version of Rollcall reads only format 1"
        );
    }
}
