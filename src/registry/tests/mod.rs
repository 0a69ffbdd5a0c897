//! Feeds over a real state and journal, with no network.

mod model;
mod mutated;

use bytes::Bytes;
use rollcall_sdk::dubbo::Root;
use rollcall_sdk::model::{NodeKind, Operation, Zxid};
use rollcall_sdk::wire::{self, Delta, EntryId, FeedMessage, Topic};
use rollcall_sdk::{Acl, Cause, Permissions};

use super::feed::{Feed, Source, Update};
use super::*;
use crate::state::tests::{Held, Machine, caller, create_with, delete, set_acl};
use crate::state::{Action, ChangeKind, Identity};

const FEED: FeedId = FeedId(1);
const STOCK: &str = "/dubbo/stock/providers";

fn topics() -> [Topic; 3] {
    let consumer = Topic::Providers { service: "stock".into(), application: None };
    [consumer, Topic::Service("stock".into()), Topic::Everything]
}

fn pull(feed: &mut Feed, state: &State, journal: &mut Journal) -> Option<Update> {
    feed.pull(FEED, &mut Source { caller: &caller(&[]), state, derived: &Default::default(), journal })
}

fn register(path: &str) -> Operation {
    create_with(path, |create| (create.kind, create.parents, create.replace) = (NodeKind::Ephemeral, true, true))
}

/// Records this many mebibytes of coming and going in a service that nobody follows.
fn churn(journal: &mut Journal, zxid: Zxid, mebibytes: usize) {
    let path = format!("/dubbo/noise/providers/{}", "x".repeat(1 << 18)).into();
    let came = Change { kind: ChangeKind::Created, path, acl: Default::default(), parent_acl: None, owner: None };
    let went = Change { kind: ChangeKind::Deleted(Cause::Deleted), ..came.clone() };
    (0..4 * mebibytes).for_each(|_| [&came, &went].into_iter().for_each(|change| journal.record(zxid, change)));
}

/// The deltas' frames, without their lengths.
fn frames(update: Update) -> Vec<Bytes> {
    update.deltas.into_iter().map(|delta| delta.into_frame().split_off(size_of::<u32>())).collect()
}

/// One member, with a session that may do anything.
struct Bench {
    machine: Machine,
    journal: Journal,
    held: Held,
}

impl Bench {
    fn with_providers(names: impl IntoIterator<Item = impl std::fmt::Display>) -> Bench {
        let (mut machine, _) = Machine::new();
        let mut bench = Bench { held: machine.open(&[Identity::Operator]), machine, journal: Journal::default() };
        bench.write(names.into_iter().map(|name| register(&format!("{STOCK}/{name}"))).collect::<Vec<_>>());
        bench
    }

    fn write(&mut self, operations: impl Into<Vec<Operation>>) {
        self.machine.multi(self.held, operations).unwrap();
        self.record();
    }

    fn record(&mut self) {
        self.machine.changes.iter().for_each(|change| self.journal.record(self.machine.state.zxid(), change));
        self.journal.announce(drop);
    }

    /// A consumer's feed that has had its first list.
    fn subscribe(&mut self) -> Feed {
        let mut feed = Feed::new(&Root::default(), &topics()[0], None);
        feed.followed().into_iter().for_each(|list| self.journal.follow(list, (StreamId(1), FEED)));
        self.pull(&mut feed).unwrap();
        feed
    }

    fn pull(&mut self, feed: &mut Feed) -> Option<Update> {
        pull(feed, &self.machine.state, &mut self.journal)
    }

    fn only_frame(&mut self, feed: &mut Feed) -> Bytes {
        let [frame] = frames(self.pull(feed).unwrap()).try_into().unwrap();
        frame
    }
}

#[test]
fn replacing_one_provider_costs_under_a_kilobyte_however_long_the_list() {
    let name = |number: usize| format!("{number:0400}");
    let costs = [1, 3000].map(|length| {
        let mut bench = Bench::with_providers((0..length).map(name));
        let mut feed = bench.subscribe();
        bench.write([delete(&format!("{STOCK}/{}", name(0))), register(&format!("{STOCK}/{}", name(9999)))]);
        let update = bench.pull(&mut feed).unwrap();
        wire::frame(&update.header).len() + frames(update).concat().len()
    });
    assert!(costs[0] == costs[1] && (400..1000).contains(&costs[1]), "{costs:?}");
}

#[test]
fn subscribers_that_need_the_same_changes_share_their_bytes() {
    let mut bench = Bench::with_providers(["a"]);
    let (mut first, mut laggard) = (bench.subscribe(), bench.subscribe());
    bench.write([register("/elsewhere")]);
    let mut second = bench.subscribe();
    bench.write([register(&format!("{STOCK}/b"))]);
    let shared = bench.only_frame(&mut first);
    assert_eq!(bench.only_frame(&mut second).as_ptr(), shared.as_ptr());

    // The shared bytes are still being sent, but no longer reach the present.
    bench.write([register(&format!("{STOCK}/c"))]);
    assert_eq!(wire::decode::<Delta>(&bench.only_frame(&mut laggard)).unwrap().added.len(), 2);
}

#[test]
fn a_slow_subscriber_gets_one_delta_with_the_last_word_on_each_entry() {
    let mut bench = Bench::with_providers(["left", "returned", "steady"]);
    let mut feed = bench.subscribe();
    bench.write(["left", "returned"].map(|name| delete(&format!("{STOCK}/{name}"))));
    bench.write([register(&format!("{STOCK}/returned"))]);
    let frame = bench.only_frame(&mut feed);
    let Delta { complete, added, removed, .. } = wire::decode(&frame).unwrap();
    assert_eq!((complete, added, removed), (false, vec!["returned"], vec![(EntryId::of("left"), Cause::Unregistered)]));
    assert!(bench.pull(&mut feed).is_none());
}

#[test]
fn a_subscriber_behind_the_journal_gets_the_whole_list_and_the_recent_causes() {
    let mut bench = Bench::with_providers(["forgotten", "steady"]);
    let mut feed = bench.subscribe();
    bench.write([delete(&format!("{STOCK}/forgotten"))]);
    churn(&mut bench.journal, bench.machine.state.zxid(), 9);
    let brief = bench.machine.open(&[]);
    bench.machine.run(brief, [register(&format!("{STOCK}/closed"))]);
    bench.record();
    bench.machine.act(brief, Action::Close);
    bench.record();
    let frame = bench.only_frame(&mut feed);
    let Delta { complete, added, removed, .. } = wire::decode(&frame).unwrap();
    assert_eq!((complete, added, removed), (true, vec!["steady"], vec![(EntryId::of("closed"), Cause::SessionClosed)]));
}

#[test]
fn a_quiet_service_in_a_busy_cluster_still_gets_deltas() {
    let mut bench = Bench::with_providers(["steady"]);
    let mut feed = bench.subscribe();
    bench.write([register("/elsewhere")]);
    churn(&mut bench.journal, bench.machine.state.zxid(), 9);
    bench.write([register(&format!("{STOCK}/new"))]);
    assert_eq!(wire::decode::<Delta>(&bench.only_frame(&mut feed)).unwrap().added, ["new"]);
}

#[test]
fn a_feed_that_asked_for_a_zxid_is_told_when_it_is_reached() {
    let mut bench = Bench::with_providers(["steady"]);
    let mut feed = bench.subscribe();
    let wanted = Zxid(bench.machine.state.zxid().0 + 1);
    feed.owed = Some(wanted);
    assert!(bench.pull(&mut feed).is_none() && feed.is_ahead_of(&bench.machine.state));
    bench.write([register("/elsewhere")]);
    let header = bench.pull(&mut feed).unwrap().header;
    assert!(matches!(header, FeedMessage::Update { zxid, deltas: 0, .. } if zxid == wanted), "{header:?}");
}

#[test]
fn no_topic_hints_at_changes_in_a_directory_that_may_not_be_read() {
    for topic in topics() {
        let mut bench = Bench::with_providers(["a"]);
        bench.write([set_acl(STOCK, [Acl::anyone(Permissions::CREATE)])]);
        let mut feed = Feed::new(&Root::default(), &topic, None);
        bench.pull(&mut feed).unwrap();
        bench.write([register(&format!("{STOCK}/b")), delete(&format!("{STOCK}/a"))]);
        assert!(bench.pull(&mut feed).is_none(), "{topic:?}");
    }
}
