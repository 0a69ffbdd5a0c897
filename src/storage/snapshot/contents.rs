//! A snapshot's contents as a stream over blocks.
//!
//! Both directions keep their first failure, since the code that they serve may wrap or swallow it.

use std::io::{self, Read, Write};

use super::draft::Draft;
use super::handle::SnapshotFile;
use crate::storage::StorageError;
use crate::storage::file::NamedFile;
use crate::storage::format::{BlockCursor, FileKind};

const BLOCK_BYTES: usize = 256 << 10;

#[derive(Default)]
struct FirstFailure(Option<StorageError>);

impl FirstFailure {
    fn attempt(&mut self, step: impl FnOnce() -> Result<(), StorageError>) -> io::Result<()> {
        if self.0.is_none() {
            self.0 = step().err();
        }
        self.0.as_ref().map_or(Ok(()), |failure| Err(io::Error::other(failure.to_string())))
    }

    /// Prefers the failure of the file to whatever the caller's code made of it.
    fn explain<T>(self, outcome: io::Result<T>, file: &NamedFile, action: &'static str) -> Result<T, StorageError> {
        self.0.map_or_else(|| outcome.map_err(|cause| file.failed(action, cause)), Err)
    }
}

pub struct ContentsWriter {
    draft: Draft,
    cursor: BlockCursor,
    block: Vec<u8>,
    failure: FirstFailure,
}

impl ContentsWriter {
    pub fn new(draft: Draft, meta: &[u8]) -> Result<Self, StorageError> {
        let mut cursor = BlockCursor::write_preamble(draft.file(), FileKind::SNAPSHOT)?;
        cursor.write_block(draft.file(), meta)?;
        Ok(Self { draft, cursor, block: Vec::with_capacity(BLOCK_BYTES), failure: FirstFailure::default() })
    }

    pub fn finish(mut self, outcome: io::Result<()>) -> Result<SnapshotFile, StorageError> {
        let outcome = outcome.and_then(|()| self.write_end());
        self.failure.explain(outcome, self.draft.file(), "write")?;
        self.draft.finish()
    }

    fn write_end(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            self.write_block()?;
        }
        self.write_block()
    }

    fn write_block(&mut self) -> io::Result<()> {
        let Self { draft, cursor, block, failure } = self;
        failure.attempt(|| draft.write(block.len(), |file| cursor.write_block(file, block)))?;
        block.clear();
        Ok(())
    }
}

impl Write for ContentsWriter {
    #[inline]
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK_BYTES {
            self.write_block()?;
        }
        let taken = data.len().min(BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&data[..taken]);
        Ok(taken)
    }

    /// Nobody can read a draft, so there is no point in a short block.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct ContentsReader<'a> {
    file: &'a NamedFile,
    cursor: BlockCursor,
    block: Vec<u8>,
    /// How many bytes at the end of the block are verified and not yet read.
    unread: usize,
    ended: bool,
    failure: FirstFailure,
}

impl<'a> ContentsReader<'a> {
    pub fn new(file: &'a NamedFile, cursor: BlockCursor) -> Self {
        Self { file, cursor, block: Vec::new(), unread: 0, ended: false, failure: FirstFailure::default() }
    }

    pub fn finish<T>(mut self, outcome: io::Result<T>) -> Result<T, StorageError> {
        let outcome = outcome.and_then(|value| {
            while !self.ended {
                self.read_block()?;
            }
            Ok(value)
        });
        let value = self.failure.explain(outcome, self.file, "parse")?;
        self.cursor.expect_end(self.file)?;
        Ok(value)
    }

    fn read_block(&mut self) -> io::Result<()> {
        self.failure.attempt(|| self.cursor.read_block(self.file, &mut self.block))?;
        self.unread = self.block.len();
        self.ended = self.block.is_empty();
        Ok(())
    }
}

impl Read for ContentsReader<'_> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread == 0 && !self.ended {
            self.read_block()?;
        }
        let copied = (&self.block[self.block.len() - self.unread..]).read(buffer)?;
        self.unread -= copied;
        Ok(copied)
    }
}
