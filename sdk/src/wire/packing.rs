//! The names in a list are nearly alike, so a long list travels packed: as `bin` that holds the length of its
//! MessagePack, a little-endian `u32`, and then that as an LZ4 block.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::{fmt, io};

use bytes::Bytes;
use serde::{Deserialize, Serialize, de};

use super::decode;

/// Less fits one packet anyway, and more would hold up a member.
pub const PACKED_BYTES: RangeInclusive<usize> = 1 << 10..=16 << 20;

/// What to send in place of a value with this encoding, if that is worth it.
pub fn pack(encoded: &[u8]) -> Option<Bytes> {
    let packed = PACKED_BYTES.contains(&encoded.len()).then(|| lz4_flex::block::compress_prepend_size(encoded));
    // A copy, since the buffer has room for the worst case.
    packed.filter(|packed| packed.len() < encoded.len()).as_deref().map(Bytes::copy_from_slice)
}

/// The encoding of a value that may have been packed, and that is not itself `bin`.
pub fn unpack(frame: &[u8]) -> io::Result<Cow<'_, [u8]>> {
    const BIN_MARKERS: RangeInclusive<u8> = 0xc4..=0xc6;
    match frame.first() {
        Some(marker) if BIN_MARKERS.contains(marker) => expand(decode(frame)?).map(Cow::Owned),
        _ => Ok(Cow::Borrowed(frame)),
    }
}

fn expand(packed: &[u8]) -> io::Result<Vec<u8>> {
    let (length, block) = lz4_flex::block::uncompressed_size(packed).map_err(io::Error::other)?;
    if !PACKED_BYTES.contains(&length) {
        return Err(io::Error::other(format!("a packed list claims to have {length} bytes")));
    }
    let mut encoded = vec![0; length];
    let written = lz4_flex::block::decompress_into(block, &mut encoded).map_err(io::Error::other)?;
    encoded.truncate(written);
    Ok(encoded)
}

/// Read from a list, packed or not.
#[derive(Debug, Serialize)]
pub struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of names")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, names: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(names))
            }

            fn visit_bytes<E: de::Error>(self, packed: &[u8]) -> Result<Self::Value, E> {
                expand(packed).and_then(|encoded| decode(&encoded)).map_err(E::custom)
            }
        }

        deserializer.deserialize_any(Visitor).map(Names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::to_bytes;

    #[test]
    fn a_list_reads_back_the_same_whether_or_not_it_is_packed() {
        for (count, is_packed) in [(0, false), (2, false), (100, true), (50_000, false)] {
            let names: Vec<_> = (0..count).map(|number| format!("{number:a>400}")).collect();
            let encoded = to_bytes(&names);
            let sent = pack(&encoded).map_or(encoded.clone(), |packed| to_bytes(&packed));
            assert_eq!(sent.len() < encoded.len() / 10, is_packed);
            assert!(decode::<Names>(&sent).unwrap().0 == names && *unpack(&sent).unwrap() == encoded[..]);
        }
    }

    #[test]
    fn a_length_past_the_limit_is_refused() {
        let refusal = unpack(&to_bytes(&Bytes::from(vec![1; 100_000]))).unwrap_err();
        assert_eq!(refusal.to_string(), "a packed list claims to have 16843009 bytes");
    }
}
