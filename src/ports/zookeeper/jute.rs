//! ZooKeeper's encoding: big-endian fields back to back, with a length of -1 for null.

use std::borrow::Cow;

use bytes::BufMut;
use rollcall_sdk::model::{Acl, Permissions, Stat};

/// The bytes ran out, or a length was impossible.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a malformed frame")]
pub struct Malformed;

pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*taken)
    }

    pub fn int(&mut self) -> Result<i32, Malformed> {
        self.take().map(i32::from_be_bytes)
    }

    pub fn long(&mut self) -> Result<i64, Malformed> {
        self.take().map(i64::from_be_bytes)
    }

    pub fn bool(&mut self) -> Result<bool, Malformed> {
        self.take().map(|[byte]| byte != 0)
    }

    fn length(&mut self) -> Result<Option<usize>, Malformed> {
        match self.int()? {
            -1 => Ok(None),
            length => usize::try_from(length).map(Some).map_err(|_| Malformed),
        }
    }

    pub fn buffer(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        self.length()?.map(|length| self.0.split_off(..length).ok_or(Malformed)).transpose()
    }

    /// Like Java, it replaces what is not UTF-8, with a character that no path may hold.
    pub fn string(&mut self) -> Result<Option<Cow<'a, str>>, Malformed> {
        // The strict check is several times faster than the lossy one.
        Ok(self
            .buffer()?
            .map(|bytes| str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)))
    }

    /// Null counts as empty. Memory is taken only for the items that are really there.
    pub fn vector<T, E: From<Malformed>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, E>,
    ) -> Result<Vec<T>, E> {
        (0..self.length()?.unwrap_or(0)).map(|_| item(self)).collect()
    }

    /// kazoo writes an empty string as null.
    pub fn acl(&mut self) -> Result<Vec<Acl>, Malformed> {
        self.vector(|input| {
            Ok(Acl::new(
                Permissions(input.int()?),
                input.string()?.unwrap_or_default(),
                input.string()?.unwrap_or_default(),
            ))
        })
    }
}

pub struct Output<'a>(pub &'a mut Vec<u8>);

impl Output<'_> {
    /// Writes a frame: its length, and then what `body` writes.
    pub fn frame(&mut self, body: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        self.int(0);
        body(self);
        let length = (self.0.len() - start - 4) as i32;
        self.0[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    pub fn int(&mut self, value: i32) -> &mut Self {
        self.0.put_i32(value);
        self
    }

    pub fn long(&mut self, value: i64) -> &mut Self {
        self.0.put_i64(value);
        self
    }

    pub fn bool(&mut self, value: bool) -> &mut Self {
        self.0.put_u8(value.into());
        self
    }

    pub fn buffer(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        self.int(bytes.map_or(-1, |bytes| bytes.len() as i32));
        self.0.extend_from_slice(bytes.unwrap_or_default());
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.buffer(Some(text.as_bytes()))
    }

    pub fn vector<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        self.int(items.len() as i32);
        items.fold(self, write)
    }

    pub fn stat(&mut self, stat: &Stat) -> &mut Self {
        self.long(stat.czxid.0 as i64).long(stat.mzxid.0 as i64).long(stat.ctime).long(stat.mtime);
        self.int(stat.version).int(stat.cversion).int(stat.aversion);
        self.long(stat.ephemeral_owner.map_or(0, |owner| owner.0 as i64));
        self.int(stat.data_length as i32).int(stat.num_children as i32).long(stat.pzxid.0 as i64)
    }
}
