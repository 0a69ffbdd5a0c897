//! Why a verb failed, and the exit code that tells a script so.

use std::io;
use std::time::Duration;

use rollcall_sdk::{Error as SdkError, NodeError};

use super::names;
use crate::cli::exit::{UNREACHABLE, USAGE};

pub const MAX_DATA_BYTES: usize = 1 << 20;

pub type Result<T> = std::result::Result<T, TreeError>;

#[derive(Debug, thiserror::Error)]
pub enum TreeError {
    #[error("{}: {}", reason(*.0), names::shown_path(.1))]
    Refused(NodeError, String),
    #[error(transparent)]
    Client(SdkError),
    #[error("no member has held the session for {0:?}; a write that was under way may have taken effect")]
    CutOff(Duration),
    #[error("{0}")]
    Usage(String),
    #[error("{0} nodes are shown as that URL; name one by its encoded path, which `ls --json` prints")]
    Ambiguous(usize),
    #[error("cannot read {name}: {error}")]
    Unreadable { name: String, error: io::Error },
    #[error("a node holds at most {MAX_DATA_BYTES} bytes")]
    TooMuchData,
    #[error("interrupted")]
    Interrupted,
    #[error("line {0}: {1}")]
    AtLine(usize, Box<TreeError>),
}

impl TreeError {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub fn client_error(&self) -> Option<&SdkError> {
        if let Self::Client(error) = self { Some(error) } else { None }
    }

    pub fn exit_code(&self) -> u8 {
        use NodeError::*;
        match self {
            Self::Usage(_) | Self::Ambiguous(_) | Self::TooMuchData | Self::Client(SdkError::Config(_)) => USAGE,
            Self::Refused(InvalidPath | InvalidAcl | InvalidTtl, _) => USAGE,
            Self::Refused(NoNode, _) => 3,
            Self::Refused(NodeExists, _) => 4,
            Self::Refused(NotEmpty, _) => 5,
            Self::Refused(BadVersion, _) => 6,
            Self::Refused(NoAuth, _) => 7,
            Self::Client(SdkError::Connect(_)) | Self::CutOff(_) => UNREACHABLE,
            Self::AtLine(_, error) => error.exit_code(),
            _ => 1,
        }
    }
}

impl From<SdkError> for TreeError {
    fn from(error: SdkError) -> Self {
        match error {
            SdkError::Node { error, path, .. } => Self::Refused(error, path.to_string()),
            other => Self::Client(other),
        }
    }
}

/// The common refusals read as they do in zkCli.
fn reason(error: NodeError) -> String {
    match error {
        NodeError::NoNode => "Node does not exist".into(),
        NodeError::NodeExists => "Node already exists".into(),
        NodeError::NotEmpty => "Node not empty".into(),
        NodeError::BadVersion => "Node has another version".into(),
        NodeError::NoAuth => "Insufficient permission".into(),
        other => other.to_string(),
    }
}
