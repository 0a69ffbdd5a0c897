//! A delta whose frame is encoded once, with no lock held, and shared by all who are sent it.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rollcall_sdk::Cause;
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::{self, Delta, EntryId, List};

use super::lists;
use crate::state::Children;

pub(super) enum Contents {
    Changes(Vec<Path>),
    Whole(Children),
}

pub(super) struct SharedDelta {
    service: String,
    list: List,
    contents: Contents,
    removed: Vec<(EntryId, Cause)>,
    frame: OnceLock<Vec<u8>>,
}

impl SharedDelta {
    /// None for a path that names no list.
    pub fn new(directory: &str, contents: Contents, removed: Vec<(EntryId, Cause)>) -> Option<Arc<Self>> {
        let (_, service, list) = lists::parse(directory)?;
        Some(Arc::new(SharedDelta { service, list, contents, removed, frame: OnceLock::new() }))
    }

    /// The bytes keep the delta alive, so it can be found again for as long as any connection is still sending it.
    pub fn into_frame(self: Arc<Self>) -> Bytes {
        Bytes::from_owner(Frame(self))
    }

    fn encode(&self) -> Vec<u8> {
        let (complete, added): (_, Vec<_>) = match &self.contents {
            Contents::Changes(paths) => (false, paths.iter().map(Path::name).collect()),
            Contents::Whole(children) => (true, children.names().collect()),
        };
        let size =
            added.iter().map(|name| name.len() + 5).sum::<usize>() + 32 * self.removed.len() + self.service.len();
        let mut frame = Vec::with_capacity(size + 64);
        let delta = Delta { service: &self.service, list: self.list, complete, added, removed: self.removed.clone() };
        wire::encode_frame(&mut frame, &delta);
        wire::pack(&frame[size_of::<u32>()..]).map_or(frame, |packed| wire::frame(&packed))
    }
}

struct Frame(Arc<SharedDelta>);

impl AsRef<[u8]> for Frame {
    fn as_ref(&self) -> &[u8] {
        self.0.frame.get_or_init(|| self.0.encode())
    }
}
