//! Lists of children that have been packed of late. Those who read a list tend to read it together.

use ahash::AHashMap;
use bytes::Bytes;
use parking_lot::Mutex;
use rollcall_sdk::model::{Stat, Zxid};
use rollcall_sdk::wire;

use crate::state::Children;

const MAX_BYTES: usize = 4 << 20;
const ENTRY_OVERHEAD: usize = 128;

#[derive(Default)]
pub(super) struct PackedLists(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// By directory, each with the zxid at which its children last changed. Those that do not pack well are noted too.
    lists: AHashMap<Box<str>, (Zxid, Option<Bytes>)>,
    /// Of all that were ever put in.
    bytes: usize,
}

impl PackedLists {
    pub fn get(&self, children: &Children, stat: &Stat) -> Option<Bytes> {
        let kept = self.0.lock();
        let (changed, packed) = kept.lists.get(children.directory()?)?;
        packed.clone().filter(|_| *changed == stat.pzxid)
    }

    /// None if the list, which has about `bulk` bytes, is better sent as it is.
    pub fn pack(&self, children: &Children, stat: &Stat, bulk: usize) -> Option<Bytes> {
        let directory = children.directory().filter(|_| wire::PACKED_BYTES.contains(&bulk))?;
        let mut kept = self.0.lock();
        if let Some((changed, packed)) = kept.lists.get(directory).filter(|(changed, _)| *changed >= stat.pzxid) {
            // A slow reader's list may be outdated already.
            return packed.clone().filter(|_| *changed == stat.pzxid);
        }
        let mut encoded = Vec::with_capacity(bulk);
        wire::encode(&mut encoded, children);
        let packed = wire::pack(&encoded).filter(|packed| packed.len() <= MAX_BYTES / 2);
        let bytes = ENTRY_OVERHEAD + directory.len() + packed.as_ref().map_or(0, Bytes::len);
        if kept.bytes + bytes > MAX_BYTES {
            *kept = Kept::default();
        }
        kept.bytes += bytes;
        kept.lists.insert(directory.into(), (stat.pzxid, packed.clone()));
        packed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_kept_until_it_changes_or_others_take_its_room() {
        let (lists, stat) = (PackedLists::default(), Stat::default());
        let pack = |directory: usize| {
            let mut children = Children::default();
            assert!(children.insert(format!("/{directory:0>4000}/{}", "a".repeat(2000)).into()));
            (lists.pack(&children, &stat, 2000).unwrap(), children)
        };
        let (packed, first) = pack(0);
        assert_eq!(lists.get(&first, &stat), Some(packed));
        assert_eq!(lists.get(&first, &Stat { pzxid: Zxid(1), ..stat }), None);
        (1..=MAX_BYTES / 4000).for_each(|directory| drop(pack(directory)));
        assert_eq!(lists.get(&first, &stat), None);
    }
}
