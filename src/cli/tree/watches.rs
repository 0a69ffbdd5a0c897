//! A session's watches, as one stream of news.

use std::collections::HashMap;

use futures_util::stream::{self, AbortHandle, Abortable, LocalBoxStream, SelectAll};
use futures_util::{FutureExt, Stream, StreamExt};
use rollcall_sdk::model::WatchKind;
use rollcall_sdk::tree::{OneShotWatch, PersistentWatch};
use rollcall_sdk::{Event, Notice, Path};

pub enum News {
    Event(Event),
    /// The persistent watch of this node may have missed changes.
    Gap(Path),
    /// The session has expired, with its ephemeral nodes and one-shot watches.
    Expired,
}

type Key = (Path, WatchKind);
/// What a watch reports, and its key if that was its last.
type Report = (Option<News>, Option<Key>);

#[derive(Default)]
pub struct Watches {
    set: HashMap<Key, AbortHandle>,
    reports: SelectAll<Abortable<LocalBoxStream<'static, Report>>>,
    due: Vec<News>,
}

impl Watches {
    pub fn add_one_shot(&mut self, path: Path, kind: WatchKind, watch: OneShotWatch) {
        let key = (path, kind);
        self.add(key.clone(), stream::once(watch.map(|fired| (fired.ok().map(News::Event), Some(key)))));
    }

    pub fn add_persistent(&mut self, path: Path, kind: WatchKind, watch: PersistentWatch) {
        let key = (path.clone(), kind);
        let news = move |notice| match notice {
            Notice::Event(event) => News::Event(event),
            Notice::Gap => News::Gap(path.clone()),
        };
        self.add(key, watch.map(move |notice| (Some(news(notice)), None)));
    }

    /// A watch that is set twice reports once.
    fn add(&mut self, key: Key, reports: impl Stream<Item = Report> + 'static) {
        self.collect();
        self.set.entry(key).or_insert_with(|| {
            let (reports, handle) = stream::abortable(reports.boxed_local());
            self.reports.push(reports);
            handle
        });
    }

    /// Returns whether there was any.
    pub fn remove(&mut self, path: &Path, kinds: &[WatchKind]) -> bool {
        self.collect();
        let removed = kinds.iter().filter_map(|kind| self.set.remove(&(path.clone(), *kind)));
        removed.map(|handle| handle.abort()).count() > 0
    }

    /// What has come so far.
    pub fn take_news(&mut self) -> Vec<News> {
        self.collect();
        std::mem::take(&mut self.due)
    }

    /// Safe to cancel.
    pub async fn until_news(&mut self) {
        while self.due.is_empty() {
            match self.reports.next().await {
                Some(report) => self.note(report),
                None => std::future::pending().await,
            }
        }
    }

    fn collect(&mut self) {
        // Tokio would otherwise hold back what is ready, once the task has used up its turn.
        while let Some(Some(report)) = tokio::task::unconstrained(self.reports.next()).now_or_never() {
            self.note(report);
        }
    }

    fn note(&mut self, (news, ended): Report) {
        self.due.extend(news);
        if let Some(key) = ended {
            self.set.remove(&key);
        }
    }
}
