use serde::{Deserialize, Serialize};

use super::Path;

/// A change that a watch saw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The node that it happened to.
    pub path: Path,
}

/// What happened to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    /// It was created.
    Created,
    /// It was deleted.
    Deleted,
    /// Its data was set.
    DataChanged,
    /// A child was created or deleted.
    ChildrenChanged,
}

/// What a watch waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WatchKind {
    /// Once: a change to the data of a node that exists, or its deletion.
    Data,
    /// Once: the creation of a node that is absent.
    Creation,
    /// Once: a change to the set of children, or the node's deletion.
    Children,
    /// Every event of one node.
    Persistent,
    /// Every creation, deletion and data change at or under a node.
    Recursive,
}

/// A set of [`WatchKind`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WatchKinds(u8);

impl WatchKinds {
    /// Every kind.
    pub const ALL: Self = Self(0b11111);
    pub(super) const ONE_SHOT: Self = Self::of(&[WatchKind::Data, WatchKind::Creation, WatchKind::Children]);

    /// The set of these kinds.
    pub const fn of(kinds: &[WatchKind]) -> Self {
        match kinds {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u8 | Self::of(rest).0),
        }
    }

    /// The kinds of watch that an event fires on the very node that it names.
    pub(super) fn fired_by(event: EventKind) -> Self {
        use WatchKind::*;
        match event {
            EventKind::Created | EventKind::DataChanged => const { Self::of(&[Data, Creation, Persistent, Recursive]) },
            EventKind::Deleted => Self::ALL,
            EventKind::ChildrenChanged => const { Self::of(&[Children, Persistent]) },
        }
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(super) fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl From<WatchKind> for WatchKinds {
    /// `Data` and `Creation` are one watch that differs only in what the node was like when it was set.
    fn from(kind: WatchKind) -> Self {
        match kind {
            WatchKind::Data | WatchKind::Creation => Self::of(&[WatchKind::Data, WatchKind::Creation]),
            other => Self::of(&[other]),
        }
    }
}
