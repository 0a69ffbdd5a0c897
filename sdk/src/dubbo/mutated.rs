use super::encoding::encode;
use super::*;
use crate::mutation::survives;

const URLS: [&str; 3] = [
    "dubbo://10.0.0.7:20880/a.B$C?application=stock&group=eu&interface=a.B&methods=get,put&version=1.0.0&weight=7",
    "tri://ops:pw@[fd00::7]:50051/a.B?application=stock&token=é&timestamp=1730000000000",
    "consumer://h/a.B?version=*&category=providers,routers",
];

fn text_survives(samples: &[impl AsRef<[u8]>], accepts: impl Fn(&str) -> bool) {
    survives(samples, |bytes| accepts(&String::from_utf8_lossy(bytes)));
}

#[test]
fn typed_urls_read_back() {
    text_survives(&URLS, |text| {
        let Ok(url) = text.parse::<ServiceUrl>() else { return false };
        assert_eq!(url.to_string().parse().as_ref(), Ok(&url));
        assert_eq!(ServiceUrl::from_node_name(&url.node_name()).as_ref(), Ok(&url));
        assert_eq!(glance::address(&url.node_name()), Some(url.address()));
        true
    });
}

#[test]
fn stored_names_can_be_taken_apart() {
    let consumer = URLS[2].parse().unwrap();
    text_survives(&URLS.map(encode), |name| {
        let mut abridged = String::new();
        glance::abridge(name, &mut abridged);
        assert!(abridged.len() <= 3 * name.len());
        let _ = (glance::address(name), glance::application(name));
        let Ok(url) = ServiceUrl::from_node_name(name) else { return false };
        assert_eq!(ServiceUrl::from_node_name(&url.node_name()).as_ref(), Ok(&url));
        assert_eq!(url.with_host([127, 0, 0, 1].into()).host(), "127.0.0.1");
        let _ = (url.masked(), url.address(), url.weight(), url.with_param("k", "v"), matches(&consumer, &url));
        true
    });
}

#[test]
fn roots_read_back() {
    text_survives(&["/a/", " dubbo "], |text| {
        text.parse::<Root>().inspect(|root| assert_eq!(root.as_str().parse().as_ref(), Ok(root))).is_ok()
    });
}

#[test]
fn a_secret_is_masked_whatever_follows_it() {
    let texts = [URLS[1], &encode(URLS[1]), r#"{"key":"a \"b","in":"{\"Token\":\"c\"}"}"#, "pwd = a\r\nsecret: 'é'"];
    text_survives(&texts, |text| {
        let masked = mask_secrets(&format!("token=swordfish&{text}"));
        assert!(!masked.contains("swordfish"));
        mask_secrets(text) != text
    });
}

#[test]
fn instances_and_their_metadata() {
    let url: ServiceUrl = URLS[1].parse().unwrap();
    let own = OwnInstance::of(&url, &url.node_name()).unwrap();
    let (instance, description) = (Instance::parse(&own.record).unwrap(), own.description());
    let yields_urls = |instance: &Instance, exports: &[Export]| {
        let urls = exports.iter().flat_map(|export| instance.urls(export));
        urls.inspect(|url| assert_eq!(ServiceUrl::from_node_name(&url.node_name()).as_ref(), Ok(url))).count() > 0
    };
    let exports = Export::of_revision(description.as_bytes()).unwrap();
    survives(&[&own.record], |data| Instance::parse(data).is_ok_and(|instance| yields_urls(&instance, &exports)));
    survives(&[description], |data| Export::of_revision(data).is_ok_and(|exports| yields_urls(&instance, &exports)));
    survives(&[r#"{"parameters":{"group":"eu","version":"1.0","timestamp":"17"}}"#], |data| {
        Export::of_definition(data, "a.B").is_ok_and(|(export, _)| yields_urls(&instance, &[export]))
    });
}
