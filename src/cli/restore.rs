//! `rollcall restore`

use std::path::PathBuf;

use super::Result;
use super::backup::{describe, warn_if_stale};
use super::output::print;
use super::text::{printable, shell_word};
use crate::backup::{self, BackupFile};

/// Prepare an empty data directory to found a new cluster from a backup
#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup, or - for standard input
    file: PathBuf,
    /// The data directory of a member of the new cluster. It must be empty or absent
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

pub async fn run(RestoreArgs { file, data_dir }: RestoreArgs) -> Result<()> {
    let summary = backup::restore(&BackupFile::open(&file)?, &data_dir)?;
    warn_if_stale(&summary);
    let (restored, directory) = (describe(&summary), printable(&shell_word(&data_dir)));
    print(format!(
        "Restored {restored} into {directory}\n\
         Restore the same backup for every other founding member, stop all of the old cluster, and start each with\n  \
         rollcall serve --data-dir {directory} ...\n"
    ))
    .await
}
