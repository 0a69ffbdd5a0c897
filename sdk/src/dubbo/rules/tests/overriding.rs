use super::*;

#[test]
fn items_select_consumers_and_providers() {
    let (none, all, first) = ([100, 7, 100, 100], [5; 4], [5, 7, 100, 100]);
    for (selection, expected, for_everyone) in [
        ("side: consumer, addresses: [0.0.0.0], applications: null", all, true),
        ("side: consumer, addresses: [10.0.0.21]", all, false),
        ("side: consumer, addresses: [10.0.0.1]", none, false),
        ("side: consumer, applications: [shop]", all, false),
        ("side: consumer, applications: [stock]", none, false),
        ("side: consumer, providerAddresses: ['10.0.0.1:10', '110.0.0.2:20']", first, true),
        ("side: consumer, providerAddresses: ['0.0.0.0:10']", first, true),
        ("side: provider, addresses: ['10.0.0.1:10', '10.0.0.2:99']", first, true),
        ("side: provider, applications: [stock]", all, true),
        ("side: provider, type: weight", none, false),
        ("side: provider, enabled: false", all, true),
        ("addresses: [0.0.0.0]", none, false),
        ("side: consumer, match: {address: {cird: 10.0.0.16/28}}", all, false),
        ("side: consumer, match: {providerAddress: {wildcard: '*:10'}}", first, true),
        ("side: consumer, match: {app: {oneof: [{exact: x}, {prefix: sh}]}}", all, false),
        ("side: consumer, match: {service: {oneof: [{exact: a.C}]}}", none, false),
        ("side: provider, match: {param: [{key: zone, value: {empty: true}}]}", [100, 7, 5, 100], true),
    ] {
        let text = format!("configVersion: v3.0\nconfigs: [{{{selection}, parameters: {{weight: 5}}}}]");
        let rules = rules(&[(OVERRIDES, &text)]);
        assert_eq!(weights(&rules), expected, "{selection}");
        let standing: Vec<_> = providers().iter().map(|provider| rules.standing(provider).weight()).collect();
        assert_eq!(standing, if for_everyone { expected } else { none }, "{selection}");
    }
}

#[test]
fn later_layers_win() {
    let yaml =
        |node, side, weight| parse(node, format!("configs: [{{side: {side}, parameters: {{weight: {weight}}}}}]"));
    let mut all = vec![
        yaml("stock.configurators", "provider", 1).unwrap(),
        url_rule("configurators", "override://0.0.0.0/a.B?weight=2&priority=1").unwrap(),
        url_rule("configurators", "override://0.0.0.0/a.B?weight=3&priority=10").unwrap(),
        url_rule("configurators", "override://10.0.0.1:10/a.B?weight=4").unwrap(),
        yaml("shop.configurators", "consumer", 5).unwrap(),
        yaml(OVERRIDES, "consumer", 6).unwrap(),
    ];
    for expected in (1..=6).rev() {
        assert_eq!(weights(&all.iter().rev().cloned().collect())[0], expected);
        all.pop();
    }
    assert_eq!(weights(&Rules::from_iter(yaml("stock.configurators", "consumer", 1)))[0], 100);
}

#[test]
fn urls_override_or_fill_gaps() {
    for (rule, expected) in [
        ("absent://0.0.0.0/a.B?weight=5", [5, 7, 5, 5]),
        ("override://0.0.0.0/a.B?weight=5&~zone=b", [100, 5, 100, 100]),
        ("override://10.0.0.21/a.B?weight=5&application=shop", [5; 4]),
        ("override://10.0.0.1/a.B?weight=5", [100, 7, 100, 100]),
        ("override://0.0.0.0/a.B?weight=5&version=2", [100, 7, 100, 100]),
        ("override://0.0.0.0/a.B?weight=5&enabled=false", [100, 7, 100, 100]),
        ("override://0.0.0.0/a.B?weight=5&compatible_config=true", [100, 7, 100, 100]),
    ] {
        assert_eq!(weights(&Rules::from_iter([url_rule("configurators", rule).unwrap()])), expected, "{rule}");
    }
}

#[test]
fn an_override_cannot_change_who_the_provider_is() {
    let provider = &providers()[0];
    let with = |parameters| parse(OVERRIDES, format!("configs: [{{side: consumer, parameters: {{{parameters}}}}}]"));
    let configured = |parameters| Rules::from_iter([with(parameters).unwrap()]).configure(&consumer(), provider);

    let same = configured("interface: x.Y, default.interface: x.Y, group: g, default.version: 2, zone: a");
    assert!(std::ptr::eq(same.host(), provider.host()));
    assert!(!configured("disabled: yes").is_enabled());
    assert!(matches!(with("k: 'v&interface=x.Y'"), Err(RuleError::Invalid { .. })));
}
