//! What a write may use up.

use rollcall_sdk::Permissions;
use rollcall_sdk::wire::Measure;

use super::super::session::{ASSURED_OUTCOMES, MAX_EPHEMERALS, MAX_KEPT_OUTCOMES};
use super::*;

fn open_within(machine: &mut Machine, identities: &[Identity], max_tree_size: usize) -> Held {
    let held = machine.open(identities);
    crate::state::held_session(&mut machine.state.sessions, held.session, held.attachment)
        .unwrap()
        .holder
        .max_tree_size = max_tree_size;
    held
}

#[test]
fn a_full_tree_takes_only_what_does_not_grow_it() {
    let (mut machine, roomy) = Machine::new();
    machine.run(roomy, [create("/a"), set("/a", "four"), ephemeral("/e"), create("/spare")]);
    let full = open_within(&mut machine, &[], 0);
    let take_over =
        |data: &'static str| create_with("/e", |create| (create.replace, create.data) = (true, Some(data.into())));
    let growths = [
        create("/b"),
        create_with("/b/c", |create| create.parents = true),
        take_over("more"),
        set("/a", "longer"),
        set_acl("/a", [Acl::anyone(Permissions::READ)]),
    ];
    machine.refuses(full, growths.map(|operation| (operation, NodeError::TreeFull)));
    machine.refuses(full, [(create("/a"), NodeError::NodeExists)]);
    machine.run(full, [take_over(""), set("/a", "FOUR"), set("/a", "")]);
    assert!(machine.multi(full, [delete("/spare"), create("/other")]).is_ok());
    machine.run(full, [delete("/other")]);
}

#[test]
fn operators_and_orders_have_room_in_a_full_tree() {
    let (mut machine, _) = Machine::new();
    let (operator, anyone) = (open_within(&mut machine, &[Identity::Operator], 0), open_within(&mut machine, &[], 0));
    machine.run(operator, [create("/a")]);
    let target = Target { root: Default::default(), service: "a.B".into(), address: "h:1".into() };
    machine.act(anyone, Action::Govern(Order::Govern(target, Measure::Disable).into(), vec![create("/b")]));
    assert!(machine.stat("/b").is_some());
}

#[test]
fn a_session_at_its_limit_can_only_exchange_its_ephemeral_nodes() {
    let (mut machine, held) = Machine::new();
    // Names with no nodes, which count the same and are far quicker to make.
    let session = crate::state::held_session(&mut machine.state.sessions, held.session, held.attachment).unwrap();
    session.ephemerals.extend((1..MAX_EPHEMERALS).map(|number| Path::from(number.to_string())));
    let failure = machine.multi(held, [ephemeral("/a"), ephemeral("/b")]).unwrap_err();
    assert_eq!((failure.step, failure.error), (1, NodeError::TooManyEphemerals));
    machine.run(held, [ephemeral("/a"), create("/lasting")]);
    machine.refuses(held, [(ephemeral("/b"), NodeError::TooManyEphemerals)]);
    machine.run(held, [create_with("/a", |create| (create.kind, create.replace) = (NodeKind::Ephemeral, true))]);
    assert!(machine.multi(held, [delete("/a"), ephemeral("/b")]).is_ok());
}

#[test]
fn a_session_keeps_only_so_many_outcomes() {
    let (mut machine, held) = Machine::new();
    let checks = vec![check("/"); MAX_KEPT_OUTCOMES / 4];
    let errors = [(); 5].map(|()| machine.multi(held, checks.clone()).err().map(|failure| failure.error));
    assert_eq!(errors, [None, None, None, None, Some(NodeError::TooManyOperations)]);
    let Held { session, attachment } = held;
    machine.apply(Command::Write { session, attachment, number: 5, acknowledged: 1, action: Action::Transact(checks) });
    assert!(machine.session(held).outcome(5).unwrap().is_ok());
}

#[test]
fn all_sessions_together_keep_only_so_many_outcomes() {
    let (mut machine, _) = Machine::new();
    let [first, second, modest] = [(); 3].map(|()| open_within(&mut machine, &[], 0));
    for greedy in [first, second] {
        machine.multi(greedy, vec![check("/"); MAX_KEPT_OUTCOMES]).unwrap();
    }
    machine.run(modest, vec![check("/"); ASSURED_OUTCOMES]);
    assert_eq!(machine.multi(modest, vec![check("/"); 3]).unwrap_err().error, NodeError::TooManyOperations);
    machine.run(modest, vec![check("/"); 2]);
    machine.apply(first.expire());
    machine.run(modest, vec![check("/"); 3]);
}

#[test]
fn missing_parents_cannot_multiply_a_write_without_limit() {
    let (mut machine, held) = Machine::new();
    let chain = |number| create_with(&format!("/{number}{}", "/a".repeat(31)), |create| create.parents = true);
    let failure = machine.multi(held, (0..3000).map(chain).collect::<Vec<_>>()).unwrap_err();
    assert_eq!((failure.step, failure.error, machine.stat("/0")), (2048, NodeError::TooManyOperations, None));
}
