use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use crate::dubbo::Root;
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 7181;

/// Where the registry is and how to talk to it. A `&str` of servers converts to one.
///
/// ```
/// # use std::time::Duration;
/// let config = rollcall_sdk::Config::new("one.example:7181,two.example:7181")
///     .session_timeout(Duration::from_secs(10))
///     .ca("certs/ca.pem")
///     .certificate("certs/shop.pem", "certs/shop.key");
/// ```
#[derive(Clone)]
pub struct Config {
    servers: String,
    pub(crate) session_timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) ca: Option<PathBuf>,
    pub(crate) certificate: Option<(PathBuf, PathBuf)>,
    pub(crate) insecure: bool,
    pub(crate) keeps_to_list: bool,
    pub(crate) credentials: Vec<String>,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) root: Root,
    pub(crate) protection_time: Duration,
    pub(crate) statistics_interval: Duration,
}

impl Config {
    /// `servers` is a comma-separated list of `host:port`. The port defaults to 7181.
    pub fn new(servers: impl Into<String>) -> Self {
        Config {
            servers: servers.into(),
            session_timeout: Duration::from_secs(6),
            connect_timeout: Duration::from_secs(5),
            ca: None,
            certificate: None,
            insecure: false,
            keeps_to_list: false,
            credentials: Vec::new(),
            cache_dir: None,
            root: Root::default(),
            protection_time: Duration::from_secs(60),
            statistics_interval: Duration::from_secs(5),
        }
    }

    /// Reads `ROLLCALL_SERVERS` (default `127.0.0.1:7181`), `ROLLCALL_TLS_CA`, `ROLLCALL_TLS_CERT`,
    /// `ROLLCALL_TLS_KEY`, `ROLLCALL_INSECURE`, `ROLLCALL_DIGEST` (`user:password`), `ROLLCALL_ROOT`,
    /// `ROLLCALL_CACHE_DIR` and `ROLLCALL_KEEP_TO_LIST`. An empty variable counts as unset.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// As [`from_env`](Self::from_env), with the variables from another source.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let variable = |name| lookup(name).filter(|value| !value.is_empty());
        let mut config = variable("ROLLCALL_SERVERS").map_or_else(Config::default, Config::new);
        config.ca = variable("ROLLCALL_TLS_CA").map(PathBuf::from);
        config.cache_dir = variable("ROLLCALL_CACHE_DIR").map(PathBuf::from);
        config.root = variable("ROLLCALL_ROOT").map(|root| root.parse()).transpose()?.unwrap_or_default();
        config.certificate = match (variable("ROLLCALL_TLS_CERT"), variable("ROLLCALL_TLS_KEY")) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return Err(invalid("a certificate and its key go together (ROLLCALL_TLS_CERT, ROLLCALL_TLS_KEY)")),
        };
        let switch = |name| match variable(name).map(|value| value.to_lowercase()).as_deref() {
            None | Some("0" | "false" | "no" | "off") => Ok(false),
            Some("1" | "true" | "yes" | "on") => Ok(true),
            Some(other) => Err(invalid(format!("{name} is {other:?}; use true or false"))),
        };
        (config.insecure, config.keeps_to_list) = (switch("ROLLCALL_INSECURE")?, switch("ROLLCALL_KEEP_TO_LIST")?);
        match variable("ROLLCALL_DIGEST").as_deref().map(|digest| digest.split_once(':')) {
            None => Ok(config),
            Some(Some((user, password))) => Ok(config.digest(user, password)),
            Some(None) => Err(invalid("a digest identity has the form user:password (ROLLCALL_DIGEST)")),
        }
    }

    /// How long the session outlives a silent client. The default is 6 s; the server may clamp it.
    pub fn session_timeout(mut self, timeout: Duration) -> Self {
        self.session_timeout = timeout;
        self
    }

    /// How long `connect` keeps trying. The default is 5 s. Once connected, a client reconnects for ever.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// A PEM file of the authorities that vouch for servers. Without it only servers on loopback are used.
    pub fn ca(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca = Some(path.into());
        self
    }

    /// PEM files of this client's certificate chain and private key.
    pub fn certificate(mut self, chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.certificate = Some((chain.into(), key.into()));
        self
    }

    /// Believes any server, on any address. Only for trying Rollcall out.
    pub fn insecure(mut self) -> Self {
        self.insecure = true;
        self
    }

    /// Uses only the listed servers. Otherwise a client learns where the other members are, and may move to them.
    pub fn keep_to_list(mut self) -> Self {
        self.keeps_to_list = true;
        self
    }

    /// Adds an identity for `digest` ACLs.
    pub fn digest(mut self, user: &str, password: &str) -> Self {
        self.credentials.push(format!("{user}:{password}"));
        self
    }

    /// Where subscriptions keep their lists, so that a consumer can start while the registry is down.
    pub fn cache_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(path.into());
        self
    }

    /// How long subscriptions keep providers as a last resort after most have expired at once. The default is 60 s,
    /// and zero keeps none.
    pub fn protection_time(mut self, time: Duration) -> Self {
        self.protection_time = time;
        self
    }

    /// How often call statistics are sent. The default is 5 s, which is also the step of the monitor's charts, so a
    /// longer one makes those uneven. Zero turns them off.
    pub fn statistics_interval(mut self, interval: Duration) -> Self {
        self.statistics_interval = interval;
        self
    }

    /// The registry to use for service discovery, as Dubbo's `registry.group` names it. Tree paths are not affected.
    pub fn root(mut self, root: Root) -> Self {
        self.root = root;
        self
    }

    /// The distinct servers as `host:port`, sorted.
    pub(crate) fn servers(&self) -> Result<Vec<String>> {
        let listed = self.servers.split(|c: char| c == ',' || c.is_whitespace()).filter(|server| !server.is_empty());
        let mut servers = listed.map(with_port).collect::<Result<Vec<_>>>()?;
        servers.sort();
        servers.dedup();
        if servers.is_empty() { Err(invalid("the list of servers is empty")) } else { Ok(servers) }
    }
}

fn with_port(server: &str) -> Result<String> {
    if let Ok(ip) = server.trim_start_matches('[').trim_end_matches(']').parse::<Ipv6Addr>() {
        return Ok(format!("[{ip}]:{DEFAULT_PORT}"));
    }
    match server.rsplit_once(':') {
        _ if server.contains('/') => {
            Err(invalid(format!("server {server:?} is not HOST:PORT; give no scheme or path")))
        }
        None => Ok(format!("{server}:{DEFAULT_PORT}")),
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port > 0) => Ok(server.into()),
        Some(_) => Err(invalid(format!("server {server:?} is not HOST:PORT with a port from 1 to 65535"))),
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::Config(message.into())
}

impl Default for Config {
    /// A server on this machine, with its default port.
    fn default() -> Self {
        Config::new("127.0.0.1")
    }
}

impl<T: AsRef<str>> From<T> for Config {
    fn from(servers: T) -> Self {
        Config::new(servers.as_ref())
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("servers", &self.servers).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_lists_are_read_as_people_type_them() {
        let servers = Config::new(" b:1, a ,,::1 [fd00::7]:9,b:1\n").servers().unwrap();
        assert_eq!(servers, ["[::1]:7181", "[fd00::7]:9", "a:7181", "b:1"]);
        for bad in ["", " , ", "a:", "a:0", "a:70000", ":1", "zookeeper://a:2181"] {
            assert!(matches!(Config::new(bad).servers(), Err(Error::Config(_))), "{bad:?}");
        }
    }

    #[test]
    fn the_environment_supplies_servers_and_certificates() {
        let from = |pairs: &[(&str, &str)]| {
            Config::from_variables(|name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
        };
        let config = from(&[
            ("ROLLCALL_SERVERS", "a:1"),
            ("ROLLCALL_TLS_CA", "ca.pem"),
            ("ROLLCALL_TLS_CERT", "c.pem"),
            ("ROLLCALL_TLS_KEY", "c.key"),
            ("ROLLCALL_DIGEST", "ann:a:b"),
            ("ROLLCALL_INSECURE", "False"),
            ("ROLLCALL_KEEP_TO_LIST", "yes"),
        ])
        .unwrap();
        assert_eq!(config.servers().unwrap(), ["a:1"]);
        assert!(config.keeps_to_list);
        assert_eq!((config.ca, config.certificate), (Some("ca.pem".into()), Some(("c.pem".into(), "c.key".into()))));
        assert_eq!((config.credentials, config.insecure), (vec!["ann:a:b".into()], false));
        assert_eq!(from(&[("ROLLCALL_SERVERS", "")]).unwrap().servers().unwrap(), ["127.0.0.1:7181"]);
        for bad in [("ROLLCALL_TLS_CERT", "c.pem"), ("ROLLCALL_INSECURE", "maybe"), ("ROLLCALL_DIGEST", "ann")] {
            assert!(from(&[bad]).is_err(), "{bad:?}");
        }
    }
}
