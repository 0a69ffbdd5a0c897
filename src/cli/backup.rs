//! `rollcall backup`

use std::io::Write;
use std::path::{Path, PathBuf};

use rollcall_sdk::{Backup, BackupSource, BackupSummary, Config};

use super::output::{note, print};
use super::text::{count, printable};
use super::{Result, signals};
use crate::backup::{BackupFault, Destination, Directory};

/// Save a consistent copy of all but the sessions and their ephemeral nodes
#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to make, or - for standard output
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    overwrite: bool,
    /// If no member has a quorum, take what one of them has
    #[arg(long)]
    allow_stale: bool,
    /// Read a stopped member's data directory, in place of asking the cluster
    #[arg(long, value_name = "DIR", conflicts_with = "allow_stale")]
    data_dir: Option<PathBuf>,
}

pub async fn run(config: Config, arguments: BackupArgs) -> Result<()> {
    let stop = signals::stop_requested()?;
    let destination = Destination::create(&arguments.file, arguments.overwrite)?;
    let copy = async {
        match &arguments.data_dir {
            Some(directory) => from_directory(directory, &destination).await,
            None if arguments.allow_stale => download(Backup::take_even_if_stale(config).await?, &destination).await,
            None => download(Backup::take(config).await?, &destination).await,
        }
    };
    let summary = tokio::select! {
        summary = copy => summary?,
        () = stop => return Err(BackupFault::Interrupted.into()),
    };
    let saved = format!("Saved {} to {}", describe(&summary), destination.path().display());
    destination.finish()?;
    warn_if_stale(&summary);
    if arguments.file.as_os_str() == "-" { Ok(()) } else { print(printable(&saved) + "\n").await }
}

async fn download(mut backup: Backup, destination: &Destination) -> Result<BackupSummary> {
    while let Some(piece) = backup.next_piece().await? {
        destination.write(move |mut output| output.write_all(&piece)).await?;
    }
    Ok(backup.summary().clone())
}

async fn from_directory(path: &Path, destination: &Destination) -> Result<BackupSummary> {
    let no_data = || BackupFault::NoData(path.into());
    let Directory::Member(stopped) = Directory::read(path).await? else { return Err(no_data().into()) };
    if let Some(segment) = &stopped.survey.torn {
        note(format_args!("leaving out the torn or damaged last record of {}", segment.display()));
    }
    let capture = stopped.capture().ok_or_else(no_data)?;
    let summary = capture.summary.clone();
    destination.write(move |output| capture.write(output)).await?;
    Ok(summary)
}

pub(super) fn describe(summary: &BackupSummary) -> String {
    format!("{} of cluster {} at zxid {}", count(summary.nodes as usize, "node"), summary.cluster, summary.zxid)
}

pub(super) fn warn_if_stale(summary: &BackupSummary) {
    let circumstance = match summary.source {
        BackupSource::Quorum => return,
        BackupSource::Stale => "had no quorum",
        BackupSource::Directory => "was stopped",
    };
    note(format_args!("member {} {circumstance}, so the backup may lack acknowledged writes", summary.member));
}
