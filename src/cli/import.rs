//! `rollcall import`.

use std::cell::Cell;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use rollcall_sdk::Config;
use rollcall_sdk::dubbo::mask_secrets;
use rollcall_sdk::model::Path;

use super::connection::CONNECT_TIMEOUT;
use super::output::{note, print};
use super::text::printable;
use super::{CliError, Result, signals};
use crate::migration::{self, Error, Reporter, Sides, Source, Tally};
use crate::settings;
use crate::text::count;

const PROGRESS_PAUSE: Duration = Duration::from_secs(1);

/// Copy a ZooKeeper's nodes, or bridge its Dubbo registry while applications move
#[derive(Args)]
pub struct ImportArgs {
    /// ZooKeeper's servers. --digest holds there too
    #[arg(value_name = "HOST:PORT,...")]
    zookeeper: String,
    /// Only this subtree
    #[arg(conflicts_with_all = ["follow", "cleanup"])]
    path: Option<String>,
    /// Replace the data and ACLs that differ on Rollcall
    #[arg(long, group = "mode")]
    overwrite: bool,
    /// Change nothing; list what differs, and fail if anything does
    #[arg(long, group = "mode")]
    diff: bool,
    /// Mirror the registry in both directions until interrupted
    #[arg(long, group = "mode")]
    follow: bool,
    /// With --follow: how long mirrors outlive their originals after an outage, or when most vanish together [default: 90s]
    #[arg(long, value_name = "TIME", value_parser = settings::duration)]
    hold: Option<Duration>,
    /// Remove the mirrors and the bridge's own nodes from both sides
    #[arg(long, group = "mode")]
    cleanup: bool,
    /// With --cleanup: even if consumers would lose live providers
    #[arg(long)]
    force: bool,
}

/// Dubbo's sessions last 60 s, and it takes 10 s more to register again.
const DEFAULT_HOLD: Duration = Duration::from_secs(90);

pub async fn run(config: Config, digest: Option<String>, arguments: ImportArgs) -> Result<ExitCode> {
    if (arguments.hold.is_some() && !arguments.follow) || (arguments.force && !arguments.cleanup) {
        return Err(Error::Usage("--hold goes with --follow, and --force with --cleanup").into());
    }
    let (source, top) = (Source::new(&arguments.zookeeper, digest)?, subtree(arguments.path.as_deref())?);
    let (config, started) = (config.connect_timeout(CONNECT_TIMEOUT), Instant::now());
    let terminal = Terminal { lists: !arguments.follow, last_progress: started.into() };
    if arguments.follow {
        let hold = arguments.hold.unwrap_or(DEFAULT_HOLD);
        migration::follow(&source, config, hold, signals::stop_requested()?, &terminal).await.map_err(explained)?;
        return Ok(ExitCode::SUCCESS);
    }
    let sides = Sides::connect(&source, config).await.map_err(explained)?;
    let outcome = if arguments.diff {
        migration::diff(&sides, &top, &terminal)
            .await
            .map(|differences| (count(differences, "difference"), differences))
    } else if arguments.cleanup {
        let cleaned = migration::clean_up(&sides, arguments.force, &terminal).await;
        cleaned.map(|(removed, failed)| (format!("Removed {}", count(removed, "mirror")), failed))
    } else {
        let copied = migration::copy(&sides, &source, &top, arguments.overwrite, &terminal).await;
        copied.map(|tally| (summary(&tally, started.elapsed()), tally.failed))
    };
    sides.close().await;
    let (summary, problems) = outcome?;
    match print(summary + "\n").await {
        // The exit code is the answer, whether or not the list was read to its end.
        Ok(()) | Err(CliError::ReaderLeft) => Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        Err(error) => Err(error),
    }
}

fn explained(error: Error) -> CliError {
    if let Error::Connect(error) = error { error.into() } else { error.into() }
}

fn subtree(typed: Option<&str>) -> Result<Path> {
    let typed = typed.unwrap_or("/").trim();
    let path = Path::from(typed.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(typed));
    match path.is_valid() && !migration::is_private(&path) {
        true => Ok(path),
        false => Err(Error::Usage("a subtree is a path such as /app, outside /zookeeper and /rollcall-bridge").into()),
    }
}

fn summary(Tally { copied, overwritten, same, transient, failed }: &Tally, time: Duration) -> String {
    let others = [
        (overwritten, "overwritten"),
        (same, "already there"),
        (transient, "left to their sessions"),
        (failed, "failed"),
    ];
    let others =
        others.into_iter().filter(|(number, _)| **number > 0).map(|(number, what)| format!("; {number} {what}"));
    format!("Copied {} in {:.1} s{}", count(*copied, "node"), time.as_secs_f64(), others.collect::<String>())
}

struct Terminal {
    /// Nodes are the command's output, and not lines in a log.
    lists: bool,
    last_progress: Cell<Instant>,
}

impl Reporter for Terminal {
    fn node(&self, path: &Path, message: &str) {
        let line = format!("{}: {message}", path.split('/').map(mask_secrets).collect::<Vec<_>>().join("/"));
        if self.lists {
            // Printing the summary meets the same failure, and reports it.
            let _ = writeln!(io::stdout(), "{}", printable(&line));
        } else {
            note(line);
        }
    }

    fn news(&self, message: &str) {
        note(message);
    }

    fn progress(&self, nodes: usize) {
        if self.last_progress.get().elapsed() >= PROGRESS_PAUSE {
            self.last_progress.set(Instant::now());
            note(format!("{} read", count(nodes, "node")));
        }
    }
}
