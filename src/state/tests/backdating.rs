use rollcall_sdk::model::{Past, Permissions};

use super::*;

const PAST: Past = Past { ctime: 1, mtime: 2, version: 30, aversion: 40, sequence: 50 };

fn backdate(path: &str, past: Past) -> Operation {
    Operation::Backdate { path: path.into(), past }
}

fn counters(machine: &Machine, path: &str) -> (i64, i64, i32, i32, i32) {
    let stat = machine.stat(path).unwrap();
    (stat.ctime, stat.mtime, stat.version, stat.aversion, stat.cversion / 2)
}

#[test]
fn a_new_node_takes_any_past_and_an_older_one_only_what_its_acl_allows() {
    let (mut machine, held) = Machine::new();
    let read_only = create_with("/a", |create| create.acl = Some(vec![Acl::anyone(Permissions::READ)]));
    machine.multi(held, [read_only, backdate("/a", PAST)]).unwrap();
    assert_eq!(counters(&machine, "/a"), (1, 2, 30, 40, 50));
    let raised = [Past { version: 31, ..PAST }, Past { aversion: 41, ..PAST }, Past { sequence: 51, ..PAST }];
    machine.refuses(held, raised.map(|past| (backdate("/a", past), NodeError::NoAuth)));
    machine.refuses(held, [(backdate("/b", PAST), NodeError::NoNode)]);
}

#[test]
fn nothing_of_an_older_node_goes_back() {
    let (mut machine, held) = Machine::new();
    machine.run(held, [create("/a"), backdate("/a", PAST), backdate("/a", Past::default())]);
    assert_eq!((counters(&machine, "/a"), machine.changed()), ((START, START, 30, 40, 50), vec![]));

    machine.run(held, [backdate("/a", Past { version: i32::MAX, ..PAST }), set("/a", "wraps"), backdate("/a", PAST)]);
    assert_eq!(machine.stat("/a").unwrap().version, i32::MIN);
}
