//! One member's part in a drain: asking the consumers that are connected to it.
//!
//! An inquiry is short, and needs no cleaning up. The draining member repeats it for those who have not answered,
//! which also finds a consumer that has moved, and survives the loss of any member.

use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::model::{Path, SessionId};
use rollcall_sdk::wire::{ConsumerId, Departure};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::{Hub, Registry};
use crate::service::{Awareness, Member};

/// How long an inquiry waits for consumers whose calls are still running.
pub(super) const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Inquiry {
    /// The service's providers, and then the applications that have lost an instance.
    pub directories: Vec<Path>,
    pub departure: Departure,
    pub consumers: Vec<ConsumerId>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub confirmed: Vec<ConsumerId>,
    /// The sessions here that follow the directories by watches, and what each has learnt of the removal.
    pub watchers: Vec<(SessionId, Awareness)>,
}

/// The inquiries that wait for answers.
#[derive(Default)]
pub(super) struct Inquiries(AHashMap<Departure, Vec<mpsc::UnboundedSender<ConsumerId>>>);

impl Inquiries {
    pub fn answer(&self, departure: Departure, consumer: ConsumerId) {
        for answers in self.0.get(&departure).into_iter().flatten() {
            let _ = answers.send(consumer);
        }
    }

    fn begin(&mut self, departure: Departure) -> mpsc::UnboundedReceiver<ConsumerId> {
        self.0.retain(|_, waiting| {
            waiting.retain(|answers| !answers.is_closed());
            !waiting.is_empty()
        });
        let (sender, answers) = mpsc::unbounded_channel();
        self.0.entry(departure).or_default().push(sender);
        answers
    }
}

impl Registry {
    /// None if this member cannot catch up with the removal.
    pub(super) async fn inquire(&self, member: &Member, inquiry: Inquiry) -> Option<Findings> {
        let deadline = Instant::now() + PATIENCE;
        if member.with_state(|state| state.zxid()) < inquiry.departure.zxid {
            timeout_at(deadline, member.catch_up()).await.ok()?.ok()?;
        }
        let (mut awaited, mut answers) = self.hub.lock().ask_consumers(&inquiry);
        let mut confirmed = Vec::new();
        while !awaited.is_empty()
            && let Ok(Some(consumer)) = timeout_at(deadline, answers.recv()).await
        {
            confirmed.extend(awaited.take(&consumer));
        }
        Some(Findings { confirmed, watchers: member.list_watchers(&inquiry.directories, inquiry.departure.zxid) })
    }
}

impl Hub {
    fn ask_consumers(&mut self, inquiry: &Inquiry) -> (AHashSet<ConsumerId>, mpsc::UnboundedReceiver<ConsumerId>) {
        let answers = self.inquiries.begin(inquiry.departure);
        let (wanted, mut asked): (AHashSet<_>, _) = (inquiry.consumers.iter().copied().collect(), AHashSet::new());
        for (stream, feed_id) in inquiry.directories.iter().flat_map(|path| self.journal.followers_of(path)) {
            let Some(stream) = self.streams.get_mut(&stream) else { continue };
            let Some(feed) = stream.feeds.get_mut(&feed_id) else { continue };
            let Some(consumer) = feed.consumer.filter(|consumer| wanted.contains(consumer)) else { continue };
            if feed.ask(inquiry.departure) {
                self.inquiries.answer(inquiry.departure, consumer);
            } else {
                stream.mark(feed_id);
            }
            asked.insert(consumer);
        }
        (asked, answers)
    }
}
