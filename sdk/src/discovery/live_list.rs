//! Where a subscription's feed meets its readers.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::cache::{CacheFile, SavedList};
use super::changes::{Condition, Publisher};
use super::feeds::Sink;
use super::mirror::{News, Patch};
use super::roster::Roster;
use super::{Changes, Providers};
use crate::Cause;
use crate::dubbo::ServiceUrl;
use crate::wire::{EntryId, Position, Renewed};

pub(super) struct LiveList {
    pub published: ArcSwap<Providers>,
    working: Mutex<(Roster, Publisher<ServiceUrl>)>,
    /// Tells the cache of a first list, and of each change to its entries.
    changed: Notify,
    /// Tells of providers that have expired, for whom a time is running.
    expired: Notify,
}

impl LiveList {
    pub fn new(roster: Roster) -> Self {
        let (published, changed, expired) = Default::default();
        LiveList { published, working: Mutex::new((roster, Publisher::default())), changed, expired }
    }

    pub fn changes(&self) -> Changes<ServiceUrl> {
        let mut working = self.working.lock();
        let providers = self.published.load();
        working.1.listen(providers.iter().cloned(), condition(&providers))
    }

    pub fn faults(&self) -> Vec<String> {
        self.working.lock().0.faults()
    }

    pub fn restore(&self, SavedList { position, lists }: &SavedList) -> Position {
        let patches = lists.iter().map(|(list, entries)| Patch {
            added: entries.iter().map(|(id, name)| (*id, name.as_str())).collect(),
            ..Patch::emptying(*list)
        });
        let patches = &patches.collect::<Vec<_>>();
        let news = News { position: *position, renewed: Renewed::Everything, patches, stale: true };
        self.edit(Some(true), |roster| roster.apply(&news, Instant::now()));
        *position
    }

    pub async fn keep_saving(self: Arc<Self>, cache: CacheFile) {
        loop {
            self.changed.notified().await;
            let (position, entries) = {
                let (roster, _) = &*self.working.lock();
                (roster.position, roster.entries())
            };
            if let Some(position) = position {
                cache.store(move || SavedList { position, lists: entries() }).await;
            }
        }
    }

    pub async fn let_protection_lapse(self: Arc<Self>) {
        loop {
            let next = self.working.lock().0.next_lapse();
            match next {
                None => self.expired.notified().await,
                Some(next) if timeout_at(next, self.expired.notified()).await.is_ok() => {}
                Some(_) => self.edit(None, |roster| roster.lapse(Instant::now())),
            }
        }
    }

    /// With no `stale`, that stays as it is.
    fn edit<T>(&self, stale: Option<bool>, edit: impl FnOnce(&mut Roster) -> T) -> T {
        let (roster, publisher) = &mut *self.working.lock();
        let (result, last) = (edit(roster), self.published.load());
        let (providers, changes) = roster.publish(&last, stale.unwrap_or(last.stale));
        let condition = condition(&providers);
        self.published.store(Arc::new(providers));
        publisher.publish(&changes, condition);
        drop(last);
        roster.forget_unused();
        result
    }
}

fn condition(providers: &Providers) -> Condition {
    Condition { stale: providers.is_stale(), last_resort: providers.is_last_resort() }
}

impl Sink for LiveList {
    fn apply(&self, news: &News) {
        let has_expiries = self.edit(Some(news.stale), |roster| roster.apply(news, Instant::now()));
        if has_expiries {
            self.expired.notify_one();
        }
        if news.renewed != Renewed::Nothing || !news.patches.is_empty() {
            self.changed.notify_one();
        }
    }

    fn last_uses(&self, provider: EntryId) -> Vec<CancellationToken> {
        // A provider that drains after its session has expired must not stay as a last resort.
        if self.working.lock().0.release(provider, Cause::Unregistered) {
            self.edit(None, |_| ());
        }
        self.working.lock().0.last_uses(provider)
    }

    fn end(&self) {
        self.working.lock().1.end();
    }
}
