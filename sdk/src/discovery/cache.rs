//! A subscription's last list on disk.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::dubbo::ServiceUrl;
use crate::wire::{self, EntryId, List, Position};
use crate::{Config, Error, Result};

const FORMAT_VERSION: u32 = 1;
/// The least time between two writes of one file.
const PACE: Duration = Duration::from_millis(500);

/// A file is the format's version and this, followed by their XXH3 hash.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedList {
    pub position: Position,
    pub lists: Vec<(List, Vec<(EntryId, String)>)>,
}

pub(super) struct CacheFile(PathBuf);

impl CacheFile {
    /// The file's name depends on the servers and on all that decides a match, so that lists never mix.
    pub fn of(config: &Config, consumer: &ServiceUrl) -> Result<Option<CacheFile>> {
        let Some(directory) = &config.cache_dir else { return Ok(None) };
        std::fs::create_dir_all(directory).map_err(|error| {
            Error::Config(format!("cannot use the cache directory {}: {error}", directory.display()))
        })?;
        let filter =
            ["application", "group", "version", "protocol", "classifier", "enabled"].map(|key| consumer.param(key));
        let key = xxh3_64(&wire::frame(&(config.servers()?, &config.root, consumer.service(), filter)));
        Ok(Some(CacheFile(directory.join(format!("{key:016x}.providers")))))
    }

    /// None if there is no usable file.
    pub async fn load(&self) -> Option<SavedList> {
        match self.off_thread(read).await {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(path = %self.0.display(), %error, "ignoring a cached provider list");
                None
            }
            loaded => loaded.ok(),
        }
    }

    /// Writes the file, and then waits until it may be written again.
    pub async fn store(&self, list: impl FnOnce() -> SavedList + Send + 'static) {
        if let Err(error) = self.off_thread(move |path| write(path, &list())).await {
            tracing::warn!(path = %self.0.display(), %error, "cannot cache a provider list");
        }
        tokio::time::sleep(PACE).await;
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let path = self.0.clone();
        tokio::task::spawn_blocking(move || job(&path)).await?
    }
}

fn read(path: &Path) -> io::Result<SavedList> {
    let bytes = std::fs::read(path)?;
    let whole = bytes.split_last_chunk().filter(|(body, hash)| xxh3_64(body).to_be_bytes() == **hash);
    let (version, list): (u32, _) = wire::decode(whole.ok_or_else(|| io::Error::other("it is damaged"))?.0)?;
    if version == FORMAT_VERSION { Ok(list) } else { Err(io::Error::other(format!("it has format version {version}"))) }
}

fn write(path: &Path, list: &SavedList) -> io::Result<()> {
    let mut bytes = Vec::new();
    wire::encode(&mut bytes, &(FORMAT_VERSION, list));
    bytes.extend(xxh3_64(&bytes).to_be_bytes());
    // A temporary file is private to its owner, as befits URLs that may hold passwords.
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(&bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
