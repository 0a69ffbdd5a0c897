//! Prints a list, and then a line for each change.

use rollcall_sdk::{Config, Entry, Update};

use super::Result;
use super::arguments::Format;
use super::connection::Observer;
use super::events::{Event, timestamp};
use super::output::{json_line, print};

/// `list_text` shows the first update to a person.
pub async fn run(
    config: Config,
    service: Option<&str>,
    format: Format,
    is_wanted: impl Fn(&Entry) -> bool,
    list_text: impl FnOnce(&Update<Entry>) -> String,
) -> Result<()> {
    let report = async |events: &mut dyn Iterator<Item = Event>| {
        let time = timestamp();
        let line = |event: Event| match format.json {
            true => json_line(&event.to_json(&time)),
            false => Ok(format!("{time} {event}\n")),
        };
        print(events.filter(|event| event.entry().is_none_or(&is_wanted)).map(line).collect::<Result<String>>()?).await
    };
    Observer::follow(config, service, async |mut observer| {
        let first = observer.next().await?;
        let mut stale = first.stale;
        if format.json {
            // The last line tells a script that the list is complete, even if it is empty.
            report(&mut first.added.into_iter().map(Event::Listed).chain([Event::staleness(stale)])).await?;
        } else {
            print(list_text(&first)).await?;
            report(&mut stale.then_some(Event::Stale).into_iter()).await?;
        }
        loop {
            let update = observer.next().await?;
            let was_stale = std::mem::replace(&mut stale, update.stale);
            report(&mut Event::all_in(update, was_stale)).await?;
        }
    })
    .await
}
