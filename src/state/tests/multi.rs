//! Writes of several operations.

use rollcall_sdk::model::Failure;

use super::*;

#[test]
fn operations_see_earlier_ones_and_share_a_zxid() {
    let (mut machine, held) = Machine::new();
    let operations = [create("/a"), at(0, set("/a", "x")), at(1, check("/a")), create("/a/b"), delete("/a/b")];
    let stats: Vec<_> = machine.multi(held, operations).unwrap().iter().map(|outcome| outcome.stat).collect();
    assert_eq!(stats.iter().map(|stat| stat.version).collect::<Vec<_>>(), [0, 1, 1, 0, 0]);
    assert!(stats.iter().all(|stat| stat.mzxid == machine.state.zxid()));
    use ChangeKind::*;
    let expected = [(Created, "/a"), (DataSet, "/a"), (Created, "/a/b"), (Deleted(Cause::Deleted), "/a/b")];
    assert_eq!(machine.changed(), expected);
    assert_eq!(machine.multi(held, []), Ok(vec![]));
}

#[test]
fn a_failure_undoes_nodes_numbers_owners_and_reap_times() {
    let (mut machine, held) = Machine::new();
    let other = machine.open(&[]);
    machine.run(held, [create("/q"), ephemeral("/mine"), create_as("/brief", NodeKind::Ttl(1))]);
    machine.run(other, [ephemeral("/theirs")]);
    let before = machine.nodes();

    let mut operations = vec![sequential("/q/"), set("/q", "x"), ephemeral("/new")];
    operations.extend(["/mine", "/theirs", "/brief"].map(delete));
    operations.extend([create_as("/briefer", NodeKind::Ttl(1)), at(0, check("/q")), delete("/absent")]);
    assert_eq!(machine.multi(held, operations), Err(Failure { step: 7, error: NodeError::BadVersion }));

    assert_eq!((machine.nodes(), machine.changed()), (before, vec![]));
    assert_eq!([machine.ephemerals(held), machine.ephemerals(other)], [["/mine"], ["/theirs"]]);
    assert_eq!(machine.state.tree().due_for_reaping(i64::MAX).collect::<Vec<_>>(), [&"/brief".into()]);
    assert_eq!(machine.attempt(held, sequential("/q/")).unwrap().sequence, Some(0));
}

#[test]
fn a_session_owns_only_what_is_ephemeral_at_the_end() {
    let (mut machine, held) = Machine::new();
    let operations = [ephemeral("/a"), delete("/a"), create("/a"), create("/b"), delete("/b"), ephemeral("/b")];
    machine.multi(held, operations).unwrap();
    machine.apply(held.expire());
    assert_eq!(machine.changed(), [(ChangeKind::Deleted(Cause::SessionExpired), "/b")]);
}
