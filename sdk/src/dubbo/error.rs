//! Why a URL was refused.

/// Why text is not a usable [`ServiceUrl`](super::ServiceUrl).
///
/// No message quotes the URL, because in a malformed one any part may be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UrlError {
    /// Nothing precedes `://`, or there is no `://`.
    #[error("the URL has no scheme; start it with the protocol, as in dubbo://HOST:PORT/SERVICE")]
    NoScheme,
    /// The scheme holds a character that schemes cannot.
    #[error("the scheme cannot contain {0:?}; use a protocol name such as dubbo, tri or http")]
    BadScheme(char),
    /// The host is empty.
    #[error("the URL has no host; write it as in dubbo://HOST:PORT/SERVICE")]
    NoHost,
    /// The host is neither a name nor an IP address.
    #[error("the host is not a name or an IP address; write it as in stock-1:20880, 10.0.0.7:20880 or [fd00::7]:20880")]
    BadHost,
    /// The port is not a number, or is out of range.
    #[error("the port must be a number from 1 to 65535, as in dubbo://10.0.0.7:20880/SERVICE")]
    BadPort,
    /// A provider's address has no port.
    #[error("a provider's address is HOST:PORT, as in 10.0.0.7:20880")]
    NoPort,
    /// There is neither a path nor an `interface` parameter.
    #[error("the service name is missing; in a URL it follows the address, as in dubbo://HOST:PORT/com.acme.Stock")]
    NoService,
    /// The service name is longer than any real one.
    #[error("a service name has at most {} bytes", super::layout::MAX_SERVICE_BYTES)]
    LongService,
    /// The name means something else in the registry's tree.
    #[error("{0:?} is reserved and cannot name a service; use a full name such as com.acme.Stock")]
    ReservedService(&'static str),
    /// The service name holds a space or a separator.
    #[error("the service name cannot contain {0:?}; parameters come after it, as in SERVICE?KEY=VALUE&KEY=VALUE")]
    BadService(char),
    /// A [`Root`](super::Root) is empty, has several segments, or cannot be a node's name.
    #[error("a registry's root is one name with no slash inside it, such as dubbo or staging")]
    BadRoot,
    /// The text holds a line break, a tab or the like.
    #[error("a URL cannot contain the control character {0:?}; remove it")]
    ControlCharacter(char),
    /// A parameter's key is empty.
    #[error("a parameter has an empty key; give it a name")]
    EmptyKey,
    /// A parameter's key holds a space or a separator.
    #[error("a parameter's key cannot contain {0:?}; remove it")]
    BadKey(char),
    /// A parameter's value would be cut short, because Dubbo has no way to escape a separator.
    #[error("the value of {key} cannot contain {separator:?}, which would start another parameter; encode it first")]
    BadValue {
        /// The parameter's key.
        key: String,
        /// The separator that its value holds.
        separator: char,
    },
    /// The value of this parameter starts or ends with a space.
    #[error("the value of {0} starts or ends with a space, which Dubbo would drop; trim it")]
    PaddedValue(String),
    /// A node name holds a `%` that starts no escape.
    #[error("the encoded URL has a % without two hexadecimal digits after it; write a literal % as %25")]
    BrokenEscape,
}
