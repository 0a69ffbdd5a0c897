//! The ZooKeeper that the user has named.

use super::{Error, Result};

const DEFAULT_PORT: u16 = 2181;

pub struct Source {
    /// Each as `HOST:PORT`.
    pub(super) hosts: Vec<String>,
    /// `USER:PASSWORD`.
    pub(super) digest: Option<String>,
}

impl Source {
    /// No error repeats the text, which may hold a password.
    pub fn new(hosts: &str, digest: Option<String>) -> Result<Source> {
        if hosts.contains(['/', '@', '?']) {
            return Err(Error::Usage(
                "name ZooKeeper as HOST:PORT,...; a subtree follows after a space, and credentials go in --digest",
            ));
        }
        let with_port = |host: &str| match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
            None => Some(format!("{host}:{DEFAULT_PORT}")),
            Some((name, port)) => (!name.is_empty() && port.parse::<u16>().ok()? > 0).then(|| host.into()),
        };
        let listed = hosts.split(|c: char| c == ',' || c.is_whitespace()).filter(|host| !host.is_empty());
        let hosts = listed.map(with_port).collect::<Option<Vec<_>>>().filter(|hosts| !hosts.is_empty());
        let hosts = hosts.ok_or(Error::Usage("name ZooKeeper as HOST:PORT,... with ports from 1 to 65535"))?;
        Ok(Source { hosts, digest: digest.filter(|digest| !digest.is_empty()) })
    }
}
