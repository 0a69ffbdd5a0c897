use super::*;

#[test]
fn conditions_filter_in_turn() {
    for (conditions, lenient, forced) in [
        ("'=> zone = a'", "1", "1"),
        ("'zone = b'", "2", "2"),
        ("'=> zone != a'", "2", "2"),
        ("'=> zone = $zone'", "1", "1"),
        ("'=> zone = c'", "123", ""),
        ("'=> zone = c', '=> port = 20,30', '=> port != 20'", "3", ""),
        ("'=> host = 10.0.* & host != *.2 & protocol = tri'", "13", "13"),
        ("'=> address != 10.0.0.1:10 , 10.0.0.3:30,'", "2", "2"),
        ("'=> port = 15~30'", "23", "23"),
        ("'consumer.host = 10.0.0.21 => provider.port = 10'", "1", "1"),
        ("'application != shop => port = 10'", "123", "123"),
        ("'method = g* => port = 10'", "1", "1"),
        ("'method = put => port = 10'", "123", "123"),
        ("'arguments[0] = 1 => port = 10'", "123", "123"),
        ("'host = 10.0.0.21 =>'", "", ""),
        ("'true => false'", "", ""),
    ] {
        for (force, expected) in [(false, lenient), (true, forced)] {
            let rules = rules(&[(CONDITIONS, &format!("force: {force}\nconditions: [{conditions}]"))]);
            assert_eq!(reached(&rules, &Call::default().method("get")), expected, "{conditions}, force: {force}");
        }
    }
}

#[test]
fn rules_take_turns_whatever_order_they_come_in() {
    let mut all = vec![
        url_rule("routers", "route://0.0.0.0/a.B?rule=%3D%3E+port+%21%3D+10").unwrap(),
        parse(CONDITIONS, "conditions: ['=> port = 10']").unwrap(),
        parse("stock.condition-router", "conditions: ['=> port = 20']").unwrap(),
        parse("shop.condition-router", "conditions: ['=> port = 30']").unwrap(),
        parse("other.condition-router", "conditions: ['=>']").unwrap(),
        parse("a.B:2:.condition-router", "conditions: ['=>']").unwrap(),
    ];
    for expected in ["2", "1", "2", "3", "123"] {
        assert_eq!(reached(&all.iter().cloned().collect(), &Call::default()), expected);
        assert_eq!(reached(&all.iter().rev().cloned().collect(), &Call::default()), expected);
        all.remove(0);
    }
}

#[test]
fn a_wildcard_consumer_obeys_the_rule_of_each_version() {
    let providers = ["1", "2"].map(|version| url(&format!("tri://h:1/a.B?version={version}")));
    let rules = rules(&[("a.B:1:.condition-router", "{force: true, conditions: ['=> address != h:1']}")]);
    assert_eq!(reached_among(&rules, &url("consumer://c/a.B?version=*"), &Call::default(), &providers), "2");
}

#[test]
fn tags_choose_providers_and_fall_back_to_untagged_ones() {
    let tag = |tag| Call::default().tag(tag);
    let listed = "tags: [{name: blue, addresses: ['10.0.0.1:10']}, {name: gone, addresses: ['10.0.0.9:90']}]";
    let matching = "configVersion: v3.0\ntags: [{name: blue, match: [{key: zone, value: {regex: '[b-c]'}}]}]";
    for (rule, call, expected) in [
        ("", Call::default(), "123"),
        ("", Call::default().force_tag(), "123"),
        ("", tag("red"), "4"),
        ("", tag("blue"), "123"),
        ("", tag("blue").force_tag(), ""),
        (listed, Call::default(), "23"),
        (listed, tag("blue"), "1"),
        (listed, tag("blue|dark"), "1"),
        (listed, tag("blue|dark").force_tag(), ""),
        (listed, tag("red"), "4"),
        (listed, tag("gone"), "23"),
        (&format!("force: true\n{listed}"), tag("gone"), ""),
        (&format!("force: true\n{listed}"), tag("unknown"), "23"),
        (&format!("enabled: false\n{listed}"), tag("blue"), "123"),
        ("tags: [{name: red, addresses: [10.0.0.2]}]", tag("red"), "2"),
        ("tags: [{name: x, addresses: [10.0.0.2/31]}]", tag("x"), "23"),
        ("tags: [{name: x, addresses: ['10.0.*.1-2:20', '0.0.0.0:30']}]", tag("x"), "23"),
        (matching, tag("blue"), "2"),
        (matching, Call::default(), "13"),
    ] {
        assert_eq!(reached(&rules(&[(TAGS, rule)]), &call), expected, "{rule} with {call:?}");
    }
    assert_eq!(reached(&rules(&[("other.tag-router", listed)]), &Call::default()), "123");
    let tagged = consumer().with_param("dubbo.tag", "red").unwrap();
    assert_eq!(reached_among(&Rules::default(), &tagged, &Call::default(), &providers()), "4");
}

#[test]
fn only_a_condition_that_binds_everyone_shows_as_disabled() {
    for (rule, enabled) in [
        ("{force: true, conditions: ['=> port != 10']}", false),
        ("{force: true, conditions: ['=> zone = $zone & port = 20']}", false),
        ("{force: true, conditions: ['=> zone = $zone']}", true),
        ("{force: true, conditions: ['method = get => port != 10']}", true),
        ("{force: true, enabled: false, conditions: ['=> port != 10']}", true),
        ("{conditions: ['=> port != 10']}", true),
    ] {
        assert_eq!(rules(&[(CONDITIONS, rule)]).standing(&providers()[0]).is_enabled(), enabled, "{rule}");
    }
}
