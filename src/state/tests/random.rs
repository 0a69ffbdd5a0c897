//! What holds after any commands at all.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rollcall_sdk::Permissions;

use super::*;

/// A command for one of the sessions that have been opened, which may have moved or ended since.
#[derive(Clone, Debug)]
enum Step {
    Open,
    Resume,
    Expire,
    Write(Action),
    /// The previous command again.
    Repeat,
    Reap(Path),
}

/// Each step with its session, and with how far the leader's clock moves before it.
type Script = Vec<(Step, Index, i64)>;

fn path() -> impl Strategy<Value = Path> + Clone {
    let good = select(&["/a", "/b", "/a/a", "/a/b", "/b/a", "/a/a/a"][..]);
    let odd =
        select(&["", "/", "//", "a", "a/b", "/a/", "//a", "/a//b", "/a/..", "/\0", "/é", "/😀/a", "/zookeeper"][..]);
    prop_oneof![6 => good, 1 => odd].prop_map(Path::from)
}

fn operation() -> impl Strategy<Value = Operation> {
    let entries = vec![Acl::anyone(Permissions::ALL), Acl::creator(Permissions::ALL), Acl::anyone(Permissions(21))];
    let acl = vec(select(entries), 0..3);
    let version = || option::weighted(0.2, 0..2);
    let ttl = select(&[0, 1, 3000, u64::MAX][..]).prop_map(NodeKind::Ttl);
    let kind =
        prop_oneof![3 => select(&[NodeKind::Persistent, NodeKind::Ephemeral, NodeKind::Container][..]), 1 => ttl];
    let create = (path(), option::weighted(0.2, acl.clone()), kind, prop::bool::weighted(0.2), any::<[bool; 2]>());
    prop_oneof![
        5 => create.prop_map(|(path, acl, kind, sequential, [parents, replace])| {
            Operation::Create(Create { path, data: None, acl, kind, sequential, parents, replace })
        }),
        3 => (path(), version(), prop::bool::weighted(0.2))
            .prop_map(|(path, version, owned)| Operation::Delete { path, version, owned }),
        1 => path().prop_map(|path| set(&path, "data")),
        1 => path().prop_map(|path| Operation::Set { path, data: Some(vec![0; 1000].into()), version: None }),
        1 => (path(), acl, version()).prop_map(|(path, acl, version)| Operation::SetAcl { path, acl, version }),
        1 => (path(), version()).prop_map(|(path, version)| Operation::Check { path, version }),
    ]
}

fn script() -> impl Strategy<Value = Script> {
    let authenticate = Step::Write(Action::Authenticate(vec![Identity::digest("ann:secret")]));
    let rare = vec![Step::Open, Step::Open, Step::Resume, Step::Expire, Step::Write(Action::Close), authenticate];
    let step = prop_oneof![
        12 => vec(operation(), 1..3).prop_map(|operations| Step::Write(Action::Transact(operations))),
        2 => path().prop_map(Step::Reap),
        2 => select(rare),
        1 => Just(Step::Repeat),
    ];
    vec((step, any::<Index>(), -1000..3000i64), 0..60)
}

#[derive(Clone)]
struct Player {
    machine: Machine,
    sessions: Vec<Held>,
    last: Command,
}

impl Player {
    fn new() -> Self {
        let (machine, held) = Machine::new();
        Player { machine, sessions: vec![held], last: Command::Reap { path: "/".into() } }
    }

    fn play(&mut self, script: &Script) {
        for (step, index, elapsed) in script {
            let held @ Held { session, attachment } = *index.get(&self.sessions);
            let fresh = Attachment(self.machine.state.zxid().0);
            let number = self.machine.state.session(session).map_or(0, Session::next_write);
            self.last = match step.clone() {
                Step::Open => Command::Open { password: Password([1; 16]), holder: holder(fresh, &[]) },
                Step::Resume => held.resume(fresh),
                Step::Expire => held.expire(),
                Step::Write(action) => Command::Write { session, attachment, number, acknowledged: number / 2, action },
                Step::Repeat => self.last.clone(),
                Step::Reap(path) => Command::Reap { path },
            };
            let before = self.machine.clone();
            self.machine.now += elapsed;
            if let Some(Effect::Attached { session, attachment, .. }) = self.machine.apply(self.last.clone()) {
                self.sessions.push(Held { session, attachment });
            }
            assert_changes_explain(&before, &self.machine);
            assert_consistent(&self.machine.state);
        }
    }
}

/// Watches and feeds learn of the tree only through its changes.
fn assert_changes_explain(before: &Machine, after: &Machine) {
    assert!(after.state.zxid > before.state.zxid && after.state.time >= before.state.time);
    if after.changes.is_empty() {
        return assert_eq!(before.nodes(), after.nodes());
    }
    let paths = |machine: &Machine| machine.nodes().into_iter().map(|(path, _)| path).collect::<BTreeSet<_>>();
    let mut expected = paths(before);
    for Change { kind, path, .. } in &after.changes {
        let was_possible = match kind {
            ChangeKind::Created => expected.insert(path.clone()),
            ChangeKind::Deleted(_) => expected.remove(path),
            ChangeKind::DataSet | ChangeKind::AclSet => expected.contains(path),
        };
        assert!(was_possible, "{kind:?} {path}");
    }
    assert_eq!(paths(after), expected);
}

pub(super) fn assert_consistent(state: &State) {
    let nodes: Vec<_> = state.tree.walk("/").collect();
    assert_eq!(nodes.len(), state.tree.len(), "every node can be reached");
    for (path, node) in &nodes {
        assert!(path.is_valid() && (node.owner().is_none() || node.children().is_empty()), "{path}");
        assert!(node.children().paths().all(|child| child.parent() == Some(path) && state.tree.get(child).is_some()));
    }
    assert_eq!(state.tree.size(), nodes.iter().map(|(path, node)| tree::size_of_node(path, node)).sum::<usize>());
    let owned: BTreeSet<_> = nodes.iter().filter_map(|(path, node)| Some((node.owner()?, *path))).collect();
    let tracked = state.sessions().flat_map(|(id, session)| session.ephemerals().map(move |path| (id, path)));
    assert_eq!(tracked.collect::<BTreeSet<_>>(), owned);
    let kept = state.sessions().map(|(_, session)| session.clone().count_outcomes());
    assert_eq!(kept.sum::<usize>(), state.kept_outcomes);
    let reapable: BTreeSet<_> = nodes.iter().filter_map(|(path, node)| Some((node.reap_time()?, *path))).collect();
    assert!(state.tree.due_for_reaping(i64::MAX).eq(reapable.into_iter().map(|(_, path)| path)));
}

pub(super) fn image(state: &State) -> Vec<u8> {
    let mut bytes = Vec::new();
    state.write_image(&mut bytes).unwrap();
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_restored_image_goes_on_as_the_original_does_and_a_clone_stands_still(early in script(), late in script()) {
        let mut original = Player::new();
        original.play(&early);
        let (clone, taken) = (original.machine.state.clone(), image(&original.machine.state));
        let mut restored = original.clone();
        restored.machine.state = State::read_image(&mut taken.as_slice()).unwrap();
        assert_consistent(&restored.machine.state);

        original.play(&late);
        restored.play(&late);
        prop_assert_eq!(original.machine.nodes(), restored.machine.nodes());
        prop_assert_eq!(image(&original.machine.state), image(&restored.machine.state));
        prop_assert_eq!(image(&clone), taken);
        assert_consistent(&clone);
    }
}

#[test]
fn an_image_that_is_cut_short_is_refused() {
    let (mut machine, held) = Machine::new();
    machine.run(held, [create("/a"), ephemeral("/a/b")]);
    let whole = image(&machine.state);
    assert!((0..whole.len()).all(|length| State::read_image(&mut &whole[..length]).is_err()));
}
