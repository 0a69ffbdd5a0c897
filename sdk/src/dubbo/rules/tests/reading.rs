use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const SAMPLE: &str = "scope: service\nforce: true\nconditions:\n  - => zone = b\n";

#[test]
fn paths_say_whom_a_rule_is_about() {
    let service = |name: &str| Some(Subject::Service(name.into()));
    for (path, subject) in [
        ("/dubbo/a.B%24C/configurators/x", service("a.B$C")),
        ("/g/a.B/routers/x", service("a.B")),
        ("/g/config/dubbo/a.B:1:eu.configurators", service("a.B")),
        ("/dubbo/config/dubbo/a.B::.condition-router", service("a.B")),
        ("/dubbo/config/dubbo/shop.tag-router", Some(Subject::Application("shop".into()))),
        ("/dubbo/config/dubbo/dubbo.properties", None),
        ("/dubbo/config/dubbo/.tag-router", None),
        ("/dubbo/config/shop/shop.tag-router", None),
        ("/dubbo/metadata/routers/x", None),
        ("/dubbo/a.B/providers/x.configurators", None),
        ("/dubbo/a.B/routers", None),
        ("/dubbo/a.B/routers/x/y", None),
        ("/", None),
    ] {
        assert_eq!((is_rule(path), subject_of(path)), (subject.is_some(), subject), "{path}");
    }
    let key = RuleKey::of(&url("tri://h:1/a.B?group=eu&version=1"));
    assert_eq!(key.configurator_node(), "a.B:1:eu.configurators");
    assert_eq!((RuleKey::parse(&key.condition_node()), RuleKey::parse("shop.configurators")), (Some(key), None));
}

#[test]
fn a_rule_means_the_same_however_it_was_saved() {
    for text in [
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "  \n\n"),
        SAMPLE.replace("true", "'true'"),
        SAMPLE.replace("true", "yes # really"),
        format!("---\npriority: 1\nkey: null\n{SAMPLE}...\n"),
        format!("!!org.apache.dubbo.admin.model.store.RoutingRule\n{SAMPLE}"),
    ] {
        let rules = rules(&[(CONDITIONS, &text)]);
        assert_eq!(reached(&rules, &Call::default()), "2", "{text:?}");
        assert!(!rules.standing(&providers()[0]).is_enabled(), "{text:?}");
    }
    for empty in ["", "# none\n", "conditions:", "conditions: []"] {
        assert_eq!(reached(&rules(&[(CONDITIONS, empty)]), &Call::default()), "123");
    }
    for text in [SAMPLE, &format!("\u{feff}{SAMPLE}")] {
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(CONDITIONS, utf16).unwrap_err(), RuleError::NotUtf8);
    }
}

#[test]
fn errors_name_the_cause_and_quote_no_value() {
    for (node, text, expected) in [
        (CONDITIONS, "key: a\nforce: hunter2", "line 2"),
        (CONDITIONS, "key: a\nconditions: hunter2", "line 2"),
        (CONDITIONS, "key: a\nkey: *hunter2", "line 2"),
        (CONDITIONS, "key: a\nkey: !!int hunter2", "line 2"),
        (CONDITIONS, "hunter2", "line 1"),
        (CONDITIONS, "force: true\nforce: false", "line 2: duplicate"),
        (CONDITIONS, "conditions: ['a = b =>', '=> password == hunter2']", "condition 2: write each test"),
        (CONDITIONS, "conditions: ['=> hunter2']", "condition 1"),
        (CONDITIONS, "conditions: ['=> a ! = b']", "condition 1"),
        (CONDITIONS, "conditions: ['=> &']", "condition 1"),
        (CONDITIONS, "{configVersion: v3.1, conditions: [{from: {match: a=b}}]}", "v3.1"),
        (OVERRIDES, "configs:\n- parameters: {password: \"hunter2}", "line 2"),
        (OVERRIDES, "configs: [{parameters: {password: hunter2&}}]", "item 1: a parameter"),
        (OVERRIDES, "configs: [{side: consumer}]", "item 1: it has no parameters"),
        (TAGS, "tags: [{addresses: [h]}]", "tag 1: it has no name"),
        (TAGS, "{configVersion: v3.0, tags: [{name: a, match: [{key: k, value: {regex: '('}}]}]}", "regex"),
        ("dubbo.properties", "", "not a traffic rule"),
    ] {
        let error = parse(node, text).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{text}: {error}");
    }
    assert!(matches!(url_rule("routers", "script://0.0.0.0/a.B?rule=x"), Err(RuleError::Unsupported(_))));
}

#[test]
fn oversized_rules_are_refused() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let many_aliases = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
    let long_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(50));
    for text in
        [many_aliases, long_aliases, format!("a: {}", "[".repeat(100_000)), format!("a:\n{}x", "- ".repeat(100_000))]
    {
        assert!(matches!(parse(CONDITIONS, &text), Err(RuleError::Yaml { .. })), "{}", &text[..20]);
    }
    assert_eq!(parse(CONDITIONS, "#".repeat((1 << 20) + 1)).unwrap_err(), RuleError::TooLarge);
    let conditions = |count| parse(CONDITIONS, format!("conditions: [{}]", "'a = b',".repeat(count)));
    assert!(conditions(256).is_ok());
    assert_eq!(conditions(257).unwrap_err(), RuleError::TooMany("conditions"));

    let item = |n| format!("- {{side: consumer, providerAddresses: ['h:{n}'], parameters: {{k: v}}}}\n");
    assert!(parse(OVERRIDES, format!("configs:\n{}", (1..3000).map(item).collect::<String>())).is_ok());
    let crowded = parse(OVERRIDES, format!("configs:\n{}", item(1).repeat(257)));
    assert_eq!(crowded.unwrap_err(), RuleError::TooMany("items for any one address"));
    let regexes = format!("tags: [{{name: a, match: [{}]}}]", "{key: k, value: {regex: a}},".repeat(257));
    assert_eq!(parse(TAGS, regexes).unwrap_err(), RuleError::TooMany("regexes"));
}

#[test]
fn mutated_rules_never_panic() {
    let samples = [
        (
            CONDITIONS,
            "force: true\nconditions:\n- 'method = g* & zone != b => port = 1~30 & zone = $zone'\n- => address != [::1]:1,h:2",
        ),
        (
            OVERRIDES,
            "configVersion: v3.0\nkey: a.B\nconfigs:\n- {side: consumer, providerAddresses: ['10.0.0.1:10'], parameters: {weight: 5, ~zone: a}, match: {address: {cird: 10.0.0.0/8}}}",
        ),
        (
            TAGS,
            "configVersion: v3.0\ntags:\n- {name: a, addresses: ['10.0.*.1-2:10', '[::1]:2']}\n- {name: b, match: [{key: zone, value: {regex: a+}}]}",
        ),
    ];
    let alphabet: Vec<_> = "&!=,*$~:[]{}'\"-|%/> \n09aé😀".chars().collect();
    let key = RuleKey::of(&consumer());
    let mut random = StdRng::seed_from_u64(4);
    let mut valid = 0;
    for (node, sample) in samples.into_iter().cycle().take(3000) {
        let mut text: Vec<_> = sample.chars().collect();
        for _ in 0..random.random_range(1..4) {
            let (at, new) = (random.random_range(0..text.len()), alphabet[random.random_range(0..alphabet.len())]);
            text.splice(at..at + random.random_range(0..2), random.random_bool(0.7).then_some(new));
        }
        let text = String::from_iter(text);
        let Ok(rule) = parse(node, &text) else { continue };
        valid += 1;
        let rules = Rules::from_iter([rule]);
        reached(&rules, &Call::default().method("get").tag("a|b"));
        weights(&rules);
        let edited = match node {
            CONDITIONS => edit::disable(&key, Some(text.as_bytes()), "10.0.0.3:30", false),
            OVERRIDES => edit::weigh(&key, Some(text.as_bytes()), "10.0.0.3:30", 0, &providers()),
            _ => continue,
        };
        if let Ok(edit::Edit::Write(edited)) = edited {
            let standing = super::rules(&[(node, &edited)]).standing(&providers()[2]);
            assert!(!standing.is_enabled() || standing.weight() == 0, "{text} became {edited}");
        }
    }
    assert!(valid > 500, "{valid}");
}
