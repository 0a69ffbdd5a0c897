//! The address that an operator typed.

use crate::dubbo::ServiceUrl;
use crate::dubbo::rules::RuleError;
use crate::dubbo::rules::address::{canonical, canonical_host, zone};
use crate::dubbo::syntax::ipv6;

/// One provider's host and port, which hold nothing that has a meaning in a rule.
pub(super) struct Target {
    pub canonical: String,
    /// Java compares addresses as text, so an IPv6 address is written in each way that a provider may have it.
    pub spellings: Vec<String>,
}

impl Target {
    pub fn parse(address: &str) -> Result<Self, RuleError> {
        let url = format!("any://{}/any", address.trim()).parse::<ServiceUrl>().ok();
        let url = url.filter(|url| !url.has_unspecified_host() && !address.contains(['/', '?', '@']));
        let (port, url) = url.and_then(|url| Some((url.port()?, url))).ok_or(RuleError::BadAddress)?;
        let canonical = canonical(&url.address());
        let mut spellings = vec![canonical.clone()];
        if let Some(ip) = ipv6(url.host()) {
            let full = ip.segments().map(|segment| format!("{segment:x}")).join(":") + zone(url.host());
            for host in [&canonical_host(url.host()), &full, url.host()] {
                for spelling in [format!("[{host}]:{port}"), format!("{host}:{port}")] {
                    if !spellings.contains(&spelling) {
                        spellings.push(spelling);
                    }
                }
            }
        }
        Ok(Self { canonical, spellings })
    }
}
