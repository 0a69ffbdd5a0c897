//! `rollcall inspect`

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::Result;
use super::output::{json_line, print};
use super::text::{ABSENT, pad, printable};
use crate::backup::{BackupFault, BackupFile, Directory, Stopped};
use crate::state::State;

/// Check and describe a stopped server's data directory, or a backup, without changing it
#[derive(clap::Args)]
pub struct InspectArgs {
    /// A data directory, a backup, or - for a backup on standard input
    #[arg(value_name = "DIR|FILE")]
    path: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Names and values, in the order to show them. Ids are text, as JSON numbers lose 64-bit values.
struct Facts(Vec<(&'static str, Value)>);

impl Serialize for Facts {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

pub async fn run(InspectArgs { path, json }: InspectArgs) -> Result<()> {
    let (facts, torn) = match path.is_dir() {
        false => (of_backup(&path)?, None),
        true => match Directory::read(&path).await? {
            Directory::Member(stopped) => (of_member(&stopped), stopped.survey.torn),
            Directory::Restored { checksum, state } => {
                (Facts::new([("kind", json!("restored")), ("checksum", hex(&checksum))], &state), None)
            }
        },
    };
    let printed = print(if json { json_line(&facts)? } else { facts.text() }).await;
    torn.map_or(printed, |segment| Err(BackupFault::Torn(segment).into()))
}

fn of_backup(path: &Path) -> Result<Facts> {
    let file = BackupFile::open(path)?;
    let (summary, state) = file.read()?;
    // Unlike `humantime`, this takes any time that a file may hold.
    let taken = jiff::Timestamp::try_from(summary.taken).ok().map(|time| format!("{time:.3}"));
    let own = [
        ("kind", json!("backup")),
        ("checksum", hex(&file.checksum)),
        ("taken", json!(taken)),
        ("source", json!(summary.source)),
        ("version", json!(printable(&summary.version))),
        ("member", json!(summary.member)),
        ("cluster", json!(summary.cluster.to_string())),
    ];
    Ok(Facts::new(own, &state))
}

fn of_member(Stopped { survey, state }: &Stopped) -> Facts {
    let members = survey.members.iter().map(|(id, at)| json!({"id": id, "peer_address": at.as_deref().map(printable)}));
    let own = [
        ("kind", json!("directory")),
        ("member", json!(survey.member)),
        ("cluster", json!(survey.cluster.map(|id| id.to_string()))),
        ("members", members.collect()),
        ("snapshot", json!(survey.snapshot)),
        ("log_first", json!(survey.log.as_ref().map(|log| log.start()))),
        ("log_last", json!(survey.log.as_ref().map(|log| log.end()))),
        ("committed", json!(survey.committed)),
        ("term", json!(survey.term)),
    ];
    Facts::new(own, state)
}

fn hex(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

impl Facts {
    fn new(own: impl IntoIterator<Item = (&'static str, Value)>, state: &State) -> Facts {
        let common = [
            ("zxid", json!(state.zxid().to_string())),
            ("nodes", json!(state.tree().len())),
            ("sessions", json!(state.sessions().len())),
        ];
        Facts(own.into_iter().chain(common).collect())
    }

    fn text(&self) -> String {
        self.0.iter().map(|(name, value)| format!("{}{}\n", pad(&name.replace('_', " "), 11), plain(value))).collect()
    }
}

/// Members look as they do in `--cluster`.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => ABSENT.into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
        Value::Object(parts) => parts.values().filter(|part| !part.is_null()).map(plain).collect::<Vec<_>>().join("="),
        other => other.to_string(),
    }
}
