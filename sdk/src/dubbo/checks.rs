//! What a URL must satisfy before it is written to the registry: that every reader gets the same parts back.

use std::num::NonZeroU16;

use super::syntax::{PARAM_SEPARATORS, Syntax, ipv6, unbracketed};
use super::{UrlError, check_service};

/// Checks typed text and rewrites it as Dubbo would.
pub(super) fn normalise(typed: &Syntax) -> Result<Syntax, UrlError> {
    check_printable(&typed.text)?;
    check_protocol(typed.protocol())?;
    check_host(typed.host())?;
    let port = typed.port().map(parse_port).transpose()?;
    check_service_text(typed.path())?;
    typed.params().try_for_each(|(key, value)| check_param(key, value.trim()))?;
    Ok(Syntax::join(&typed.write_head(typed.credentials(), port), typed.params()))
}

pub(super) fn check_protocol(protocol: &str) -> Result<(), UrlError> {
    if protocol.is_empty() {
        return Err(UrlError::NoScheme);
    }
    refuse(protocol, |c| !is_name_character(c) && c != '+', UrlError::BadScheme)
}

/// A service name must also survive as a URL's path and as its `interface` parameter.
pub(super) fn check_written_service(service: &str) -> Result<(), UrlError> {
    check_service(service)?;
    check_service_text(service)?;
    if service.starts_with('/') { Err(UrlError::BadService('/')) } else { Ok(()) }
}

pub(super) fn check_param(key: &str, value: &str) -> Result<(), UrlError> {
    if key.is_empty() {
        return Err(UrlError::EmptyKey);
    }
    refuse(key, is_delimiter, UrlError::BadKey)?;
    check_printable(value)?;
    refuse(value, |c| PARAM_SEPARATORS.contains(&c), |separator| UrlError::BadValue { key: key.into(), separator })?;
    if value.trim() == value { Ok(()) } else { Err(UrlError::PaddedValue(key.into())) }
}

fn check_printable(text: &str) -> Result<(), UrlError> {
    refuse(text, char::is_control, UrlError::ControlCharacter)
}

fn check_service_text(service: &str) -> Result<(), UrlError> {
    refuse(service, is_delimiter, UrlError::BadService)
}

fn check_host(host: &str) -> Result<(), UrlError> {
    if host.is_empty() {
        return Err(UrlError::NoHost);
    }
    let is_name = |text: &str| !text.is_empty() && text.chars().all(is_name_character);
    let bare = unbracketed(host);
    let is_ipv6 = ipv6(bare).is_some() && bare.split_once('%').is_none_or(|(_, zone)| is_name(zone));
    if is_ipv6 || is_name(host) { Ok(()) } else { Err(UrlError::BadHost) }
}

fn parse_port(port: &str) -> Result<u16, UrlError> {
    port.parse().map(NonZeroU16::get).map_err(|_| UrlError::BadPort)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_')
}

fn is_delimiter(c: char) -> bool {
    c.is_whitespace() || c.is_control() || PARAM_SEPARATORS.contains(&c) || matches!(c, '=' | '?' | '#')
}

fn refuse(text: &str, is_bad: impl Fn(char) -> bool, error: impl FnOnce(char) -> UrlError) -> Result<(), UrlError> {
    text.chars().find(|&c| is_bad(c)).map(error).map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dubbo::ServiceUrl;

    #[test]
    fn each_typing_mistake_has_its_own_error() {
        for (typed, error) in [
            ("", UrlError::NoScheme),
            ("10.0.0.7:20880/a.B", UrlError::NoScheme),
            ("host/a.B?next=http://x", UrlError::NoScheme),
            ("\"dubbo://h:1/a.B", UrlError::BadScheme('"')),
            ("dubbo:///a.B", UrlError::NoHost),
            ("dubbo://:20880/a.B", UrlError::NoHost),
            ("dubbo://my host:1/a.B", UrlError::BadHost),
            ("dubbo://[fd00::7:1/a.B", UrlError::BadHost),
            ("dubbo://[stock]:1/a.B", UrlError::BadHost),
            ("dubbo://h:1:2/a.B", UrlError::BadHost),
            ("dubbo://h:/a.B", UrlError::BadPort),
            ("dubbo://h:0/a.B", UrlError::BadPort),
            ("dubbo://h:65536/a.B", UrlError::BadPort),
            ("dubbo://h:http/a.B", UrlError::BadPort),
            ("dubbo://h:1", UrlError::NoService),
            ("dubbo://h:1/?interface=", UrlError::NoService),
            ("dubbo://h:1/a.B?interface=config", UrlError::ReservedService("config")),
            ("dubbo://h:1/a.B&version=1", UrlError::BadService('&')),
            ("dubbo://h:1/a.B?my key=1", UrlError::BadKey(' ')),
            ("dubbo://h:1/a.B?k=a\nb", UrlError::ControlCharacter('\n')),
            ("dubbo%3A%2F%2Fh%3A1%2Fa%00", UrlError::ControlCharacter('\0')),
            ("dubbo%3A%2F%2Fh%3A1%2Fa%2", UrlError::BrokenEscape),
        ] {
            assert_eq!(typed.parse::<ServiceUrl>(), Err(error), "{typed}");
        }
    }

    #[test]
    fn errors_do_not_echo_secrets() {
        for typed in ["dubbo://ops:hunter2/x@h:1/a.B", "ops:hunter2@h:1/a.B", "dubbo://h:1/a.B&token=hunter2"] {
            let error = typed.parse::<ServiceUrl>().unwrap_err();
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
        }
    }
}
