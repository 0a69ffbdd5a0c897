use super::*;

fn typed(text: &str) -> ServiceUrl {
    text.parse().unwrap()
}

fn stored(text: &str) -> Result<ServiceUrl, UrlError> {
    ServiceUrl::from_node_name(&encode(text))
}

fn with_query(query: &str) -> ServiceUrl {
    typed(&format!("dubbo://h:1/a.B?{query}"))
}

#[test]
fn node_names_are_those_that_dubbo_writes() {
    for (text, name) in [
        (
            "dubbo://10.0.0.7:20880/com.acme.Stock?application=stock&interface=com.acme.Stock&methods=get,put\
             &version=1.0.0",
            "dubbo%3A%2F%2F10.0.0.7%3A20880%2Fcom.acme.Stock%3Fapplication%3Dstock%26interface%3Dcom.acme.Stock\
             %26methods%3Dget%2Cput%26version%3D1.0.0",
        ),
        (
            "tri://ops:pw@[fd00::7]:50051/a.B$C?k=x y~*&n=é",
            "tri%3A%2F%2Fops%3Apw%40%5Bfd00%3A%3A7%5D%3A50051%2Fa.B%24C%3Fk%3Dx+y%7E*%26n%3D%C3%A9",
        ),
    ] {
        assert_eq!(typed(text).node_name(), name);
        assert_eq!(ServiceUrl::from_node_name(name).unwrap().to_string(), text);
        assert_eq!(typed(name), typed(text));
    }
}

#[test]
fn typed_text_is_rewritten_as_dubbo_would() {
    assert_eq!(typed(" dubbo://@h:080//a.B?z= 1 ;a=1&=x&a=2&\n").to_string(), "dubbo://h:80/a.B?a=2&z=1");
    assert_eq!(typed("dubbo://h/?interface=a.B").to_string(), "dubbo://h?interface=a.B");
}

#[test]
fn stored_names_keep_their_text_and_need_little() {
    for text in ["dubbo://h:1/a.B?z=1;a=2", "dubbo://", "x://a b:-1/config?k=\t", "dubbo://h:/a", "dubbo://h:99999"] {
        assert_eq!(stored(text).unwrap().node_name(), encode(text));
    }
    assert_eq!(stored("dubbo://h:0/a.B").unwrap().port(), None);
    assert_eq!(stored("dubbo://h:http/a.B"), Err(UrlError::BadPort));
    assert_eq!(stored("lock-0000000001"), Err(UrlError::NoScheme));
}

#[test]
fn addresses_can_be_connected_to() {
    for (written, host, address) in [
        ("ops:pw@stock:1", "stock", "stock:1"),
        ("fd00::7:20880", "fd00::7", "[fd00::7]:20880"),
        ("[fe80::1%2]:1", "fe80::1%2", "[fe80::1%2]:1"),
        ("10.0.0.21", "10.0.0.21", "10.0.0.21"),
    ] {
        let url = typed(&format!("dubbo://{written}/a.B"));
        assert_eq!((url.host(), &*url.address()), (host, address));
    }
}

#[test]
fn parameters_fall_back_to_their_defaults() {
    let url = with_query("default.group=eu&default.version=1&version=2&application=&interface=c.D");
    assert_eq!((url.group(), url.version(), url.application()), (Some("eu"), Some("2"), None));
    assert_eq!((url.service(), url.path(), url.param("missing")), ("c.D", "a.B", None));
}

#[test]
fn odd_weights_are_tamed() {
    for (query, weight) in [("", 100), ("weight=7", 7), ("weight=-7", 0), ("weight=x", 100), ("weight=4294967296", 100)]
    {
        assert_eq!(with_query(query).weight(), weight, "{query}");
    }
}

#[test]
fn disabled_outranks_enabled() {
    for query in ["", "enabled=TRUE", "disabled=false&enabled=false"] {
        assert!(with_query(query).is_enabled(), "{query}");
    }
    for query in ["enabled=false", "disabled=true&enabled=true"] {
        assert!(!with_query(query).is_enabled(), "{query}");
    }
}

#[test]
fn urls_are_dynamic_unless_they_say_otherwise() {
    assert!(with_query("").is_dynamic());
    assert!(!with_query("dynamic=false").is_dynamic());
}

#[test]
fn an_unspecified_host_can_be_replaced() {
    for host in ["0.0.0.0", "[::]", "::", "0:0:0:0:0:0:0:0"] {
        let url = typed(&format!("tri://u:p@{host}:1/a.B?k=v"));
        let moved = url.with_host("fd00::7".parse().unwrap());
        assert!(url.has_unspecified_host() && !moved.has_unspecified_host(), "{host}");
        assert_eq!(moved.to_string(), "tri://u:p@[fd00::7]:1/a.B?k=v");
    }
}

#[test]
fn a_parameter_is_added_in_order_and_cannot_bring_another() {
    let url = with_query("a=1&z=2");
    assert_eq!(url.with_param("m", "3").unwrap().with_param("a", "4").unwrap(), with_query("a=4&m=3&z=2"));
    assert!(matches!(url.with_param("m", "3&weight=0"), Err(UrlError::BadValue { .. })));
    assert_eq!(url.with_param("interface", ".."), Err(UrlError::ReservedService("..")));
}

#[test]
fn secrets_are_masked() {
    let url = stored("tri://ops:p:w@h:1/a.B?Access-Key=s&db.password=s&group=\x1b&token=s").unwrap();
    let masked = "tri://ops:***@h:1/a.B?Access-Key=***&db.password=***&group=\u{fffd}&token=***";
    assert_eq!(url.masked(), masked);
    assert_eq!(format!("{url:?}"), format!("ServiceUrl({masked:?})"));
}

#[test]
fn whatever_is_accepted_reads_back_the_same() {
    let pieces = ["", ":", "/", "?", "@", "[", "]", "%", "&", "=", " ", "é", "::1", "7", "h"];
    for number in 0..pieces.len().pow(4) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]);
        let text = format!("x://{a}{b}{c}/s{d}");
        if let Ok(url) = stored(&text) {
            assert_eq!(url.with_host(Ipv4Addr::LOCALHOST.into()).host(), "127.0.0.1", "{text}");
        }
        if let Ok(url) = text.parse::<ServiceUrl>() {
            assert_eq!(url.to_string().parse().as_ref(), Ok(&url), "{text}");
            assert_eq!(ServiceUrl::from_node_name(&url.node_name()), Ok(url), "{text}");
        }
    }
}

#[test]
fn urls_are_ordered_by_their_text() {
    let ends = ["", "\0", "a", "a\0", "b", "é"];
    let texts = (0..40).flat_map(|length| ends.map(|end| format!("a://{}{end}", "a".repeat(length))));
    let urls: Vec<_> = texts.map(|text| (ServiceUrl::from_node_name(&text).unwrap(), text)).collect();
    for ((one, one_text), (other, other_text)) in urls.iter().flat_map(|one| urls.iter().map(move |other| (one, other)))
    {
        assert_eq!(one.cmp(other), one_text.cmp(other_text), "{one_text:?} {other_text:?}");
    }
}
