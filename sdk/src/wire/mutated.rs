//! What is read must write back the same, since a member puts it in the log and every member must read it there.

use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::*;
use crate::dubbo::{Category, Root};
use crate::model::*;
use crate::mutation::survives;

fn reads_back<T: Serialize + DeserializeOwned>(samples: &[T]) {
    survives(&samples.iter().map(to_bytes).collect::<Vec<_>>(), |bytes| {
        let Ok(written) = decode::<T>(bytes).map(|value| to_bytes(&value)) else { return false };
        assert_eq!(to_bytes(&decode::<T>(&written).unwrap()), written);
        true
    });
}

const DEPARTURE: Departure = Departure { provider: EntryId(u64::MAX), zxid: Zxid(1 << 50) };

#[test]
fn hellos() {
    let (root, name) = (|| "a".parse::<Root>().unwrap(), || "a.B".to_owned());
    let resume = Resume { session: SessionId(7), password: Password([1; 16]), next_write: 300 };
    let target = Target { root: root(), service: name(), address: "h:1".into() };
    let since = Some(UNIX_EPOCH + Duration::from_secs(1 << 33));
    let (provider, applications) = (DEPARTURE.provider, vec![name()]);
    let purposes = [
        Purpose::Session { timeout_ms: 6000, resume: Some(resume) },
        Purpose::Feeds,
        Purpose::Status,
        Purpose::Members,
        Purpose::Tokens,
        Purpose::Backup { allow_stale: true },
        Purpose::Change(ClusterChange::Add { id: 4, address: "h:1".into(), observer: false }),
        Purpose::Drain(DrainRequest { root: root(), service: name(), provider, applications, patience_ms: 9 }),
        Purpose::Order(Order::Govern(target, Measure::Weight(Some(5)))),
        Purpose::Order(Order::IssueToken(Token { name: name(), role: TokenRole::Viewer }, TokenHash::of(""))),
        Purpose::History(root(), HistoryQuery { service: Some(name()), since, limit: Some(1), ..Default::default() }),
        Purpose::Calls { root: root(), age_ms: 2500 },
    ];
    reads_back(&purposes.map(|purpose| Hello { credentials: vec!["u:p".into()], purpose }));
}

#[test]
fn requests_and_replies_of_sessions() {
    let (path, acl, stat) = (|| Path::from("/a/b"), || vec![Acl::anyone(Permissions::ALL)], Stat::default());
    reads_back(&[
        Request::Write(vec![
            Operation::Create(Create { acl: Some(acl()), kind: NodeKind::Ttl(1 << 33), ..Create::new(path()) }),
            Operation::Set { path: path(), data: Some("data".into()), version: Some(1) },
            Operation::Delete { path: path(), version: None, owned: true },
        ]),
        Request::Read(Read::Children { path: path(), watch: true }),
        Request::Read(Read::RestoreWatches { since: DEPARTURE.zxid, watches: vec![(path(), WatchKind::Data)] }),
        Request::Acknowledge(70_000),
        Request::Ping,
    ]);
    let answers = [
        Answer::Written(Ok(vec![Outcome { stat, sequence: Some(1) }])),
        Answer::Written(Err(Failure { step: 1, error: NodeError::NoNode })),
        Answer::Data(Some("data".into()), stat),
        Answer::Children(Names(vec!["a".to_owned()]), stat),
        Answer::Acl(acl(), stat),
    ];
    let event = SessionMessage::Event(Event { kind: EventKind::Created, path: path() });
    reads_back(&Vec::from_iter(
        answers.map(|answer| SessionMessage::Reply(Zxid(1), answer)).into_iter().chain([event]),
    ));
}

#[test]
fn feeds() {
    let (feed, zxid) = (FeedId(1), DEPARTURE.zxid);
    let topic = Topic::Providers { service: "a.B".into(), application: Some("shop".into()) };
    reads_back(&[
        FeedRequest::Subscribe { feed, root: Root::default(), topic, since: None, consumer: Some(ConsumerId(9)) },
        FeedRequest::Confirm { feed, departure: DEPARTURE },
        FeedRequest::Applied { feed, zxid },
    ]);
    reads_back(&[
        FeedMessage::Update { feed, zxid, renewed: Renewed::Derived, deltas: 2 },
        FeedMessage::Inquire { feed, departure: DEPARTURE },
    ]);
    let (entry, removed) = (List::rule_entry("/a", b"b: c"), vec![(DEPARTURE.provider, Cause::Drained)]);
    let delta = Delta { service: "a.B", list: List::Rules, complete: true, added: vec![&entry], removed };
    survives(&[to_bytes(&delta)], |bytes| {
        decode::<Delta>(bytes)
            .is_ok_and(|delta| delta.added.into_iter().all(|one| List::read_rule_entry(one).is_some()))
    });
}

#[test]
fn packed_lists() {
    let names: Vec<_> = (0..20).map(|number| format!("{number:a>100}")).collect();
    survives(&[to_bytes(&pack(&to_bytes(&names)).unwrap())], |bytes| {
        unpack(bytes).is_ok() & decode::<Names>(bytes).is_ok()
    });
}

#[test]
fn statistics_and_answers_to_operators() {
    let mut calls = Calls::default();
    [1, 900, u64::MAX].into_iter().for_each(|micros| calls.record(micros > 1, Duration::from_micros(micros)));
    let callee = Callee { service: "a.B".into(), reported_by: Category::Consumers, address: None, method: None };
    reads_back(&[(callee, calls)]);
    reads_back(&[vec![HistoryEvent {
        number: 1,
        time: UNIX_EPOCH + Duration::from_secs(1 << 33),
        root: Some(Root::default()),
        subject: Subject::default(),
        happening: Happening::Left(Cause::Replaced),
        client: Some([127, 0, 0, 1].into()),
        by: Some("ann".into()),
    }]]);
    reads_back(&[Ok(Receipt::default()), Err(OrderError::Refused(NodeError::NoAuth))]);
    let straggler = Consumer { session: SessionId(7), address: "h".into(), application: None };
    reads_back(&[DrainReport { stragglers: vec![straggler], ..DrainReport::default() }]);
}

#[test]
fn a_stream_yields_only_what_is_in_it() {
    survives(&[[frame(&VERSION), frame(&Request::Ping), frame(&"text")].concat()], |bytes| {
        let (mut reader, mut rest) = (FrameReader::new(bytes, MAX_REQUEST_BYTES), bytes);
        while let Ok(frame) = reader.next_bytes().now_or_never().unwrap() {
            rest = rest[4..].strip_prefix(&frame[..]).unwrap();
        }
        rest.is_empty()
    });
}
