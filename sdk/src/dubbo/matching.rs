//! Which of a service's providers a consumer may call.

use super::ServiceUrl;

const ANY: &str = "*";

/// Whether `consumer` accepts `provider`, by Dubbo's rules. Both are taken to be of the same service.
///
/// | Consumer's parameter | Accepts |
/// |---|---|
/// | `group` | an equal group, one in its comma list, or any if `*`; absent accepts only absent |
/// | `version` | an equal version, or any if `*`; absent accepts only absent |
/// | `classifier` | an equal classifier, or any if `*` or absent |
/// | `protocol` | a scheme in its comma list, or any if absent |
///
/// The provider must also be [enabled](ServiceUrl::is_enabled). One that has both `disabled=false` and
/// `enabled=false` is accepted only by a consumer with `enabled=*`.
pub fn matches(consumer: &ServiceUrl, provider: &ServiceUrl) -> bool {
    let same_or_any = |key| {
        let wanted = consumer.non_empty(key);
        wanted == Some(ANY) || wanted == provider.non_empty(key)
    };
    let in_group_list = || consumer.group().zip(provider.group()).is_some_and(|(list, group)| lists(list, group));

    (same_or_any("group") || in_group_list())
        && same_or_any("version")
        && (consumer.non_empty("classifier").is_none() || same_or_any("classifier"))
        && consumer.non_empty("protocol").is_none_or(|list| lists(list, provider.protocol()))
        && (provider.flag("enabled") != Some(false) || consumer.param("enabled") == Some(ANY))
        && provider.is_enabled()
}

fn lists(list: &str, item: &str) -> bool {
    list.split(',').any(|listed| listed.trim() == item)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_must_pass() {
        for (wanted, offered, expected) in [
            ("", "", true),
            ("", "group=&version=", true),
            ("", "group=eu", false),
            ("group=eu", "", false),
            ("group=eu", "group=eu", true),
            ("group=eu", "group=*", false),
            ("group=*", "", true),
            ("group=us, eu", "group=eu", true),
            ("group=us,europe", "group=eu", false),
            ("", "version=1", false),
            ("version=*", "version=1", true),
            ("version=1", "default.version=1", true),
            ("version=1,2", "version=1", false),
            ("version=1", "version=*", false),
            ("", "classifier=a", true),
            ("classifier=*", "", true),
            ("classifier=a", "classifier=a", true),
            ("classifier=a", "", false),
            ("protocol=dubbo,tri", "", true),
            ("protocol=dubbo", "", false),
            ("", "enabled=false", false),
            ("", "disabled=true", false),
            ("", "disabled=false&enabled=false", false),
            ("enabled=*", "disabled=false&enabled=false", true),
            ("enabled=*", "enabled=false", false),
            ("group=eu&version=1", "group=eu&version=2", false),
        ] {
            let consumer = format!("consumer://c/a.B?{wanted}").parse().unwrap();
            let provider = format!("tri://p:1/a.B?{offered}").parse().unwrap();
            assert_eq!(matches(&consumer, &provider), expected, "{wanted} against {offered}");
        }
    }
}
