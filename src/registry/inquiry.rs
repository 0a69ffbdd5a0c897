//! One member's part in a drain: asking the consumers that are connected to it.
//!
//! An inquiry is short and leaves nothing behind. The draining member repeats it for those who have not answered,
//! which also finds a consumer that has moved, and survives the loss of any member.

use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use rollcall_sdk::model::{Path, SessionId, Zxid};
use rollcall_sdk::wire::{ConsumerId, EntryId, InquiryId};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::{Catalog, Registry};
use crate::service::Member;

/// How long an inquiry waits for consumers whose calls are still running.
pub(super) const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub(super) struct Inquiry {
    pub directory: Path,
    pub provider: EntryId,
    /// The provider was gone by then.
    pub zxid: Zxid,
    pub consumers: Vec<ConsumerId>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Findings {
    pub confirmed: Vec<ConsumerId>,
    /// The sessions here that follow the directory by watches, and whether each has been sent the removal.
    pub watchers: Vec<(SessionId, bool)>,
}

/// The inquiries that wait for answers.
#[derive(Default)]
pub(super) struct Inquiries {
    next_id: u64,
    open: AHashMap<InquiryId, mpsc::UnboundedSender<ConsumerId>>,
}

impl Inquiries {
    pub fn is_open(&self, id: InquiryId) -> bool {
        self.open.get(&id).is_some_and(|answers| !answers.is_closed())
    }

    pub fn answer(&self, id: InquiryId, consumer: ConsumerId) {
        if let Some(answers) = self.open.get(&id) {
            let _ = answers.send(consumer);
        }
    }

    fn begin(&mut self) -> (InquiryId, mpsc::UnboundedReceiver<ConsumerId>) {
        let (sender, answers) = mpsc::unbounded_channel();
        self.next_id += 1;
        self.open.retain(|_, answers| !answers.is_closed());
        self.open.insert(InquiryId(self.next_id), sender);
        (InquiryId(self.next_id), answers)
    }
}

impl Registry {
    /// None if this member cannot catch up with the removal.
    pub(super) async fn inquire(&self, member: &Member, inquiry: Inquiry) -> Option<Findings> {
        let deadline = Instant::now() + PATIENCE;
        if member.with_state(|state| state.zxid()) < inquiry.zxid {
            timeout_at(deadline, member.catch_up()).await.ok()?.ok()?;
        }
        let (mut awaited, mut answers) = self.0.lock().ask_consumers(&inquiry);
        let mut confirmed = Vec::new();
        while !awaited.is_empty()
            && let Ok(Some(consumer)) = timeout_at(deadline, answers.recv()).await
        {
            confirmed.extend(awaited.take(&consumer));
        }
        Some(Findings { confirmed, watchers: member.list_watchers(&inquiry.directory, inquiry.zxid) })
    }
}

impl Catalog {
    fn ask_consumers(&mut self, inquiry: &Inquiry) -> (AHashSet<ConsumerId>, mpsc::UnboundedReceiver<ConsumerId>) {
        let (id, answers) = self.inquiries.begin();
        let (wanted, mut asked): (AHashSet<_>, _) = (inquiry.consumers.iter().copied().collect(), AHashSet::new());
        for (stream, feed_id) in self.journal.followers_of(&inquiry.directory) {
            let Some(stream) = self.streams.get_mut(&stream) else { continue };
            let Some(feed) = stream.feeds.get_mut(&feed_id) else { continue };
            let Some(consumer) = feed.consumer.filter(|consumer| wanted.contains(consumer)) else { continue };
            feed.inquiries.retain(|(earlier, _)| self.inquiries.is_open(*earlier));
            feed.inquiries.push((id, inquiry.provider));
            stream.mark(feed_id);
            asked.insert(consumer);
        }
        (asked, answers)
    }
}
