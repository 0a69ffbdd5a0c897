use rollcall_sdk::dubbo::Root;

use super::*;

fn restored(machine: &Machine) -> Machine {
    let (mut backup, mut seed) = (Vec::new(), Vec::new());
    machine.state.write_lasting_image(&mut backup).unwrap();
    State::read_image(&mut &backup[..]).unwrap().into_seed().write_image(&mut seed).unwrap();
    Machine { state: State::read_image(&mut &seed[..]).unwrap(), ..machine.clone() }
}

#[test]
fn nothing_of_a_session_is_in_a_backup() {
    let (mut machine, held) = Machine::new();
    machine.run(held, [create("/kept"), ephemeral("/fleeting")]);
    let target = Target { root: Root::default(), service: "s".into(), address: "h:1".into() };
    for order in [Order::PauseExpiry(1000), Order::Govern(target.clone(), Measure::Disable)] {
        machine.act(held, Action::Govern(order.into(), Vec::new()));
    }
    let mut backup = Vec::new();
    machine.state.write_lasting_image(&mut backup).unwrap();
    let holds = |part: &[u8]| backup.windows(part.len()).any(|window| window == part);
    assert!(holds(b"/kept") && !holds(b"/fleeting") && !holds(&machine.session(held).password.0));

    let new = restored(&machine);
    assert_eq!((new.state.sessions().len(), new.state.expiry_paused_until()), (0, None));
    assert_eq!(new.stat("/kept"), machine.stat("/kept"));
    assert!(new.state.governed().keys().eq([&target]));
}

#[test]
fn an_emptied_container_waits_for_its_next_child_and_a_ttl_runs_on() {
    let (mut machine, held) = Machine::new();
    let container = create_as("/app", NodeKind::Container);
    machine.run(held, [container, ephemeral("/app/a"), ephemeral("/app/b"), delete("/app/a")]);
    machine.run(held, [create_as("/ttl", NodeKind::Ttl(1000))]);
    let mut new = restored(&machine);
    let due = |machine: &Machine| -> Vec<String> {
        machine.state.tree().due_for_reaping(START + 60_000).map(ToString::to_string).collect()
    };
    assert_eq!(due(&new), ["/ttl"]);
    let held = new.open(&[]);
    new.run(held, [ephemeral("/app/b"), delete("/app/b")]);
    assert_eq!(due(&new), ["/ttl", "/app"]);
}

#[test]
fn zxids_go_on_above_both_the_backup_and_the_clock() {
    let (machine, _) = Machine::new();
    for (now, before) in [(START - 5000, machine.state.zxid().0), (START + 5000, (START as u64 + 5000) * 1000)] {
        let mut new = Machine { now, ..restored(&machine) };
        new.open(&[]);
        new.now += 1000;
        new.open(&[]);
        assert_eq!(new.state.zxid(), Zxid(before + 2));
        assert!(new.state.history().records().map(|record| record.happening).eq([Happening::Restored]));
    }
}
