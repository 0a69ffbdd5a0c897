//! The settings of `rollcall serve`.
//!
//! A field of [`Settings`] is all that a setting needs: its flag, `ROLLCALL_*` variable and TOML key follow from
//! it. A `Vec` field takes a repeated flag, a comma list or a TOML array. Rules that span fields are in `rules`.

mod error;
mod file;
mod layers;
mod members;
mod rules;
mod values;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use ipnet::IpNet;

pub use error::{Origin, SettingsError, one_line};
pub(crate) use members::member_address;
pub use members::{MemberList, MemberListError};
pub(crate) use values::duration;

const SOURCES_HELP: &str = "Each setting is also a key in the --config file, such as data_dir = \"/var/lib/rollcall\". \
    A flag wins over a variable, and a variable over the file. Relative paths in the file start from its directory.";

/// The address of a port that can be turned off. The alias keeps clap from taking it for an optional flag.
pub type OptionalAddress = Option<SocketAddr>;

/// The form of each line of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// How one server runs.
#[derive(Clone, Debug, Args)]
pub struct Settings {
    /// TOML file to read settings from
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,

    /// Directory for the log and snapshots
    #[arg(long, value_name = "DIR", default_value = "./rollcall-data")]
    pub data_dir: PathBuf,

    /// UDP address on which clients connect over QUIC
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7181", value_parser = values::listen_address)]
    pub listen: SocketAddr,

    /// TCP address on which ZooKeeper and Dubbo clients connect, or off
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:2181", value_parser = values::optional_address)]
    pub zk_listen: OptionalAddress,

    /// TCP address for the monitor, its API, metrics and health probes, or off
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7180", value_parser = values::optional_address)]
    pub http_listen: OptionalAddress,

    /// How the log is written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// This member's number in the --cluster list
    #[arg(long, value_name = "N", help_heading = "Cluster")]
    pub id: Option<u64>,

    /// Every member's number and its UDP address for other members; without it, the server is a cluster of one
    #[arg(long, value_name = "1=HOST:7182,2=...", help_heading = "Cluster")]
    pub cluster: Option<MemberList>,

    /// Never found a cluster: wait for `rollcall cluster add`. Then --cluster need list only this member
    #[arg(long, help_heading = "Cluster")]
    pub join: bool,

    /// Name or IP address by which clients reach this member
    #[arg(long, value_name = "HOST", value_parser = values::host, help_heading = "Cluster")]
    pub advertise: Option<String>,

    /// Shortest session timeout that a client is granted
    #[arg(long, value_name = "TIME", default_value = "4s", value_parser = values::duration, help_heading = "Tuning")]
    pub min_session_timeout: Duration,

    /// Longest session timeout that a client is granted
    #[arg(long, value_name = "TIME", default_value = "40s", value_parser = values::duration, help_heading = "Tuning")]
    pub max_session_timeout: Duration,

    /// Time between the leader's heartbeats. Members call an election after 3 to 6 more of these beyond the leader's
    /// lease; raise it for distant members
    #[arg(long, value_name = "TIME", default_value = "50ms", value_parser = values::duration, help_heading = "Tuning")]
    pub heartbeat_interval: Duration,

    /// How long a drain gives consumers that cannot confirm, such as Dubbo's, to act on a removal
    #[arg(long, value_name = "TIME", default_value = "6s", value_parser = values::duration, help_heading = "Tuning")]
    pub drain_settle_time: Duration,

    /// How long an address must have no provider until the rules that disable or weight wrote for it lapse
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = values::duration, help_heading = "Tuning")]
    pub rule_lapse_time: Duration,

    /// Bytes of log between snapshots
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = values::size, help_heading = "Tuning")]
    pub snapshot_after: u64,

    /// The size past which this member's clients cannot grow the tree. Watches may take as much again
    #[arg(long, value_name = "SIZE", default_value = "2GiB", value_parser = values::size, help_heading = "Tuning")]
    pub max_tree_size: u64,

    /// PEM certificate of the authority that signs members and clients; `rollcall cert` makes all three files
    #[arg(long, value_name = "FILE", help_heading = "Security")]
    pub tls_ca: Option<PathBuf>,

    /// This member's PEM certificate
    #[arg(long, value_name = "FILE", help_heading = "Security")]
    pub tls_cert: Option<PathBuf>,

    /// This member's PEM private key
    #[arg(long, value_name = "FILE", help_heading = "Security")]
    pub tls_key: Option<PathBuf>,

    /// File of certificates to refuse: lines of CN=NAME or serial=HEX, or PEM. All four files are reloaded when changed
    #[arg(long, value_name = "FILE", help_heading = "Security")]
    pub tls_deny: Option<PathBuf>,

    /// Listen beyond loopback without certificates, so that anyone who can connect may do anything
    #[arg(long, help_heading = "Security")]
    pub insecure: bool,

    /// Names, besides localhost, IP addresses and --advertise, by which browsers may reach a server without certificates
    #[arg(long, value_name = "HOST,...", value_parser = values::host, help_heading = "Security")]
    pub http_hosts: Vec<String>,

    /// Users who may come in on the ZooKeeper port, each as user:BASE64(SHA1(user:password))
    #[arg(long, value_name = "USER:DIGEST,...", help_heading = "Security")]
    pub zk_digest_users: Vec<String>,

    /// A user, in the same form, who also bypasses every ACL on the ZooKeeper port
    #[arg(long, value_name = "USER:DIGEST", help_heading = "Security")]
    pub zk_super_digest: Option<String>,

    /// Networks whose clients need no credentials on the ZooKeeper port
    #[arg(long, value_name = "CIDR,...", value_parser = values::network, help_heading = "Security")]
    pub zk_anonymous_networks: Vec<IpNet>,
}

impl Settings {
    /// Reads the arguments after `serve`, then the environment, then the `--config` file, and checks the result.
    pub fn load(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, SettingsError> {
        Self::load_with(arguments.into_iter().collect(), &|name| std::env::var_os(name))
    }

    /// The `serve` command, for help and completions. It reads no variables; [`load`](Self::load) does.
    pub fn command() -> Command {
        let command = Self::augment_args(Command::new("serve")).about("Run a server").long_about(None);
        layers::prepare(command.bin_name("rollcall serve").after_help(SOURCES_HELP))
    }

    /// Applies the rules that span fields to settings that were not loaded.
    pub(crate) fn check(&self) -> Result<(), SettingsError> {
        rules::check(self, &layers::Origins::default())
    }

    fn load_with(arguments: Vec<OsString>, environment: layers::Environment<'_>) -> Result<Self, SettingsError> {
        let (matches, origins) = layers::merge(&Self::command(), arguments, environment)?;
        let settings = Self::from_arg_matches(&matches)?;
        rules::check(&settings, &origins)?;
        Ok(settings)
    }
}

/// The declared defaults, whatever the environment says.
impl Default for Settings {
    #[expect(clippy::expect_used, reason = "no input reaches this, and a test parses the defaults")]
    fn default() -> Self {
        Self::load_with(Vec::new(), &|_| None).expect("the declared defaults are valid")
    }
}

#[cfg(test)]
mod tests;
