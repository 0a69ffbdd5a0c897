use serde_json::Value;

use super::super::edit::{Edit, disable, disabled, enable, unweigh, weigh};
use super::*;

fn key() -> RuleKey {
    RuleKey::of(&consumer())
}

fn written(edit: Result<Edit, RuleError>) -> String {
    match edit {
        Ok(Edit::Write(text)) => text,
        other => panic!("{other:?}"),
    }
}

fn data(text: &str) -> Option<&[u8]> {
    Some(text.as_bytes())
}

fn meaning(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn addresses_are_disabled_down_to_the_last_and_enabled_again() {
    let addresses = ["10.0.0.1:10", " 10.0.0.2:20\n", "10.0.0.3:30"];
    let mut text = String::new();
    for (address, left) in addresses.into_iter().zip(["23", "3", ""]) {
        text = written(disable(&key(), data(&text), address, false));
        assert_eq!(reached(&rules(&[(CONDITIONS, &text)]), &Call::default()), left);
        assert_eq!(disable(&key(), data(&text), address, false), Ok(Edit::Keep));
    }
    assert_eq!(Vec::from_iter(disabled(text.as_bytes()).unwrap()), addresses.map(str::trim));
    for (address, left) in addresses.into_iter().zip(["1", "12"]) {
        text = written(enable(&key(), data(&text), address));
        assert_eq!(reached(&rules(&[(CONDITIONS, &text)]), &Call::default()), left);
        assert_eq!(enable(&key(), data(&text), address), Ok(Edit::Keep));
    }
    assert_eq!(enable(&key(), data(&text), addresses[2]), Ok(Edit::Delete));
    assert_eq!(enable(&key(), None, addresses[2]), Ok(Edit::Keep));
}

#[test]
fn other_conditions_keep_their_meaning() {
    let original = "{scope: service, key: 'a.B::', enabled: true, force: true, runtime: false, priority: 3, \
                    owner: {team: '007'}, conditions: ['=> zone = a,b', '=> address != 10.0.0.*']}";
    let text = written(disable(&key(), data(original), "h:1", false));
    assert_eq!(meaning(&written(enable(&key(), data(&text), "h:1"))), meaning(original));

    let attempt = |text| disable(&key(), data(text), "h:1", false);
    assert_eq!(attempt("{enabled: false, force: true, conditions: ['=> a = b']}"), Err(RuleError::SwitchedOff));
    assert_eq!(attempt("conditions: ['=> a = b']"), Err(RuleError::NotForced));
    assert!(matches!(attempt("conditions: ['host = x =>']"), Ok(Edit::Write(_))));
    assert!(matches!(attempt("{enabled: false, conditions: []}"), Ok(Edit::Write(_))));
}

#[test]
fn a_broken_rule_is_not_overwritten() {
    for broken in ["[", "{conditions: ['a == b'], configs: [{}]}"].map(data) {
        assert!(disable(&key(), broken, "h:1", false).is_err() && enable(&key(), broken, "h:1").is_err());
        assert!(weigh(&key(), broken, "h:1", 1, &[]).is_err() && unweigh(&key(), broken, "h:1").is_err());
    }
}

#[test]
fn an_address_cannot_carry_rule_syntax() {
    for address in
        ["", "h", "h:0", "*:1", "$host:1", "h:1,g:2", "h:1 & a = b", "h:1\nx: y", "h~:1", "u@h:1", "h:1/x", "0.0.0.0:1"]
    {
        assert_eq!(disable(&key(), None, address, false), Err(RuleError::BadAddress), "{address}");
        assert_eq!(weigh(&key(), None, address, 1, &[]), Err(RuleError::BadAddress), "{address}");
    }
    assert_eq!(weigh(&key(), None, "h:1", u32::MAX, &[]), Err(RuleError::BadWeight));
}

#[test]
fn awkward_addresses_match_however_they_are_spelled() {
    for (typed, registered) in [
        ("[fd00::7]:20880", "fd00:0:0:0:0:0:0:7:20880"),
        ("FD00::7:80", "[fd00::7]:80"),
        ("[fe80::1%eth0]:80", "fe80::1%eth0:80"),
        ("stock-provider.consumer.svc:80", "stock-provider.consumer.svc:80"),
    ] {
        let (off, light) = (written(disable(&key(), None, typed, false)), written(weigh(&key(), None, typed, 5, &[])));
        let standing =
            rules(&[(CONDITIONS, &off), (OVERRIDES, &light)]).standing(&url(&format!("tri://{registered}/a.B")));
        assert_eq!((standing.is_enabled(), standing.weight()), (false, 5), "{typed}");
        assert_eq!(enable(&key(), data(&off), registered), Ok(Edit::Delete));
        assert_eq!(unweigh(&key(), data(&light), registered), Ok(Edit::Delete));
    }
}

#[test]
fn a_weight_leaves_siblings_and_other_items_as_they_were() {
    let original = "{configVersion: v2.7, scope: service, key: a.B, enabled: false, note: x, \
                    configs: [{side: consumer, note: z, parameters: {weight: 9, v: '1.10', t: 'true'}}]}";
    let one = written(weigh(&key(), data(original), "10.0.0.1:10", 25, &providers()));
    let two = written(weigh(&key(), data(&one), "10.0.0.3:30", 0, &providers()));
    assert_eq!(weigh(&key(), data(&two), "10.0.0.1:10", 25, &providers()), Ok(Edit::Keep));
    let rules = rules(&[(OVERRIDES, &two)]);
    assert_eq!(weights(&rules), [25, 7, 0, 100]);
    assert_eq!(rules.configure(&consumer(), &providers()[1]), providers()[1]);
    assert_eq!(edit::weights(&key(), one.as_bytes()).unwrap(), [("10.0.0.1:10".into(), 25)].into());

    assert_eq!(written(unweigh(&key(), data(&two), "10.0.0.3:30")), one);
    assert_eq!(meaning(&written(unweigh(&key(), data(&one), "10.0.0.1:10"))), meaning(original));
    assert_eq!(unweigh(&key(), data(original), "10.0.0.1:10"), Ok(Edit::Keep));
    let misnamed = original.replace("key: a.B", "key: 'a.B::'");
    assert_eq!(weigh(&key(), data(&misnamed), "h:1", 1, &[]), Err(RuleError::WrongKey("a.B".into())));
}

#[test]
fn a_sibling_whose_address_is_a_substring_is_shielded() {
    let text = written(weigh(&key(), None, "110.0.0.2:20", 25, &providers()));
    let items = &meaning(&text)["configs"];
    assert_eq!(items[1]["providerAddresses"][0], "only-2.7-10.0.0.2:20");
    assert_eq!(items[1]["parameters"]["weight"], "7");
    assert!(!text.contains("10.0.0.1:10"));
    assert_eq!(unweigh(&key(), data(&text), "110.0.0.2:20"), Ok(Edit::Delete));
}
