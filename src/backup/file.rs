//! A backup file: magic, version, a summary, the state's image, and the SHA-256 of all that.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use rollcall_sdk::model::ClusterId;
use rollcall_sdk::{BackupSource, BackupSummary};

use super::BackupFault;
use crate::consensus::MemberId;
use crate::state::State;

pub(super) const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"RCALLBAK";
const PREAMBLE_BYTES: u64 = 12;
const BUFFER_BYTES: usize = 64 << 10;

/// One point of a member's state, to be written as a backup.
pub struct Capture {
    pub summary: BackupSummary,
    state: State,
}

impl Capture {
    pub fn new(state: State, cluster: ClusterId, member: MemberId, source: BackupSource) -> Self {
        let (zxid, nodes, version) = (state.zxid(), state.lasting_count() as u64, env!("CARGO_PKG_VERSION").into());
        let taken = SystemTime::now();
        Capture { summary: BackupSummary { cluster, member: member.0, source, taken, zxid, nodes, version }, state }
    }

    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let mut body = BufWriter::with_capacity(BUFFER_BYTES, Hashing::new(output));
        body.write_all(MAGIC)?;
        body.write_all(&FORMAT_VERSION.to_le_bytes())?;
        rmp_serde::encode::write_named(&mut body, &self.summary).map_err(io::Error::other)?;
        self.state.write_lasting_image(&mut body)?;
        let Hashing { mut output, hash } = body.into_inner()?;
        output.write_all(hash.finish().as_ref())
    }
}

struct Hashing<W> {
    output: W,
    hash: Context,
}

impl<W> Hashing<W> {
    fn new(output: W) -> Self {
        Hashing { output, hash: Context::new(&SHA256) }
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let written = self.output.write(data)?;
        self.hash.update(&data[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// A backup whose checksum holds. Every call may block.
pub struct BackupFile {
    path: PathBuf,
    file: File,
    pub checksum: [u8; SHA256_OUTPUT_LEN],
}

impl BackupFile {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, BackupFault> {
        let (path, file) = match path.to_str() {
            Some("-") if io::stdin().is_terminal() => return Err(BackupFault::Terminal),
            Some("-") => (Path::new("standard input"), io::stdin().as_fd().try_clone_to_owned().map(File::from)),
            _ => (path, File::open(path)),
        };
        let (mut file, failed) = (file.map_err(BackupFault::io("open", path))?, BackupFault::io("read", path));
        let mut preamble = Vec::new();
        (&file).take(PREAMBLE_BYTES).read_to_end(&mut preamble).map_err(&failed)?;
        match preamble.strip_prefix(MAGIC).map(|version| version.try_into().map(u32::from_le_bytes)) {
            None => return Err(BackupFault::NotABackup(path.into())),
            Some(Ok(found)) if found != FORMAT_VERSION => {
                return Err(BackupFault::UnsupportedVersion { path: path.into(), found });
            }
            Some(_) => {}
        }
        // Nothing is parsed before it is verified, and a pipe cannot be read twice.
        if !file.metadata().map_err(&failed)?.is_file() {
            let spool = |mut copy| io::copy(&mut preamble.chain(&file), &mut copy).map(|_| copy);
            file = tempfile::tempfile().and_then(spool).map_err(BackupFault::io("make a temporary copy of", path))?;
        }
        let Some(checksum) = verify(&file).map_err(&failed)? else {
            return Err(damaged(path, "it is truncated or altered, and fails its checksum"));
        };
        Ok(BackupFile { path: path.into(), file, checksum })
    }

    pub fn read(&self) -> Result<(BackupSummary, State), BackupFault> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, &self.file);
        input.seek(SeekFrom::Start(PREAMBLE_BYTES)).map_err(BackupFault::io("read", &self.path))?;
        let summary = rmp_serde::from_read(&mut input).map_err(io::Error::other);
        let contents = summary.and_then(|summary| Ok((summary, State::read_image(&mut input)?)));
        contents.map_err(|cause| damaged(&self.path, format!("it does not decode ({cause})")))
    }
}

/// The checksum at the end of the file, if it is that of the rest.
fn verify(mut file: &File) -> io::Result<Option<[u8; SHA256_OUTPUT_LEN]>> {
    let Some(body_bytes) = file.metadata()?.len().checked_sub(SHA256_OUTPUT_LEN as u64) else { return Ok(None) };
    let (mut body, mut stored) = (Hashing::new(io::sink()), [0; SHA256_OUTPUT_LEN]);
    file.rewind()?;
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, file.take(body_bytes)), &mut body)?;
    file.read_exact(&mut stored)?;
    Ok((body.hash.finish().as_ref() == stored).then_some(stored))
}

fn damaged(path: &Path, problem: impl Into<String>) -> BackupFault {
    BackupFault::Damaged { path: path.into(), problem: problem.into() }
}
