//! The data of `create` and `set`.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use super::error::{MAX_DATA_BYTES, Result, TreeError};
use super::verbs::Data;

/// Reads on another thread, so that a slow pipe does not cost the session.
pub async fn load(source: &Data) -> Result<Vec<u8>> {
    let data = match source.file.clone() {
        None => source.data.as_deref().unwrap_or_default().as_bytes().to_vec(),
        Some(file) => {
            let is_piped = source.is_piped();
            let name = if is_piped { "standard input".into() } else { file.display().to_string() };
            let read = move || if is_piped { read_bounded(io::stdin()) } else { read_bounded(File::open(file)?) };
            let result = tokio::task::spawn_blocking(read).await.unwrap_or_else(|failure| Err(failure.into()));
            result.map_err(|error| TreeError::Unreadable { name, error })?
        }
    };
    if data.len() > MAX_DATA_BYTES { Err(TreeError::TooMuchData) } else { Ok(data) }
}

fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut data = Vec::new();
    source.take(MAX_DATA_BYTES as u64 + 1).read_to_end(&mut data)?;
    Ok(data)
}
