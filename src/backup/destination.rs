//! Where a backup is written.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use super::{BackupFault, BackupFile};

/// Standard output, or a file that gets its name only when it is whole. Dropping it removes what was written.
pub struct Destination {
    path: PathBuf,
    output: Arc<File>,
    /// None for standard output.
    draft: Option<TempPath>,
    overwrite: bool,
}

impl Destination {
    /// `-` is standard output.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self, BackupFault> {
        if path.as_os_str() == "-" {
            if io::stdout().is_terminal() {
                return Err(BackupFault::Terminal);
            }
            let path = Path::new("standard output");
            let output = io::stdout().as_fd().try_clone_to_owned().map_err(BackupFault::io("open", path))?;
            return Ok(Destination { path: path.into(), output: Arc::new(output.into()), draft: None, overwrite });
        }
        match path.symlink_metadata() {
            Ok(existing) if !existing.is_file() => return Err(BackupFault::NotAFile(path.into())),
            Ok(_) if !overwrite => return Err(BackupFault::Exists(path.into())),
            _ => {}
        }
        // Only its owner can read it.
        let draft = tempfile::Builder::new().prefix(".rollcall-backup-").tempfile_in(directory_of(path));
        // The draft's random name in the error would only confuse.
        let (output, draft) = draft.map_err(|cause| BackupFault::io("create", path)(cause.kind().into()))?.into_parts();
        Ok(Destination { path: path.into(), output: Arc::new(output), draft: Some(draft), overwrite })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes on another thread, so that a slow disk or reader holds up neither a connection nor signals.
    pub async fn write(&self, job: impl FnOnce(&File) -> io::Result<()> + Send + 'static) -> Result<(), BackupFault> {
        let output = self.output.clone();
        let written = tokio::task::spawn_blocking(move || job(&output)).await;
        written.unwrap_or_else(|failure| Err(failure.into())).map_err(BackupFault::io("write", &self.path))
    }

    /// Syncs the file, reads it back, and names it. It blocks.
    pub fn finish(self) -> Result<(), BackupFault> {
        let Destination { path, output, draft: Some(draft), overwrite } = self else { return Ok(()) };
        output.sync_all().map_err(BackupFault::io("sync", &path))?;
        BackupFile::open(&draft)?;
        let named = if overwrite { draft.persist(&path) } else { draft.persist_noclobber(&path) };
        named.map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => BackupFault::Exists(path.clone()),
            _ => BackupFault::io("create", &path)(failure.error),
        })?;
        let directory = directory_of(&path);
        File::open(directory).and_then(|opened| opened.sync_all()).map_err(BackupFault::io("sync", directory))
    }
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
