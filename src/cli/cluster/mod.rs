//! `rollcall cluster`

mod status;

use std::time::{Duration, Instant};

use clap::Subcommand;
use rollcall_sdk::{ClusterChange, Config, change_cluster};

use super::Result;
use super::arguments::Format;
use super::output::{note, print};
use crate::settings::member_address;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// List the members and their roles; fails if none of them serves
    Status {
        #[command(flatten)]
        format: Format,
    },
    /// Add a server that was started with --join, or change whether a member votes
    Add {
        /// Its --id
        id: u64,
        /// Its address for other members, as in its own --cluster
        #[arg(value_name = "HOST:PORT", value_parser = member_address)]
        address: String,
        /// It serves clients, but does not vote
        #[arg(long)]
        observer: bool,
    },
    /// Remove a member, which then stops
    Remove {
        /// Its --id
        id: u64,
    },
    /// Make another voter the leader
    Transfer {
        /// Its --id; without one, the voter that is most up to date
        id: Option<u64>,
    },
}

pub async fn run(config: Config, command: ClusterCommand) -> Result<()> {
    let (change, result) = match command {
        ClusterCommand::Status { format } => return status::run(config, format).await,
        ClusterCommand::Add { id, address, observer } => {
            let duty = if observer { "an observer" } else { "a voter" };
            (ClusterChange::Add { id, address, observer }, format!("Member {id} is {duty}"))
        }
        ClusterCommand::Remove { id } => (ClusterChange::Remove(id), format!("Member {id} is not in the cluster")),
        ClusterCommand::Transfer { id } => {
            (ClusterChange::Transfer(id), id.map_or("Another member leads".into(), |id| format!("Member {id} leads")))
        }
    };
    let mut reported_at = Instant::now();
    let progress = |entries_behind| {
        if reported_at.elapsed() >= PROGRESS_INTERVAL {
            reported_at = Instant::now();
            note(format!("catching up: {entries_behind} entries of the log to go"));
        }
    };
    let changed = change_cluster(config, change, progress).await?;
    print(format!("{result}{}\n", if changed { " now." } else { "; nothing changed." })).await
}
