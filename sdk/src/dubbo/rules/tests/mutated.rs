use super::super::edit::{self, Edit};
use super::*;
use crate::mutation::survives;

const CONDITION_RULES: [&str; 2] = [
    "force: true\nconditions:\n  - 'method = get*,put & host != 10.0.0.1 => zone = $zone,b'\n  - => weight = 1~9",
    "{enabled: true, force: true, conditions: &a ['=> address != 10.0.0.1:10,[fd00::7]:1'], x: *a}",
];
const OVERRIDE_RULES: [&str; 2] = [
    "key: a.B\nconfigs: [{side: provider, addresses: ['10.0.0.1:10', '0.0.0.0'], parameters: {weight: 5}}]",
    "configVersion: v3.0\nkey: a.B\nconfigs:\n- match: {param: [{key: zone, value: {regex: '(a|b)+'}}]}\n  parameters: {weight: 5}",
];
const TAG_RULES: [&str; 2] = [
    "force: true\ntags: [{name: blue, addresses: ['10.0.*.1-2:20', 10.0.0.2/31, 'fd00::/64']}]",
    "configVersion: v3.0\ntags: [{name: blue, match: [{key: zone, value: {wildcard: 'a*'}}]}]",
];

fn applies(rule: Result<Rule, RuleError>) -> bool {
    let Ok(rules) = rule.map(|rule| Rules::from_iter([rule])).map_err(|error| error.to_string()) else { return false };
    reached(&rules, &Call::default().method("get").tag("blue"));
    weights(&rules).iter().all(|weight| i32::try_from(*weight).is_ok())
}

#[test]
fn documents() {
    for (node, samples) in [(CONDITIONS, CONDITION_RULES), (OVERRIDES, OVERRIDE_RULES), (TAGS, TAG_RULES)] {
        survives(&samples, |data| applies(parse(node, data)));
    }
}

#[test]
fn urls() {
    for (directory, text) in [
        ("configurators", "override://10.0.0.1:10/a.B?weight=5&priority=1&~zone=b"),
        ("routers", "route://0.0.0.0/a.B?force=true&rule=method%3Dget%3D%3Ezone%3Da"),
    ] {
        survives(&[url(text).node_name()], |name| {
            applies(Rule::parse(&format!("/dubbo/a.B/{directory}/{}", String::from_utf8_lossy(name)), b""))
        });
    }
}

#[test]
fn what_an_edit_writes_reads_back() {
    let (key, address) = (RuleKey::of(&consumer()), "10.0.0.3:30");
    survives(&CONDITION_RULES, |data| {
        let Ok(Edit::Write(text)) = edit::disable(&key, Some(data), address, false) else { return false };
        assert!(edit::disabled(text.as_bytes()).unwrap().contains(address));
        true
    });
    survives(&OVERRIDE_RULES, |data| {
        let Ok(Edit::Write(text)) = edit::weigh(&key, Some(data), address, 9, &providers()) else { return false };
        assert_eq!(edit::weights(&key, text.as_bytes()).unwrap().get(address), Some(&9));
        true
    });
}
