//! The rules of single operations.

use NodeError::*;
use rollcall_sdk::model::Permissions;

use super::*;

/// `/locked` allows nothing, `/open` has a child, and `/mine` is ephemeral.
fn furnished() -> (Machine, Held) {
    let (mut machine, held) = Machine::new();
    machine.run(held, ["/locked", "/locked/child", "/open", "/open/child"].map(create));
    machine.run(held, [ephemeral("/mine"), set_acl("/locked", [Acl::anyone(Permissions(0))])]);
    (machine, held)
}

// In the tables, an operation is also wrong in a later way wherever it can be, to show which check comes first.

#[test]
fn a_create_fails_with_zookeepers_first_error() {
    let (mut machine, held) = furnished();
    let cases = [
        (create_as("no slash", NodeKind::Ttl(0)), InvalidTtl),
        (create_as("/a", NodeKind::Ttl(1 << 40)), InvalidTtl),
        (guarded("no slash", []), InvalidPath),
        (guarded("/absent/\0", []), InvalidPath),
        (guarded("/absent/a", []), InvalidAcl),
        (create("/absent/.."), NoNode),
        (create("/locked/.."), NoAuth),
        (create("/locked/child"), NoAuth),
        (create("/mine/.."), InvalidPath),
        (create("/open/"), InvalidPath),
        (create("/open"), NodeExists),
        (create("/"), NodeExists),
        (create("/mine/a"), NoChildrenForEphemerals),
    ];
    machine.refuses(held, cases);
    machine.run(held, [create_as("/longest", NodeKind::Ttl((1 << 40) - 1))]);
}

#[test]
fn a_delete_fails_with_zookeepers_first_error() {
    let (mut machine, held) = furnished();
    machine.refuses(held, ["/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"].map(|at| (delete(at), BuiltIn)));
    let cases = [
        (delete("no slash"), InvalidPath),
        (delete("/absent/\0"), InvalidPath),
        (delete("/absent/a"), NoNode),
        (delete("/locked/absent"), NoAuth),
        (at(9, delete("/open/absent")), NoNode),
        (at(9, delete("/open")), BadVersion),
        (at(0, delete("/open")), NotEmpty),
    ];
    machine.refuses(held, cases);
}

#[test]
fn sets_and_checks_fail_with_zookeepers_first_error() {
    let (mut machine, held) = furnished();
    for (path, error) in [("/absent/", InvalidPath), ("/absent", NoNode), ("/locked", NoAuth), ("/open", BadVersion)] {
        let operations = [set(path, "x"), check(path), set_acl(path, [Acl::anyone(Permissions::ALL)])];
        machine.refuses(held, operations.map(|operation| (at(9, operation), error)));
    }
    machine.refuses(held, [(set_acl("/absent/", []), InvalidPath), (set_acl("/absent", []), InvalidAcl)]);
    machine.refuses(held, [(set("/zookeeper/config", "x"), NoAuth)]);
}

#[test]
fn each_operation_changes_only_its_own_fields_of_a_stat() {
    let (mut machine, held) = Machine::new();
    let mut step = |operation| {
        machine.now += 10;
        machine.run(held, [operation]);
        (machine.stat("/a").unwrap(), machine.state.zxid(), machine.now)
    };
    let (created, czxid, ctime) = step(create_with("/a", |create| create.data = Some("one".into())));
    let first = Stat { czxid, mzxid: czxid, pzxid: czxid, ctime, mtime: ctime, data_length: 3, ..Stat::default() };
    assert_eq!(created, first);

    let (rewritten, mzxid, mtime) = step(at(0, set("/a", "one")));
    assert_eq!(rewritten, Stat { mzxid, mtime, version: 1, ..created });
    let (guarded, ..) = step(at(0, set_acl("/a", [Acl::anyone(Permissions::ALL)])));
    assert_eq!(guarded, Stat { aversion: 1, ..rewritten });
    let (parent, pzxid, _) = step(create("/a/b"));
    assert_eq!(parent, Stat { pzxid, cversion: 1, num_children: 1, ..guarded });
    for bystander in [set("/a/b", "x"), create("/a/b/c"), delete("/a/b/c"), at(1, check("/a"))] {
        assert_eq!(step(bystander).0, parent);
    }
    let (emptied, pzxid, _) = step(delete("/a/b"));
    assert_eq!(emptied, Stat { pzxid, cversion: 2, num_children: 0, ..parent });
}

#[test]
fn only_an_ephemeral_node_shows_an_owner() {
    let (mut machine, held) = Machine::new();
    for kind in [NodeKind::Persistent, NodeKind::Ephemeral, NodeKind::Container, NodeKind::Ttl(5)] {
        let stat = machine.attempt(held, create_as(&format!("/{kind:?}"), kind)).unwrap().stat;
        assert_eq!(stat.ephemeral_owner, (kind == NodeKind::Ephemeral).then_some(held.session));
    }
}

#[test]
fn a_sequence_counts_every_creation_and_restarts_with_its_parent() {
    let (mut machine, held) = Machine::new();
    let next = |machine: &mut Machine, prefix| {
        let number = machine.attempt(held, sequential(prefix)).unwrap().sequence.unwrap();
        (number, machine.changes[0].path.to_string())
    };
    machine.run(held, [create("/q")]);
    assert_eq!(next(&mut machine, "/q/n-"), (0, "/q/n-0000000000".into()));
    machine.run(held, [create("/q/plain"), delete("/q/plain"), delete("/q/n-0000000000")]);
    assert_eq!(next(&mut machine, "/q/"), (2, "/q/0000000002".into()));
    machine.run(held, [delete("/q/0000000002"), delete("/q"), create("/q")]);
    assert_eq!(next(&mut machine, "/q/n-").0, 0);
}

#[test]
fn missing_parents_are_persistent_and_share_the_acl() {
    let (mut machine, held) = Machine::new();
    let acl = vec![Acl::anyone(Permissions::READ | Permissions::CREATE)];
    let leaf = Create { parents: true, kind: NodeKind::Ephemeral, acl: Some(acl.clone()), ..Create::new("/a/b/c") };
    machine.run(held, [create("/a"), Operation::Create(leaf)]);
    assert_eq!(machine.changed(), [(ChangeKind::Created, "/a/b"), (ChangeKind::Created, "/a/b/c")]);
    assert_eq!(machine.ephemerals(held), ["/a/b/c"]);
    assert_eq!(machine.state.tree().get("/a/b").unwrap().acl().shown_to(&caller(&[])), acl);
}

#[test]
fn a_create_that_fails_leaves_none_of_its_parents() {
    let (mut machine, held) = furnished();
    let deep = |path: &str| create_with(path, |create| create.parents = true);
    let cases = [
        (deep("/a/b/.."), InvalidPath),
        (deep("/a//b"), InvalidPath),
        (deep("/locked/a/b"), NoAuth),
        (deep("/mine/a/b"), NoChildrenForEphemerals),
        (deep(&"/a".repeat(34)), TooManyParents),
    ];
    machine.refuses(held, cases);
    machine.run(held, [deep(&"/a".repeat(33))]);
}

#[test]
fn replacing_takes_a_node_from_its_session_but_obeys_the_rules_of_delete() {
    let (mut machine, old) = furnished();
    let new = machine.open(&[]);
    let replace = |path| create_with(path, |create| (create.replace, create.kind) = (true, NodeKind::Ephemeral));
    machine.run(new, [replace("/absent"), replace("/mine")]);
    assert_eq!(machine.changed(), [(ChangeKind::Deleted(Cause::Replaced), "/mine"), (ChangeKind::Created, "/mine")]);
    machine.apply(old.expire());
    assert_eq!((machine.changed(), machine.ephemerals(new)), (vec![], vec!["/absent", "/mine"]));

    machine.run(new, [set_acl("/open", [Acl::anyone(Permissions::CREATE)])]);
    let cases = [(replace("/open"), NotEmpty), (replace("/open/child"), NoAuth), (replace("/"), BuiltIn)];
    machine.refuses(new, cases);
}

#[test]
fn an_owned_delete_spares_the_nodes_of_others() {
    let (mut machine, owner) = furnished();
    let other = machine.open(&[]);
    let owned = |path: &str| Operation::Delete { path: path.into(), version: None, owned: true };
    machine.refuses(other, [(owned("/mine"), NotOwner), (owned("/open/child"), NotOwner)]);
    machine.run(owner, [owned("/mine")]);
    assert_eq!(machine.changed(), [(ChangeKind::Deleted(Cause::Unregistered), "/mine")]);
}

/// Lets time pass, and has `/a` reaped. It must go exactly if it was listed as due.
fn is_reaped_after(machine: &mut Machine, milliseconds: i64) -> bool {
    machine.now += milliseconds;
    let is_due = machine.state.tree().due_for_reaping(machine.now).any(|path| path.as_str() == "/a");
    machine.apply(Command::Reap { path: "/a".into() });
    assert_eq!((machine.stat("/a").is_none(), machine.changes.len()), (is_due, usize::from(is_due)));
    is_due
}

#[test]
fn a_container_is_reaped_only_once_it_has_been_used_and_has_stayed_empty() {
    let (mut machine, held) = Machine::new();
    machine.run(held, [create_as("/a", NodeKind::Container)]);
    assert!(!is_reaped_after(&mut machine, 1_000_000));
    machine.run(held, [create("/a/b"), delete("/a/b"), ephemeral("/a/c")]);
    assert!(!is_reaped_after(&mut machine, 1_000_000));
    machine.apply(held.expire());
    assert!(!is_reaped_after(&mut machine, 4999));
    assert!(is_reaped_after(&mut machine, 1));
}

#[test]
fn a_ttl_node_is_reaped_only_when_it_is_unchanged_and_childless() {
    let (mut machine, held) = Machine::new();
    machine.run(held, [create_as("/a", NodeKind::Ttl(100))]);
    assert!(!is_reaped_after(&mut machine, 100));
    machine.run(held, [set("/a", "alive")]);
    assert!(!is_reaped_after(&mut machine, 100));
    machine.run(held, [create("/a/b")]);
    assert!(!is_reaped_after(&mut machine, 1));
    machine.run(held, [delete("/a/b")]);
    assert!(is_reaped_after(&mut machine, 0));
}

#[test]
fn a_late_reap_spares_a_new_node_of_the_same_name() {
    let (mut machine, held) = Machine::new();
    machine.run(held, [create_as("/a", NodeKind::Ttl(1)), delete("/a"), create("/a")]);
    assert!(!is_reaped_after(&mut machine, 1000));
}

#[test]
fn time_never_decreases() {
    let (mut machine, held) = Machine::new();
    machine.now -= 60_000;
    assert_eq!(machine.attempt(held, create("/a")).unwrap().stat.ctime, START);
}

#[test]
fn a_cluster_founded_later_has_higher_zxids() {
    let (mut machine, held) = Machine::new();
    machine.run(held, (0..500).map(|_| sequential("/")));
    let mut successor = Machine { state: State::default(), now: START + 1, changes: Vec::new() };
    successor.open(&[]);
    assert!(successor.state.zxid() > machine.state.zxid());
}

#[test]
fn a_clone_of_a_list_keeps_no_large_data_alive() {
    let (mut machine, held) = Machine::new();
    let large = bytes::Bytes::from(vec![0; 1000]);
    let grow = Operation::Set { path: "/d/grown".into(), data: Some(large.clone()), version: None };
    let born_large = create_with("/d/born", |create| create.data = Some(large.clone()));
    machine.run(held, [create("/d"), create("/d/grown"), grow, born_large]);
    assert_eq!(["/d/born", "/d/grown"].map(|path| machine.stat(path).unwrap().data_length), [1000; 2]);

    let list = machine.state.tree().get("/d").unwrap().children().clone();
    machine.run(held, [delete("/d/born"), set("/d/grown", "")]);
    assert!(large.is_unique() && list.names().eq(["born", "grown"]));
    assert_eq!(["/d/born", "/d/grown"].map(|path| machine.stat(path).is_some()), [false, true]);
}
