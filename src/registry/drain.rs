//! Waits, on the provider's member, until no consumer on any member can still call a provider that is gone.

use std::borrow::Cow;
use std::time::Duration;

use ahash::AHashMap;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rollcall_sdk::dubbo::Category;
use rollcall_sdk::model::{NodeError, Path, Permissions, SessionId};
use rollcall_sdk::wire::{self, ConsumerId, Departure, DrainRequest};
use rollcall_sdk::{Consumer, DrainReport, ServiceUrl};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::inquiry::{self, Findings, Inquiry};
use super::{Question, Registry};
use crate::consensus::MemberId;
use crate::service::{Awareness, Member};
use crate::state::{Caller, State};

/// The least time between two inquiries of one member.
const PAUSE: Duration = Duration::from_millis(20);
/// However near the deadline, members have this long to name their watchers. The client waits a second past it.
const FIRST_HEARING: Duration = Duration::from_millis(600);

/// A consumer that has to be waited for.
struct Awaited {
    who: Consumer,
    /// Its nodes, of which a session may have several. When all are gone, it has unsubscribed.
    nodes: Vec<Path>,
    /// For one that cannot confirm: what it is known to have learnt, and since when.
    awareness: (Awareness, Instant),
}

struct Tally {
    confirming: AHashMap<ConsumerId, Awaited>,
    watching: AHashMap<SessionId, Awaited>,
    confirmed: usize,
}

/// What came of asking one member.
enum Heard {
    Findings(Findings),
    /// It is there, as far as is known, but did not answer in time.
    Nothing,
    Unreachable,
}

impl Registry {
    /// The provider must be gone from this member's tree already. `settle` is how long a consumer that cannot
    /// confirm may take to act on what it has been told.
    pub async fn drain(
        &self,
        member: &Member,
        caller: &Caller,
        request: DrainRequest,
        deadline: Instant,
        settle: Duration,
    ) -> Result<DrainReport, NodeError> {
        let (started, DrainRequest { root, service, provider, applications, .. }) = (Instant::now(), request);
        let instances = applications.iter().map(|application| root.instances(application));
        let directories = std::iter::once(root.directory(&service, Category::Providers)).chain(instances);
        let directories: Vec<_> = directories.map(Path::from).collect();
        // A copy, so that consumers' URLs are parsed with no lock held.
        let state = member.with_state(State::clone);
        let mut nodes = directories.iter().filter_map(|directory| state.tree().get(directory));
        nodes.try_for_each(|node| caller.require(Permissions::READ, node.acl()))?;
        let last_change = |directory: &Path| Some(state.tree().get(directory)?.stat().pzxid);
        let zxid = directories.iter().map(|directory| last_change(directory).unwrap_or(state.zxid())).max();
        let departure = Departure { provider, zxid: zxid.unwrap_or_default() };
        let mut tally = Tally::of(&state, &root.directory(&service, Category::Consumers), caller)?;
        drop(state);

        let ask = |whom: MemberId, tally: &Tally, pause: Duration| {
            let inquiry = Inquiry {
                directories: directories.clone(),
                departure,
                consumers: tally.confirming.keys().copied().collect(),
            };
            async move {
                sleep(pause).await;
                (whom, self.ask(member, whom, &inquiry).await)
            }
        };
        // Each member is heard at least once, since only it knows of watchers that have no consumer node.
        let mut unheard = member.members();
        let mut inquiries: FuturesUnordered<_> =
            unheard.iter().map(|whom| ask(*whom, &tally, Duration::ZERO)).collect();
        let hearing_deadline = deadline.max(started + FIRST_HEARING);
        while !(unheard.is_empty() && tally.is_settled(settle))
            && let Ok(Some((whom, heard))) =
                timeout_at(if unheard.is_empty() { deadline } else { hearing_deadline }, inquiries.next()).await
        {
            if !matches!(heard, Heard::Nothing) || started.elapsed() >= member.limits().patience {
                unheard.retain(|other| *other != whom);
            }
            let findings = if let Heard::Findings(findings) = heard { findings } else { Findings::default() };
            member.with_state(|state| tally.update(state, findings));
            let only_settling = tally.confirming.is_empty() && unheard.is_empty();
            inquiries.push(ask(whom, &tally, if only_settling { inquiry::PATIENCE } else { PAUSE }));
        }
        Ok(tally.into_report(settle))
    }

    async fn ask(&self, member: &Member, whom: MemberId, inquiry: &Inquiry) -> Heard {
        let _slot = self.inquiry_slots.acquire().await;
        match timeout(
            inquiry::PATIENCE + member.limits().long_round,
            member.ask_observer(whom, wire::to_bytes(&Question::Drain(Cow::Borrowed(inquiry)))),
        )
        .await
        {
            Ok(Some(answer)) => {
                wire::decode::<Option<Findings>>(&answer).ok().flatten().map_or(Heard::Nothing, Heard::Findings)
            }
            Ok(None) => Heard::Unreachable,
            Err(_) => Heard::Nothing,
        }
    }
}

impl Tally {
    /// Every consumer that is registered now. One that registers later starts from a list without the provider.
    fn of(state: &State, directory: &str, caller: &Caller) -> Result<Tally, NodeError> {
        let mut tally = Tally { confirming: AHashMap::new(), watching: AHashMap::new(), confirmed: 0 };
        let Some(consumers) = state.tree().get(directory) else {
            return Ok(tally);
        };
        caller.require(Permissions::READ, consumers.acl())?;
        for path in consumers.children().paths() {
            let Some(session) = state.tree().get(path).and_then(|node| node.stat().ephemeral_owner) else { continue };
            let url = ServiceUrl::from_node_name(path.name()).ok();
            let Some(mut awaited) = Awaited::of(state, session) else { continue };
            awaited.who.application = url.as_ref().and_then(ServiceUrl::application).map(Into::into);
            let known = match url.as_ref().and_then(ConsumerId::of) {
                Some(id) => tally.confirming.entry(id).or_insert(awaited),
                None => tally.watching.entry(session).or_insert(awaited),
            };
            known.nodes.push(path.clone());
        }
        Ok(tally)
    }

    fn update(&mut self, state: &State, Findings { confirmed, watchers }: Findings) {
        self.confirmed += confirmed.iter().filter_map(|id| self.confirming.remove(id)).count();
        for (session, awareness) in watchers {
            if !self.watching.contains_key(&session) {
                self.watching.extend(Awaited::of(state, session).map(|awaited| (session, awaited)));
            }
            // Dubbo 3 may sleep both before it reads a list and after, so reading starts the settle time anew.
            if let Some(watcher) = self.watching.get_mut(&session).filter(|watcher| awareness > watcher.awareness.0) {
                watcher.awareness = (awareness, Instant::now());
            }
        }
        self.confirming.retain(|_, awaited| awaited.is_present(state));
        self.watching.retain(|_, awaited| awaited.is_present(state));
    }

    fn is_settled(&self, settle: Duration) -> bool {
        self.confirming.is_empty() && self.watching.values().all(|watcher| watcher.has_settled(settle))
    }

    fn into_report(self, settle: Duration) -> DrainReport {
        let mut report = DrainReport { confirmed: self.confirmed, ..DrainReport::default() };
        for awaited in self.confirming.into_values().chain(self.watching.into_values()) {
            if awaited.has_settled(settle) { &mut report.unconfirmed } else { &mut report.stragglers }
                .push(awaited.who);
        }
        report.unconfirmed.sort();
        report.stragglers.sort();
        report
    }
}

impl Awaited {
    fn of(state: &State, session: SessionId) -> Option<Awaited> {
        let address = state.session(session)?.holder.caller.address().to_string();
        Some(Awaited {
            who: Consumer { session, address, application: None },
            nodes: Vec::new(),
            awareness: (Awareness::Unaware, Instant::now()),
        })
    }

    fn is_present(&self, state: &State) -> bool {
        state.session(self.who.session).is_some()
            && (self.nodes.is_empty() || self.nodes.iter().any(|path| state.tree().get(path).is_some()))
    }

    fn has_settled(&self, settle: Duration) -> bool {
        let (awareness, since) = self.awareness;
        awareness > Awareness::Unaware && since.elapsed() >= settle
    }
}
