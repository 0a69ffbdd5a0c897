//! What verbs and watches have to say, as zkCli's text or as JSON.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use rollcall_sdk::{Acl, Event, EventKind, Path, Stat};
use serde_json::{Value, json};

use super::watches::News;
use super::{acl, names};
use crate::cli::text::printable;

/// The start of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME_MS: i64 = 253_402_300_800_000;

#[derive(Clone, Copy)]
pub enum Style {
    Text,
    Json,
}

pub struct Reply {
    pub path: Path,
    pub body: Body,
    pub stat: Option<Stat>,
}

pub enum Body {
    Nothing,
    Children(Vec<String>),
    Subtree(Vec<Path>),
    Data(Bytes),
    Acl(Vec<Acl>),
    Created,
    Deleted(usize),
    /// The node is watched, but does not exist yet.
    Absent,
    Synced,
    Authenticated,
}

impl Style {
    pub fn of(json: bool) -> Style {
        if json { Style::Json } else { Style::Text }
    }

    /// Whole lines, fit for a terminal.
    pub fn reply(self, reply: &Reply) -> String {
        match self {
            Style::Text => body_text(reply) + &reply.stat.as_ref().map(stat_text).unwrap_or_default(),
            Style::Json => json_line(&reply_json(reply)),
        }
    }

    /// A line for each.
    pub fn news(self, news: &[News]) -> String {
        let line = |news| match self {
            Style::Text => news_text(news),
            Style::Json => json_line(&news_json(news)),
        };
        news.iter().map(line).collect()
    }
}

fn body_text(Reply { path, body, .. }: &Reply) -> String {
    match body {
        Body::Nothing | Body::Deleted(_) | Body::Authenticated => String::new(),
        // URLs are long, and have commas of their own.
        Body::Children(names) if names.iter().any(|name| names::url(name).is_some()) => {
            names.iter().map(|name| names::shown(name) + "\n").collect()
        }
        Body::Children(names) => format!("[{}]\n", printable(&names.join(", "))),
        Body::Subtree(paths) => paths.iter().map(|path| names::shown_path(path) + "\n").collect(),
        Body::Data(data) if data.is_empty() => "\n".into(),
        Body::Data(data) => {
            let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
            String::from_utf8_lossy(data).lines().map(line).collect()
        }
        Body::Acl(entries) => {
            let entry =
                |one: &Acl| format!("'{},'{}\n: {}\n", one.scheme, printable(&one.id), acl::letters(one.permissions));
            entries.iter().map(entry).collect()
        }
        Body::Created => format!("Created {}\n", names::shown_path(path)),
        Body::Absent => format!("Node does not exist yet: {}\n", names::shown_path(path)),
        Body::Synced => "Sync is OK\n".into(),
    }
}

fn reply_json(Reply { path, body, stat }: &Reply) -> Value {
    let listing = |children: Value| match stat {
        Some(stat) => json!({ "children": children, "stat": stat_json(stat) }),
        None => children,
    };
    let mut object = node_json(path);
    match body {
        Body::Children(names) => return listing(names.iter().map(|name| node_json(&path.join(name))).collect()),
        Body::Subtree(paths) => return listing(paths.iter().map(node_json).collect()),
        Body::Authenticated => return json!({}),
        Body::Data(data) => {
            let text = str::from_utf8(data).ok();
            object["data"] = text.into();
            object["data_base64"] = text.is_none().then(|| BASE64_STANDARD.encode(data)).into();
        }
        Body::Acl(entries) => {
            let entry =
                |one: &Acl| json!({ "scheme": one.scheme, "id": one.id, "permissions": acl::letters(one.permissions) });
            object["acl"] = entries.iter().map(entry).collect();
        }
        Body::Deleted(count) => object["deleted"] = (*count).into(),
        Body::Absent => object["stat"] = Value::Null,
        Body::Nothing | Body::Created | Body::Synced => {}
    }
    if let Some(stat) = stat {
        object["stat"] = stat_json(stat);
    }
    object
}

fn node_json(path: &Path) -> Value {
    json!({ "path": path, "name": path.name(), "url": names::url(path.name()) })
}

/// With zkCli's names, in its order.
fn stat_fields(stat: &Stat) -> [(&'static str, Value); 11] {
    let time = |ms: i64| {
        let time = UNIX_EPOCH + Duration::from_millis(ms.clamp(0, END_OF_TIME_MS - 1).unsigned_abs());
        humantime::format_rfc3339_millis(time).to_string()
    };
    [
        ("cZxid", stat.czxid.to_string().into()),
        ("ctime", time(stat.ctime).into()),
        ("mZxid", stat.mzxid.to_string().into()),
        ("mtime", time(stat.mtime).into()),
        ("pZxid", stat.pzxid.to_string().into()),
        ("cversion", stat.cversion.into()),
        ("dataVersion", stat.version.into()),
        ("aclVersion", stat.aversion.into()),
        ("ephemeralOwner", stat.ephemeral_owner.unwrap_or_default().to_string().into()),
        ("dataLength", stat.data_length.into()),
        ("numChildren", stat.num_children.into()),
    ]
}

fn stat_text(stat: &Stat) -> String {
    stat_fields(stat).map(|(name, value)| format!("{name} = {}\n", value.to_string().trim_matches('"'))).concat()
}

fn stat_json(stat: &Stat) -> Value {
    stat_fields(stat).into_iter().collect()
}

fn news_text(news: &News) -> String {
    match news {
        News::Event(Event { kind, path }) => {
            format!("WatchedEvent state:SyncConnected type:{} path:{}\n", event_name(*kind), names::shown_path(path))
        }
        News::Gap(path) => format!("The watch of {} may have missed changes\n", names::shown_path(path)),
        News::Expired => "WatchedEvent state:Expired type:None path:null\n".into(),
    }
}

fn news_json(news: &News) -> Value {
    let (event, mut object) = match news {
        News::Event(Event { kind, path }) => (event_name(*kind), node_json(path)),
        News::Gap(path) => ("Gap", node_json(path)),
        News::Expired => ("Expired", json!({})),
    };
    object["event"] = event.into();
    object
}

fn event_name(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Created => "NodeCreated",
        EventKind::Deleted => "NodeDeleted",
        EventKind::DataChanged => "NodeDataChanged",
        EventKind::ChildrenChanged => "NodeChildrenChanged",
    }
}

/// JSON lets through some characters that command a terminal. Escaping them loses nothing.
fn json_line(value: &Value) -> String {
    let text = value.to_string();
    let mut line = String::with_capacity(text.len() + 1);
    for (character, shown) in text.chars().zip(printable(&text).chars()) {
        if character == shown { line.push(character) } else { line += &format!("\\u{:04x}", u32::from(character)) }
    }
    line + "\n"
}
