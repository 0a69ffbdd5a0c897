//! What checksums would keep from the state, fed to it all the same.

use rollcall_sdk::{Permissions, wire};

use super::*;
use crate::mutation::survives;

fn populated() -> (Machine, Held) {
    let (mut machine, held) = Machine::new();
    let provider = create_with("/dubbo/a.B/providers/tri%3A%2F%2Fh%3A1", |create| {
        (create.kind, create.parents) = (NodeKind::Ephemeral, true);
    });
    let read_only = guarded("/é", [Acl::anyone(Permissions::READ)]);
    machine.run(held, [provider, create_as("/t", NodeKind::Ttl(1 << 33)), read_only]);
    (machine, held)
}

fn image_reads_back(state: &State) {
    let written = random::image(state);
    assert_eq!(random::image(&State::read_image(&mut written.as_slice()).unwrap()), written);
}

#[test]
fn images() {
    survives(&[random::image(&populated().0.state)], |mut bytes| {
        let Ok(state) = State::read_image(&mut bytes) else { return false };
        for (path, node) in state.tree().walk("/") {
            assert!(node.children().names().all(|name| state.tree().get(&path.join(name)).is_some()));
        }
        image_reads_back(&state);
        true
    });
}

#[test]
fn commands() {
    let (machine, held) = populated();
    let write = |action| held.write(machine.session(held).next_write(), action);
    let target = Target { root: Default::default(), service: "a.B".into(), address: "h:1".into() };
    let drain = vec![delete("/dubbo/a.B/providers/tri%3A%2F%2Fh%3A1")];
    let samples = [
        write(Action::Transact(vec![sequential("/t/a"), set("/t", "data"), at(0, check("/é"))])),
        write(Action::Govern(Order::Govern(target.clone(), Measure::Drain).into(), drain)),
        write(Action::Govern(Order::Govern(target, Measure::Disable).into(), vec![create("/rule")])),
        write(Action::Govern(Order::PauseExpiry(70_000).into(), Vec::new())),
        write(Action::Authenticate(vec![Identity::digest("ann:secret")])),
        held.resume(Attachment(9)),
        held.expire(),
        Command::Reap { path: "/t".into() },
    ];
    survives(&samples.map(|command| wire::to_bytes(&(START, command))), |bytes| {
        let Ok((now, command)) = wire::decode(bytes) else { return false };
        let mut machine = Machine { now, ..machine.clone() };
        machine.apply(command);
        random::assert_consistent(&machine.state);
        image_reads_back(&machine.state);
        true
    });
}
