//! Assembles a URL from parts that may come from users.

use std::collections::BTreeMap;
use std::fmt;

use super::checks::{check_param, check_protocol, check_written_service};
use super::syntax::Syntax;
use super::{ServiceUrl, UrlError};

/// Builds a [`ServiceUrl`]. Dubbo URLs have no escaping, so text that would spill into another part is refused.
///
/// ```
/// use rollcall_sdk::dubbo::UrlBuilder;
///
/// let stock = UrlBuilder::new("tri", "10.0.0.7:50051", "com.acme.Stock");
/// let url = stock.clone().param("group", "eu").build()?;
/// assert_eq!(url.to_string(), "tri://10.0.0.7:50051/com.acme.Stock?group=eu&interface=com.acme.Stock");
///
/// assert!(stock.param("group", "eu&weight=0").build().is_err());
/// # Ok::<(), rollcall_sdk::dubbo::UrlError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct UrlBuilder {
    protocol: String,
    address: String,
    service: String,
    params: BTreeMap<String, String>,
}

impl UrlBuilder {
    /// Starts a URL whose path and `interface` are `service`. The address is `host:port` or `host`.
    pub fn new(protocol: &str, address: &str, service: &str) -> Self {
        Self { protocol: protocol.into(), address: address.into(), service: service.into(), params: BTreeMap::new() }
            .param("interface", service)
    }

    /// Sets a parameter, replacing any earlier value.
    pub fn param(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.params.insert(key.into(), value.into());
        self
    }

    /// Checks every part and returns the URL.
    pub fn build(self) -> Result<ServiceUrl, UrlError> {
        let Self { protocol, address, service, params } = self;
        check_protocol(&protocol)?;
        if address.contains(['@', '/', '?']) {
            return Err(UrlError::BadHost);
        }
        check_written_service(&service)?;
        params.iter().try_for_each(|(key, value)| check_param(key, value))?;
        let params = params.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        ServiceUrl::checked(&Syntax::join(&format!("{protocol}://{address}/{service}"), params))
    }
}

/// A provider's `host:port` as someone typed it, spelt as [`ServiceUrl::address`] spells it.
pub fn normal_address(typed: &str) -> Result<String, UrlError> {
    let url = UrlBuilder::new("tri", typed.trim(), "s").build()?;
    url.port().map(|_| url.address()).ok_or(UrlError::NoPort)
}

/// Leaves out the parameters, which may be secret.
impl fmt::Debug for UrlBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("UrlBuilder").field("service", &self.service).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_back_and_the_later_one_wins() {
        let url = UrlBuilder::new("tri", "[::1]:1", "a.B").param("k", "old").param("k", "x=y? %41+é").build().unwrap();
        let read = ServiceUrl::from_node_name(&url.node_name()).unwrap();
        assert_eq!(read.params().collect::<Vec<_>>(), [("interface", "a.B"), ("k", "x=y? %41+é")]);
    }

    #[test]
    fn no_part_can_spill_into_another() {
        for (protocol, address, service, error) in [
            ("", "h", "a.B", UrlError::NoScheme),
            ("tri://x", "h", "a.B", UrlError::BadScheme(':')),
            ("tri", "", "a.B", UrlError::NoHost),
            ("tri", "h/other", "a.B", UrlError::BadHost),
            ("tri", "h?weight=0", "a.B", UrlError::BadHost),
            ("tri", "h@other", "a.B", UrlError::BadHost),
            ("tri", "h:0", "a.B", UrlError::BadPort),
            ("tri", "h", "", UrlError::NoService),
            ("tri", "h", "/a.B", UrlError::BadService('/')),
            ("tri", "h", "a.B?weight=0", UrlError::BadService('?')),
            ("tri", "h", "mapping", UrlError::ReservedService("mapping")),
        ] {
            assert_eq!(UrlBuilder::new(protocol, address, service).build(), Err(error));
        }
    }

    #[test]
    fn no_parameter_can_bring_another() {
        for (key, value, error) in [
            ("", "v", UrlError::EmptyKey),
            ("k=v", "v", UrlError::BadKey('=')),
            ("k&weight", "0", UrlError::BadKey('&')),
            ("k", "v;weight=0", UrlError::BadValue { key: "k".into(), separator: ';' }),
            ("k", "v ", UrlError::PaddedValue("k".into())),
            ("k", "a\0b", UrlError::ControlCharacter('\0')),
        ] {
            assert_eq!(UrlBuilder::new("tri", "h", "a.B").param(key, value).build(), Err(error));
        }
    }
}
