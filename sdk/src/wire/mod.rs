//! The native protocol, as `docs/protocol.md` describes it. Applications do not need this module.

mod backup;
mod calls;
mod cluster;
mod drain;
mod feed;
mod frame;
mod hello;
mod history;
mod order;
mod packing;
mod session;
mod token;

pub use backup::{BackupError, BackupSource, BackupSummary};
pub use calls::{Callee, Calls, LATENCY_BOUNDS, MAX_ADDRESS_BYTES, MAX_METHOD_BYTES};
pub use cluster::{Advertised, ChangeError, ChangeNews, ClusterChange, Duty};
pub use drain::{CONSUMER_ID_PARAM, Consumer, ConsumerId, Departure, DrainReport, DrainRequest};
pub use feed::{Cause, Delta, EntryId, FeedId, FeedMessage, FeedRequest, List, Position, Renewed, Topic};
pub use frame::{FrameReader, decode, encode, encode_frame, frame, send, to_bytes};
pub use hello::{
    ClusterStatus, Hello, MemberReport, MemberRole, MemberStatus, Purpose, Refusal, Resume, Welcome, credentials_fit,
};
pub use history::{Happening, HistoryEvent, HistoryQuery, Subject, SubjectKind};
pub use order::{MAX_PAUSE_MS, Measure, Order, OrderError, Receipt, Target};
pub use packing::{Names, PACKED_BYTES, pack, unpack};
pub use session::{Answer, Read, Request, SessionMessage};
pub use token::{Token, TokenHash, TokenRole};

/// The ALPN name of the client port.
pub const ALPN: &[u8] = b"rollcall";
/// The first frame of every stream.
pub const VERSION: u32 = 1;
/// The largest frame that a client may send: a mebibyte of data, and room for its path and ACL.
pub const MAX_REQUEST_BYTES: usize = (1 << 20) + (16 << 10);
/// The largest frame that a client accepts.
pub const MAX_REPLY_BYTES: usize = 1 << 30;
/// The most requests that a session may have unanswered.
pub const WINDOW: usize = 1024;
/// The longest `user:password`. Identities are replicated with their session, so they must be small.
pub const MAX_CREDENTIAL_BYTES: usize = 512;
/// The most credentials in a hello.
pub const MAX_CREDENTIALS: usize = 14;
/// The most feeds on one stream.
pub const MAX_FEEDS: usize = 16_384;

#[cfg(test)]
mod mutated;
