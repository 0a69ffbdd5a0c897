//! The URL that describes one provider or consumer.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU16;
use std::str::FromStr;
use std::sync::Arc;

use super::UrlError;
use super::checks::{check_param, check_written_service, normalise};
use super::encoding::{decode, encode};
use super::secrets::{MASK, is_secret, mask_secrets};
use super::syntax::{Syntax, ipv6, unbracketed};

const DEFAULT_WEIGHT: u32 = 100;

/// A Dubbo URL, `scheme://[user[:password]@]host[:port][/path][?key=value&...]`. Clones share one copy.
///
/// Parse what people type with [`str::parse`], read what the registry holds with [`from_node_name`], and assemble
/// one from parts with [`UrlBuilder`](super::UrlBuilder). URLs compare by their text. `Display` gives all of it,
/// secrets included; log [`masked`] or use `Debug`.
///
/// ```
/// use rollcall_sdk::dubbo::ServiceUrl;
///
/// let url: ServiceUrl = "dubbo://10.0.0.7:20880/com.acme.Stock?weight=25&group=eu".parse()?;
/// assert_eq!(url.address(), "10.0.0.7:20880");
/// assert_eq!((url.service(), url.group(), url.weight()), ("com.acme.Stock", Some("eu"), 25));
/// assert_eq!(ServiceUrl::from_node_name(&url.node_name())?, url);
/// # Ok::<(), rollcall_sdk::dubbo::UrlError>(())
/// ```
///
/// [`from_node_name`]: Self::from_node_name
/// [`masked`]: Self::masked
#[derive(Clone)]
pub struct ServiceUrl(Arc<Syntax>);

impl ServiceUrl {
    /// Reads a stored node's name as leniently as Dubbo: only a broken escape, a missing scheme or a port that is
    /// not a number is refused. The text is kept as it is, unsorted parameters included.
    pub fn from_node_name(name: &str) -> Result<Self, UrlError> {
        let stored = Syntax::new(decode(name)?);
        if stored.protocol().is_empty() {
            return Err(UrlError::NoScheme);
        }
        if stored.port().is_some_and(|port| !port.is_empty() && port.parse::<i32>().is_err()) {
            return Err(UrlError::BadPort);
        }
        Ok(Self(Arc::new(stored)))
    }

    pub(super) fn checked(typed: &Syntax) -> Result<Self, UrlError> {
        let url = Self(Arc::new(normalise(typed)?));
        check_written_service(url.service())?;
        Ok(url)
    }

    /// The name of this URL's node: the whole text, form-encoded as Dubbo does it.
    pub fn node_name(&self) -> String {
        encode(&self.0.text)
    }

    /// The scheme, such as `dubbo`, `tri` or `consumer`.
    pub fn protocol(&self) -> &str {
        self.0.protocol()
    }

    /// The host name or IP address. An IPv6 address comes without brackets, and with its zone if it has one.
    pub fn host(&self) -> &str {
        unbracketed(self.0.host())
    }

    /// The port, if the URL has one from 1 to 65535. Consumers usually have none.
    pub fn port(&self) -> Option<u16> {
        self.0.port()?.parse().ok().map(NonZeroU16::get)
    }

    /// `host:port` to connect to, with an IPv6 host in brackets. Without a port it is only the host.
    pub fn address(&self) -> String {
        let host = bracketed(self.host());
        match self.port() {
            Some(port) => format!("{host}:{port}"),
            None => host,
        }
    }

    /// The path, without its leading slash.
    pub fn path(&self) -> &str {
        self.0.path()
    }

    /// The service's name: the `interface` parameter, or else the path.
    pub fn service(&self) -> &str {
        self.non_empty("interface").unwrap_or(self.path())
    }

    /// The value of `key`, or else that of `default.<key>`.
    pub fn param(&self, key: &str) -> Option<&str> {
        self.0.param("", key).or_else(|| self.0.param("default.", key))
    }

    /// Every key and its value, sorted by key.
    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.params()
    }

    /// The `group` parameter, unless it is empty.
    pub fn group(&self) -> Option<&str> {
        self.non_empty("group")
    }

    /// The `version` parameter, unless it is empty.
    pub fn version(&self) -> Option<&str> {
        self.non_empty("version")
    }

    /// The `application` parameter, unless it is empty.
    pub fn application(&self) -> Option<&str> {
        self.non_empty("application")
    }

    /// The share of calls that this provider asks for: 100 if `weight` is absent or not a 32-bit integer, and 0 if
    /// it is negative.
    pub fn weight(&self) -> u32 {
        let weight = self.param("weight").and_then(|weight| weight.parse::<i32>().ok());
        weight.map_or(DEFAULT_WEIGHT, |weight| u32::try_from(weight).unwrap_or(0))
    }

    /// Whether this provider takes calls. `disabled` decides if it is present, then `enabled`; the default is yes.
    pub fn is_enabled(&self) -> bool {
        self.flag("disabled").map(|disabled| !disabled).or_else(|| self.flag("enabled")).unwrap_or(true)
    }

    /// Whether the node goes away with its session, as it does unless `dynamic=false`.
    pub fn is_dynamic(&self) -> bool {
        self.flag("dynamic").unwrap_or(true)
    }

    /// Whether the host is `0.0.0.0` or `::`, which a server can listen on but nobody can call.
    pub fn has_unspecified_host(&self) -> bool {
        self.host().parse() == Ok(Ipv4Addr::UNSPECIFIED) || ipv6(self.host()).is_some_and(|ip| ip.is_unspecified())
    }

    /// The same URL on another host.
    #[must_use]
    pub fn with_host(&self, host: IpAddr) -> Self {
        Self(Arc::new(self.0.with_host(&bracketed(&host.to_string()))))
    }

    /// The same URL with one parameter added or replaced. Refuses text that would not read back the same.
    pub fn with_param(&self, key: impl Into<String>, value: impl Into<String>) -> Result<Self, UrlError> {
        let (key, value) = (key.into(), value.into());
        check_param(&key, &value)?;
        let url = self.with_checked_params([(&*key, &*value)]);
        if url.service() != self.service() {
            check_written_service(url.service())?;
        }
        Ok(url)
    }

    /// Adds or replaces parameters that have passed [`check_param`]. Of two with one key, the later wins.
    pub(crate) fn with_checked_params<'a>(&'a self, params: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(Arc::new(Syntax::join(self.0.head(), self.params().chain(params))))
    }

    /// The text for logs and screens: the password and parameters such as `token` show as `***`, and control
    /// characters as U+FFFD.
    pub fn masked(&self) -> String {
        let credentials = match self.0.credentials().split_once(':') {
            Some((user, _)) => format!("{user}:{MASK}"),
            None => self.0.credentials().to_owned(),
        };
        let shown = |key, value: &str| match value {
            _ if is_secret(key) => MASK.into(),
            // It may be a URL itself.
            _ if value.contains(['@', '=', '%']) => mask_secrets(value),
            _ => value.to_owned(),
        };
        let params: Vec<_> = self.params().map(|(key, value)| (key, shown(key, value))).collect();
        let params = params.iter().map(|(key, value)| (*key, value.as_str()));
        Syntax::join(&self.0.write_head(&credentials, self.port()), params).text.replace(char::is_control, "\u{fffd}")
    }

    pub(super) fn non_empty(&self, key: &str) -> Option<&str> {
        self.param(key).filter(|value| !value.is_empty())
    }

    /// As in Java, any word but `true` is false.
    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        self.non_empty(key).map(|value| value.eq_ignore_ascii_case("true"))
    }
}

pub(super) fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.to_owned() }
}

/// Reads what a person typed or pasted: a URL or its node name, with any space around it. Parameters are sorted.
impl FromStr for ServiceUrl {
    type Err = UrlError;

    fn from_str(typed: &str) -> Result<Self, UrlError> {
        let typed = typed.trim();
        let is_node_name = !typed.contains("://") && typed.to_ascii_uppercase().contains("%3A%2F%2F");
        Self::checked(&Syntax::new(if is_node_name { decode(typed)? } else { typed.to_owned() }))
    }
}

impl fmt::Display for ServiceUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.text)
    }
}

impl fmt::Debug for ServiceUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ServiceUrl").field(&self.masked()).finish()
    }
}

impl PartialEq for ServiceUrl {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.text == other.0.text
    }
}

impl Eq for ServiceUrl {}

impl Hash for ServiceUrl {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash.hash(state);
    }
}

impl Ord for ServiceUrl {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.0.lead, &self.0.text).cmp(&(&other.0.lead, &other.0.text))
    }
}

impl PartialOrd for ServiceUrl {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests;
