//! The verbs and their arguments, with zkCli's names and flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};

use super::acl::AclList;

#[derive(Subcommand)]
pub enum Verb {
    /// List a node's children
    Ls {
        #[command(flatten)]
        read: ReadArgs,
        /// List the paths of the node and all its descendants
        #[arg(short = 'R', long)]
        recursive: bool,
        #[command(flatten)]
        stat: StatFlag,
    },
    /// Print a node's data
    Get {
        #[command(flatten)]
        read: ReadArgs,
        #[command(flatten)]
        stat: StatFlag,
    },
    /// Print a node's metadata
    Stat(ReadArgs),
    /// Create a node
    Create(CreateArgs),
    /// Replace a node's data
    Set(SetArgs),
    /// Delete a node that has no children
    Delete {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        version: Version,
    },
    /// Delete a node and all its descendants
    Deleteall(Target),
    /// Print a node's ACL
    #[command(name = "getAcl", alias = "getacl")]
    GetAcl {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        stat: StatFlag,
    },
    /// Replace a node's ACL
    #[command(name = "setAcl", alias = "setacl")]
    SetAcl(SetAclArgs),
    /// Print every change of a node from now on
    #[command(name = "addWatch", alias = "addwatch")]
    AddWatch {
        #[command(flatten)]
        target: Target,
        /// Whether to watch the descendants too
        #[arg(short, long, ignore_case = true, default_value = "PERSISTENT_RECURSIVE")]
        mode: WatchMode,
    },
    /// Wait until the member has every write that was acknowledged before
    Sync(Target),
    /// Remove a node's watches (in the shell only)
    Removewatches(RemoveArgs),
    /// Add an identity to the session (in the shell only)
    #[command(override_usage = "addauth digest USER:PASSWORD")]
    Addauth {
        // Not left to the parser, whose messages would repeat the password.
        #[arg(hide = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
}

#[derive(Args)]
pub struct Target {
    /// The node's path. Its last segment may be a provider's URL, decoded
    pub path: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct StatFlag {
    /// Print the node's metadata too
    #[arg(short = 's', long = "stat")]
    pub wanted: bool,
}

#[derive(Args)]
pub struct ReadArgs {
    #[command(flatten)]
    pub target: Target,
    /// Also print the next change. Outside the shell, wait for it
    #[arg(short, long)]
    watch: bool,
    #[arg(hide = true, value_name = "WATCH", conflicts_with = "watch")]
    #[arg(value_parser = PossibleValuesParser::new(["true", "false", "watch"]).map(|word| word != "false"))]
    old_watch: Option<bool>,
}

#[derive(Args)]
pub struct Version {
    /// Only if the node's data, or for setAcl its ACL, has this version; -1 matches any
    #[arg(short = 'v', long = "version", value_name = "VERSION", allow_negative_numbers = true)]
    expected: Option<i32>,
    #[arg(hide = true, value_name = "VERSION", allow_negative_numbers = true, conflicts_with = "expected")]
    old_expected: Option<i32>,
}

#[derive(Args)]
pub struct Data {
    /// The node's data. Put -- before data that could be taken for one of the options
    #[arg(allow_hyphen_values = true)]
    pub data: Option<OsString>,
    /// Take the data from a file, byte for byte. Outside the shell, - is standard input
    #[arg(short, long, conflicts_with = "data")]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub struct CreateArgs {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub data: Data,
    /// Who may do what, such as world:anyone:r,auth::cdrwa [default: world:anyone:cdrwa]
    pub acl: Option<AclList>,
    /// The ACL, when the data is empty or comes from a file
    #[arg(long = "acl", value_name = "ACL", conflicts_with = "acl")]
    pub named_acl: Option<AclList>,
    /// The node goes when the session ends. Outside the shell, keep it until interrupted
    #[arg(short, long, conflicts_with_all = ["container", "ttl"])]
    pub ephemeral: bool,
    /// Append a rising number to the name
    #[arg(short, long)]
    pub sequential: bool,
    /// The node goes after its last child
    #[arg(short, long, conflicts_with = "ttl")]
    pub container: bool,
    /// The node goes once it has no children and has not been set for this long
    #[arg(short, long, value_name = "MILLISECONDS")]
    pub ttl: Option<u64>,
}

#[derive(Args)]
pub struct SetArgs {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub data: Data,
    #[command(flatten)]
    pub version: Version,
    #[command(flatten)]
    pub stat: StatFlag,
}

#[derive(Args)]
pub struct SetAclArgs {
    #[command(flatten)]
    pub target: Target,
    /// Who may do what, such as world:anyone:r,auth::cdrwa
    pub acl: AclList,
    /// Give all its descendants this ACL too
    #[arg(short = 'R', long)]
    pub recursive: bool,
    #[command(flatten)]
    pub version: Version,
    #[command(flatten)]
    pub stat: StatFlag,
}

#[derive(Args)]
pub struct RemoveArgs {
    #[command(flatten)]
    pub target: Target,
    /// Only the watch of ls -w
    #[arg(short, long, group = "kind")]
    pub children: bool,
    /// Only the watch of get -w or stat -w
    #[arg(short, long, group = "kind")]
    pub data: bool,
    /// All of them, which is the default
    #[arg(short, long, group = "kind")]
    pub any: bool,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum WatchMode {
    Persistent,
    PersistentRecursive,
}

impl Verb {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Verb::Ls { read, .. } | Verb::Get { read, .. } | Verb::Stat(read) => Some(&read.target),
            Verb::Create(CreateArgs { target, .. })
            | Verb::Set(SetArgs { target, .. })
            | Verb::Delete { target, .. }
            | Verb::Deleteall(target)
            | Verb::GetAcl { target, .. }
            | Verb::SetAcl(SetAclArgs { target, .. })
            | Verb::AddWatch { target, .. }
            | Verb::Sync(target)
            | Verb::Removewatches(RemoveArgs { target, .. }) => Some(target),
            Verb::Addauth { .. } => None,
        }
    }

    pub fn wants_json(&self) -> bool {
        self.target().is_some_and(|target| target.json)
    }

    pub fn reads_standard_input(&self) -> bool {
        matches!(self, Verb::Create(CreateArgs { data, .. }) | Verb::Set(SetArgs { data, .. }) if data.is_piped())
    }
}

impl ReadArgs {
    pub fn watches(&self) -> bool {
        self.old_watch.unwrap_or(self.watch)
    }
}

impl Version {
    pub fn expected(&self) -> Option<i32> {
        self.expected.or(self.old_expected).filter(|version| *version != -1)
    }
}

impl Data {
    pub fn is_piped(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.as_os_str() == "-")
    }
}
