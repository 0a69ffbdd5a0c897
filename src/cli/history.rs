//! `rollcall history`

use std::time::{Duration, SystemTime};

use clap::Args;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};
use rollcall_sdk::{Config, Happening, HistoryEvent, HistoryQuery, Subject, SubjectKind};
use serde::Serialize;

use super::Result;
use super::arguments::Format;
use super::connection::visit;
use super::output::{json_line, note, print};
use super::text::{ABSENT, Table, printable};

/// How far `--at` looks to either side.
const AROUND: Duration = Duration::from_secs(5 * 60);

#[derive(Args)]
#[command(after_help = "A TIME is how long ago (90m), a time of day in the last 24 hours (03:12), or a date with an \
    optional time and offset (2027-01-02 03:12, 2027-01-02T03:12:00Z). Without an offset it is local.")]
pub struct HistoryArgs {
    /// Show only this service
    service: Option<String>,
    /// Show only what happened to this HOST or HOST:PORT, or was done from it
    #[arg(long, value_name = "HOST[:PORT]")]
    address: Option<String>,
    /// Show the five minutes before and after this time
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with_all = ["since", "until"])]
    at: Option<SystemTime>,
    /// Show nothing earlier
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<SystemTime>,
    /// Show nothing later
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<SystemTime>,
    /// Show only the latest N events; 0 shows all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

fn time(text: &str) -> std::result::Result<SystemTime, &'static str> {
    let time =
        time_seen_from(text.trim(), &ZonedDateTime::now()).filter(|time| *time >= Timestamp::UNIX_EPOCH + AROUND);
    time.and_then(|time| time.try_into().ok())
        .ok_or("expected a time such as 90m, 03:12, '2027-01-02 03:12' or 2027-01-02T03:12:00Z")
}

fn time_seen_from(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let ago = || now.timestamp().checked_sub(humantime::parse_duration(text.trim_end_matches(" ago")).ok()?).ok();
    let local = |time: civil::DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    let time_of_day = || {
        let time: civil::Time = format!("{text:0>5}").parse().ok().filter(|_| text.contains(':'))?;
        local(if time <= now.time() { now.date() } else { now.date().yesterday().ok()? }.to_datetime(time))
    };
    ago().or_else(|| text.parse().ok()).or_else(|| local(text.parse().ok()?)).or_else(time_of_day)
}

pub async fn run(
    config: Config,
    HistoryArgs { service, address, at, since, until, limit, format }: HistoryArgs,
) -> Result<()> {
    let (since, until) = at.map_or((since, until), |at| (Some(at - AROUND), Some(at + AROUND)));
    // One more than is shown tells whether there are more.
    let asked = (limit > 0).then(|| limit.saturating_add(1));
    let query = HistoryQuery { service, address, since, until, limit: asked, ..HistoryQuery::default() };
    let events = visit(config, async |registry| Ok(registry.history(query).await?)).await?;
    let is_cut = Some(events.len()) == asked;
    if is_cut {
        note(format!("showing only the latest {limit} events; --limit 0 shows all"));
    }
    let rows: Vec<_> = events.into_iter().skip(is_cut.into()).map(Row::of).collect();
    print(match format.json {
        true => json_line(&rows)?,
        false if rows.is_empty() => "No events match.\n".into(),
        false => {
            let (headings, zone) = (["TIME", "SERVICE", "KIND", "SUBJECT", "EVENT", "CLIENT"], TimeZone::system());
            Table::new(&headings, rows.iter().map(|row| row.cells(&zone))).text()
        }
    })
    .await
}

#[derive(Serialize)]
struct Row {
    number: u64,
    time: String,
    #[serde(flatten)]
    subject: Subject,
    event: String,
    cause: Option<String>,
    client: Option<String>,
    by: Option<String>,
    #[serde(skip)]
    happened: (SystemTime, Happening),
}

impl Row {
    fn of(HistoryEvent { number, time, mut subject, happening, client, by, .. }: HistoryEvent) -> Row {
        let Subject { service, application, address, group, version, name, .. } = &mut subject;
        for text in [service, application, address, group, version, name].into_iter().flatten() {
            *text = printable(text);
        }
        let (event, cause) = happening.in_words();
        let (client, by, happened) =
            (client.map(|client| client.to_string()), by.as_deref().map(printable), (time, happening));
        Row {
            number,
            time: humantime::format_rfc3339_millis(time).to_string(),
            subject,
            event,
            cause,
            client,
            by,
            happened,
        }
    }

    fn cells(&self, zone: &TimeZone) -> Vec<String> {
        let Subject { kind, service, application, address, group, version, name } = &self.subject;
        let time = Timestamp::try_from(self.happened.0).unwrap_or_default().to_zoned_datetime(zone.clone());
        let kind = match kind {
            SubjectKind::Provider => "provider",
            SubjectKind::Consumer => "consumer",
            SubjectKind::Instance => "instance",
            SubjectKind::Rule => "rule",
            _ => "cluster",
        };
        let words =
            |parts: &[&Option<String>]| parts.iter().filter_map(|part| part.as_deref()).collect::<Vec<_>>().join(" ");
        let cells = [
            time.strftime("%F %T%.3f%:z").to_string(),
            words(&[service]),
            kind.into(),
            words(&[address, name, application, group, version]),
            self.happened.1.to_string(),
            words(&[&self.client, &self.by]),
        ];
        cells.map(|cell| if cell.is_empty() { ABSENT.into() } else { cell }).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_say_them() {
        let now: ZonedDateTime = "2027-01-02T10:00+08:00[+08:00]".parse().unwrap();
        for (text, expected) in [
            ("90m", "2027-01-02T00:30:00Z"),
            ("1h ago", "2027-01-02T01:00:00Z"),
            ("03:12", "2027-01-01T19:12:00Z"),
            ("3:12", "2027-01-01T19:12:00Z"),
            ("23:00:30", "2027-01-01T15:00:30Z"),
            ("2026-12-31", "2026-12-30T16:00:00Z"),
            ("2027-01-02 03:12", "2027-01-01T19:12:00Z"),
            ("2027-01-02 03:12:00.500-01:00", "2027-01-02T04:12:00.5Z"),
        ] {
            assert_eq!(time_seen_from(text, &now), expected.parse().ok(), "{text}");
        }
        for bad in ["", "12", "yesterday", "25:00", "9999999999y"] {
            assert_eq!(time_seen_from(bad, &now), None, "{bad}");
        }
    }
}
