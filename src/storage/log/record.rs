//! One flush on disk.
//!
//! A record is a header (salt u64, body length u64, body checksum u32, header checksum u32) and a body of operations
//! (tag u8, index u64, length u32, bytes). The salt is the segment's random secret and the header checksum covers the
//! record's offset, so neither an entry's bytes nor a displaced record can pass for a header.

use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes};

use super::ledger::Operation;

pub const MAX_PAYLOAD_BYTES: usize = u32::MAX as usize;
const HEADER_BYTES: usize = 24;
const OPERATION_HEADER_BYTES: usize = 13;
/// Smaller payloads are cheaper to copy than to hand to the kernel one by one.
const COPY_BELOW_BYTES: usize = 4096;
/// The most scratch space that a burst leaves allocated.
const RETAINED_BYTES: usize = 4 << 20;

const APPEND: u8 = 1;
const TRUNCATE_FROM: u8 = 2;
const PURGE_THROUGH: u8 = 3;
const VOTE: u8 = 4;
const COMMITTED: u8 = 5;

/// Where a record starts.
#[derive(Clone, Copy)]
pub struct Position {
    pub segment: u64,
    pub salt: u64,
    pub offset: u64,
}

/// Where an entry's bytes are.
#[derive(Clone, Copy)]
pub struct Slot {
    pub segment: u64,
    pub offset: u64,
    pub length: u32,
    pub checksum: u32,
}

impl Slot {
    fn new(segment: u64, offset: u64, entry: &[u8]) -> Self {
        Self { segment, offset, length: entry.len() as u32, checksum: crc32fast::hash(entry) }
    }

    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }
}

/// Lays out records, reusing its buffer.
#[derive(Default)]
pub struct Encoder {
    scratch: Vec<u8>,
}

impl Encoder {
    /// Returns the parts of one record, and adds to `located` what [`decode`] would find in it.
    pub fn encode<'a>(
        &'a mut self,
        position: Position,
        operations: &'a [Operation<Bytes>],
        located: &mut Vec<Operation<Slot>>,
    ) -> Vec<IoSlice<'a>> {
        let scratch = &mut self.scratch;
        scratch.clear();
        scratch.shrink_to(RETAINED_BYTES);
        scratch.resize(HEADER_BYTES, 0);
        let mut uncopied = Vec::new();
        let mut body_length = 0;
        for operation in operations {
            let (tag, index, payload) = to_fields(operation);
            scratch.put_u8(tag);
            scratch.put_u64_le(index);
            scratch.put_u32_le(payload.len() as u32);
            body_length += OPERATION_HEADER_BYTES as u64;
            let offset = position.offset + HEADER_BYTES as u64 + body_length;
            located.extend(from_fields(tag, index, payload, position.segment, offset));
            body_length += payload.len() as u64;
            if payload.len() < COPY_BELOW_BYTES {
                scratch.put_slice(payload);
            } else {
                uncopied.push((scratch.len(), payload));
            }
        }
        let mut hasher = crc32fast::Hasher::new();
        interleave(scratch, HEADER_BYTES, &uncopied, |part| hasher.update(part));
        scratch[..HEADER_BYTES].copy_from_slice(&header(position, body_length, hasher.finalize()));
        let mut parts = Vec::with_capacity(2 * uncopied.len() + 1);
        interleave(scratch, 0, &uncopied, |part| parts.push(IoSlice::new(part)));
        parts
    }
}

/// Visits `scratch[start..]` with each payload inserted at its place.
fn interleave<'a>(
    scratch: &'a [u8],
    mut start: usize,
    payloads: &[(usize, &'a [u8])],
    mut visit: impl FnMut(&'a [u8]),
) {
    for &(place, payload) in payloads {
        visit(&scratch[start..place]);
        visit(payload);
        start = place;
    }
    visit(&scratch[start..]);
}

pub enum Flaw {
    /// The record is incomplete or damaged, and nothing shows that another was written after it.
    Torn,
    /// No crash explains it.
    Damaged,
}

/// Whether nothing has been written here.
pub fn is_unused(rest: &[u8]) -> bool {
    rest.iter().all(|byte| *byte == 0)
}

/// Decodes the record at the start of `rest`, which runs to the end of the segment, and gives its size.
pub fn decode(position: Position, rest: &[u8]) -> Result<(Vec<Operation<Slot>>, usize), Flaw> {
    let Some((body_length, checksum)) = parse_header(position, rest) else {
        let starts_record = |skip| {
            parse_header(Position { offset: position.offset + skip as u64, ..position }, &rest[skip..]).is_some()
        };
        return Err(if (1..rest.len()).any(starts_record) { Flaw::Damaged } else { Flaw::Torn });
    };
    let (mut body, following) = rest[HEADER_BYTES..].split_at_checked(body_length).ok_or(Flaw::Torn)?;
    if crc32fast::hash(body) != checksum {
        return Err(if is_unused(following) { Flaw::Torn } else { Flaw::Damaged });
    }
    let size = HEADER_BYTES + body_length;
    let mut operations = Vec::new();
    while !body.is_empty() {
        let mut fields = body.split_off(..OPERATION_HEADER_BYTES).ok_or(Flaw::Damaged)?;
        let (tag, index, length) = (fields.get_u8(), fields.get_u64_le(), fields.get_u32_le());
        let offset = position.offset + (size - body.len()) as u64;
        let payload = body.split_off(..length as usize).ok_or(Flaw::Damaged)?;
        operations.push(from_fields(tag, index, payload, position.segment, offset).ok_or(Flaw::Damaged)?);
    }
    Ok((operations, size))
}

fn header(position: Position, body_length: u64, body_checksum: u32) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    let (fields, checksum) = header.split_at_mut(HEADER_BYTES - 4);
    let mut unfilled = &mut *fields;
    unfilled.put_u64_le(position.salt);
    unfilled.put_u64_le(body_length);
    unfilled.put_u32_le(body_checksum);
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&position.offset.to_le_bytes());
    hasher.update(fields);
    checksum.copy_from_slice(&hasher.finalize().to_le_bytes());
    header
}

fn parse_header(position: Position, bytes: &[u8]) -> Option<(usize, u32)> {
    let found = bytes.first_chunk::<HEADER_BYTES>()?;
    let mut fields = found.strip_prefix(&position.salt.to_le_bytes())?;
    let (body_length, body_checksum) = (fields.get_u64_le(), fields.get_u32_le());
    (*found == header(position, body_length, body_checksum)).then_some((body_length.try_into().ok()?, body_checksum))
}

fn to_fields(operation: &Operation<Bytes>) -> (u8, u64, &[u8]) {
    match operation {
        Operation::Append(index, entry) => (APPEND, *index, entry),
        Operation::TruncateFrom(index) => (TRUNCATE_FROM, *index, &[]),
        Operation::PurgeThrough(index, marker) => (PURGE_THROUGH, *index, marker),
        Operation::Vote(vote) => (VOTE, 0, vote),
        Operation::Committed(committed) => (COMMITTED, 0, committed),
    }
}

fn from_fields(tag: u8, index: u64, payload: &[u8], segment: u64, offset: u64) -> Option<Operation<Slot>> {
    Some(match tag {
        APPEND => Operation::Append(index, Slot::new(segment, offset, payload)),
        TRUNCATE_FROM => Operation::TruncateFrom(index),
        PURGE_THROUGH => Operation::PurgeThrough(index, Bytes::copy_from_slice(payload)),
        VOTE => Operation::Vote(Bytes::copy_from_slice(payload)),
        COMMITTED => Operation::Committed(Bytes::copy_from_slice(payload)),
        _ => return None,
    })
}
