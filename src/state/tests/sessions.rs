//! Commands that come twice, out of turn, or from a connection that has lost its session.

use super::*;

const MOVED: Attachment = Attachment(1);

fn numbered(held: Held, number: u64) -> Command {
    held.write(number, Action::Transact(vec![sequential("/n-")]))
}

#[test]
fn a_repeated_write_takes_effect_once_and_keeps_its_first_outcome() {
    let (mut machine, held) = Machine::new();
    machine.apply(numbered(held, 0)).unwrap();
    let first = (machine.nodes(), machine.session(held).outcome(0).cloned());
    assert_eq!(machine.apply(numbered(held, 0)), None);
    assert_eq!((machine.nodes(), machine.session(held).outcome(0).cloned()), first);
}

#[test]
fn a_write_that_overtakes_another_falls_away_until_its_turn() {
    let (mut machine, held) = Machine::new();
    let applied = [1, 0, 2, 1, 2].map(|number| machine.apply(numbered(held, number)).is_some());
    assert_eq!(applied, [false, true, false, true, true]);
    assert_eq!(machine.stat("/").unwrap().num_children, 1 + 3);
}

#[test]
fn a_refused_write_uses_up_its_number_and_stays_refused() {
    let (mut machine, held) = Machine::new();
    let orphan = held.write(0, Action::Transact(vec![create("/a/b")]));
    machine.apply(orphan.clone()).unwrap();
    machine.run(held, [create("/a")]);
    assert_eq!((machine.apply(orphan), machine.stat("/a/b")), (None, None));
    assert!(machine.session(held).outcome(0).unwrap().is_err());
}

#[test]
fn outcomes_are_kept_until_they_are_acknowledged() {
    let (mut machine, held @ Held { session, attachment }) = Machine::new();
    machine.run(held, ["/a", "/b", "/c"].map(create));
    machine.apply(Command::Write { session, attachment, number: 3, acknowledged: 2, action: Action::Transact(vec![]) });
    let session = machine.session(held);
    assert_eq!((0..9).filter(|number| session.outcome(*number).is_some()).collect::<Vec<_>>(), [2, 3]);
    assert_eq!((0..9).filter(|number| session.can_continue_from(*number)).collect::<Vec<_>>(), [2, 3, 4]);
}

#[test]
fn a_resume_fences_the_older_connections_writes_and_voids_its_expiry() {
    let (mut machine, old @ Held { session, .. }) = Machine::new();
    machine.run(old, [ephemeral("/mine")]);
    let attached = Effect::Attached { session, attachment: MOVED, fenced: Some(old.attachment) };
    assert_eq!(machine.apply(old.resume(MOVED)), Some(attached));
    for late in [numbered(old, 1), old.write(1, Action::Close), old.expire()] {
        assert_eq!((machine.apply(late), machine.changed()), (None, vec![]));
    }
    let new = Held { session, attachment: MOVED };
    assert_eq!(machine.apply(numbered(new, 1)), Some(Effect::Wrote { attachment: MOVED }));
    assert_eq!(machine.ephemerals(new), ["/mine"]);
}

#[test]
fn a_resume_is_lost_if_the_session_has_moved_or_ended_but_not_if_it_is_a_repeat() {
    let (mut machine, held) = Machine::new();
    let (rival, moved) = (Attachment(2), Held { attachment: MOVED, ..held });
    machine.apply(held.resume(MOVED));
    assert_eq!(machine.apply(held.resume(MOVED)), None);
    assert_eq!(machine.apply(held.resume(rival)), Some(Effect::ResumeLost { attachment: rival }));
    assert_eq!(machine.session(held).holder.attachment, MOVED);
    machine.apply(moved.expire());
    assert_eq!(machine.apply(moved.resume(rival)), Some(Effect::ResumeLost { attachment: rival }));
}

#[test]
fn the_end_of_a_session_removes_its_own_nodes_whatever_their_acl_and_says_why() {
    for cause in [Cause::SessionClosed, Cause::SessionExpired] {
        let (mut machine, held @ Held { session, attachment }) = Machine::new();
        let other = machine.open(&[]);
        machine.run(held, [ephemeral("/a"), ephemeral("/b"), ephemeral("/taken"), create("/kept")]);
        let read_only = [Acl::anyone(rollcall_sdk::Permissions::READ)];
        machine.run(other, [delete("/taken"), ephemeral("/taken"), set_acl("/", read_only)]);

        let end = if cause == Cause::SessionClosed { held.write(4, Action::Close) } else { held.expire() };
        assert_eq!(machine.apply(end.clone()), Some(Effect::Ended { session, attachment, cause }));
        assert_eq!(machine.changed(), ["/a", "/b"].map(|path| (ChangeKind::Deleted(cause), path)));
        assert_eq!((machine.apply(end), machine.apply(numbered(held, 4))), (None, None));
    }
}
