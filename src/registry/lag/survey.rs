//! One member's judgement of the consumers that are connected to it.

use std::collections::BTreeSet;
use std::time::Duration;

use ahash::AHashMap;
use rollcall_sdk::ServiceUrl;
use rollcall_sdk::dubbo::{self, Category, Root};
use rollcall_sdk::model::{Path, SessionId, Zxid};
use rollcall_sdk::wire::{ConsumerId, Departure, EntryId, List};
use serde::{Deserialize, Serialize};
use tokio::task::coop::consume_budget;

use super::Lag;
use crate::registry::feed::Feed;
use crate::registry::inquiry::Inquiry;
use crate::registry::{Catalog, Hub, Registry, lists};
use crate::service::Member;

/// Nobody has calls to this provider, so a consumer confirms its departure as soon as it has applied what came before.
const NOBODY: EntryId = EntryId(0);

#[derive(Default, Serialize, Deserialize)]
pub(in crate::registry) struct Survey {
    pub(super) connected: Vec<SessionId>,
    /// Each by the hash of its node's whole path.
    pub(super) consumers: Vec<(SessionId, EntryId, Lag)>,
}

impl Registry {
    /// With no service, only those that need attention.
    pub(in crate::registry) async fn survey(&self, member: &Member, root: &Root, service: Option<&str>) -> Survey {
        let (catalog, told) = (self.catalog(member), member.told_through());
        let services = match service {
            Some(service) => BTreeSet::from([service.into()]),
            None => self.hub.lock().suspect_services(&catalog, root, &told),
        };
        let mut survey = Survey { connected: told.keys().copied().collect(), consumers: Vec::new() };
        for name in services {
            consume_budget().await;
            let providers = Path::from(root.directory(&name, Category::Providers));
            let mut feeds = self.hub.lock().lag_of_feeds(&providers);
            if service.is_some() {
                self.ask_those_behind(member, &providers, &mut feeds).await;
            }
            let is_any_feed_wanted = service.is_some() || feeds.values().any(|lag| lag.needs_attention());
            let instances = catalog.applications(root, &name).into_iter().map(|name| root.instances(name).into());
            let watched: Vec<_> = instances.chain([providers]).collect();
            let tree = catalog.state.tree();
            let directory = tree.get(&root.directory(&name, Category::Consumers));
            for path in directory.map(|directory| directory.children().clone()).unwrap_or_default().paths() {
                consume_budget().await;
                let owner = tree.get(path).and_then(|node| node.owner());
                let Some((session, told)) = owner.and_then(|owner| told.get_key_value(&owner)) else { continue };
                let id = || ConsumerId::of(&ServiceUrl::from_node_name(path.name()).ok()?);
                let lag = match is_any_feed_wanted.then(id).flatten() {
                    Some(id) => feeds.get(&id).copied(),
                    None => self.lag_of_watcher(member, &catalog, &watched, *session, *told),
                };
                let wanted = lag.filter(|lag| service.is_some() || lag.needs_attention());
                survey.consumers.extend(wanted.map(|lag| (*session, EntryId::of(path), lag)));
            }
        }
        survey
    }

    /// Most of those have only not acknowledged yet.
    async fn ask_those_behind(&self, member: &Member, providers: &Path, feeds: &mut AHashMap<ConsumerId, Lag>) {
        let consumers: Vec<_> = feeds.iter().filter(|(_, lag)| **lag != Lag::Current).map(|(id, _)| *id).collect();
        if !consumers.is_empty() {
            let departure = Departure { provider: NOBODY, zxid: member.with_state(|state| state.zxid()) };
            let inquiry = Inquiry { directories: vec![providers.clone()], departure, consumers };
            let confirmed = self.inquire(member, inquiry).await.unwrap_or_default().confirmed;
            feeds.extend(confirmed.into_iter().map(|id| (id, Lag::Current)));
        }
    }

    fn lag_of_watcher(
        &self,
        member: &Member,
        catalog: &Catalog,
        directories: &[Path],
        session: SessionId,
        told: Zxid,
    ) -> Option<Lag> {
        let behind = |directory: &Path| {
            let last = catalog.state.tree().get(directory).map(|node| node.stat().pzxid).filter(|last| *last > told)?;
            let hub = self.hub.lock();
            Some(hub.timeline.age_of(hub.journal.first_change_after(directory, told).map_or(last, |at| at.min(last))))
        };
        let watched = directories.iter().filter(|directory| member.follows_by_watches(session, directory));
        Some(watched.map(behind).max()?.map_or(Lag::Told, Lag::Behind))
    }
}

impl Hub {
    fn lag_of(&self, feed: &Feed) -> Lag {
        let Some(applied) = feed.in_doubt_after() else { return Lag::Current };
        let followed = feed.followed().into_iter().flatten();
        let first = followed.filter_map(|list| self.journal.first_change_after(&list, applied)).min();
        let age = match first {
            _ if applied == Zxid(0) => Duration::MAX,
            Some(change) => self.timeline.age_of(change),
            None => return Lag::Current,
        };
        Lag::Behind(age.min(feed.opened.elapsed()))
    }

    fn lag_of_feeds(&self, providers: &Path) -> AHashMap<ConsumerId, Lag> {
        let followers = self.journal.followers_of(providers);
        let feeds =
            followers.filter_map(|(stream, feed)| Some((stream.0, self.streams.get(&stream)?.feeds.get(&feed)?)));
        // A consumer that has come back may have left a dead stream behind, so its latest one counts.
        let mut feeds: Vec<_> = feeds.collect();
        feeds.sort_unstable_by_key(|(stream, _)| *stream);
        feeds.into_iter().filter_map(|(_, feed)| Some((feed.consumer?, self.lag_of(feed)))).collect()
    }

    /// Those with a feed that is behind, or with a change that some session may not have been told of.
    fn suspect_services(&self, catalog: &Catalog, root: &Root, told: &AHashMap<SessionId, Zxid>) -> BTreeSet<String> {
        let feeds = self.streams.values().flat_map(|stream| stream.feeds.values());
        let behind = feeds.filter(|feed| feed.consumer.is_some() && self.lag_of(feed).needs_attention());
        let mut paths: BTreeSet<_> = behind.flat_map(Feed::followed).flatten().collect();
        // A session that has not spoken has no watches.
        let least_told = told.values().copied().filter(|zxid| *zxid > Zxid(0)).min();
        let Some(changed) = self.journal.changed_after(least_told.unwrap_or(catalog.state.zxid())) else {
            let services = catalog.state.tree().get(root.as_str()).into_iter().flat_map(|root| root.children().names());
            return services.map(dubbo::decode_service).collect();
        };
        paths.extend(changed);
        let of_providers = |list| matches!(list, List::Side(Category::Providers) | List::Instances);
        let lists = paths.iter().filter_map(|path| lists::parse(path));
        lists.filter(|(its_root, _, list)| its_root == root && of_providers(*list)).map(|(_, name, _)| name).collect()
    }
}
