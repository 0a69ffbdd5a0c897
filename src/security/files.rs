//! A certificate and its key on disk.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::CertificateError;

const AUTHORITY_NAME: &str = "ca";
/// With an extension, this still fits the 255 bytes of a file name.
const NAME_LIMIT: usize = 250;

/// The PEM files of a certificate and its private key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issued {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Issued {
    /// Where the certificate authority in `dir` is kept.
    pub fn authority(dir: &Path) -> Self {
        Self::named(dir, AUTHORITY_NAME)
    }

    pub(super) fn holder(dir: &Path, name: &str) -> Result<Self, CertificateError> {
        // Whatever the case, because macOS file names ignore it.
        if name.eq_ignore_ascii_case(AUTHORITY_NAME) {
            return Err(CertificateError::ReservedName(name.into()));
        }
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_@:".contains(c))
            && name.len() < NAME_LIMIT;
        if is_plain { Ok(Self::named(dir, name)) } else { Err(CertificateError::BadName(name.into())) }
    }

    fn named(dir: &Path, name: &str) -> Self {
        Self { certificate: dir.join(format!("{name}.pem")), key: dir.join(format!("{name}.key")) }
    }

    /// Writes both files or neither.
    pub(super) fn write(
        self,
        certificate: &rcgen::Certificate,
        key: &rcgen::KeyPair,
    ) -> Result<Self, CertificateError> {
        if let Some(dir) = self.key.parent() {
            fs::create_dir_all(dir).map_err(|cause| CertificateError::Write { path: dir.into(), cause })?;
        }
        write_new(&self.certificate, &certificate.pem(), 0o644)?;
        write_new(&self.key, &key.serialize_pem(), 0o600).inspect_err(|_| discard(&self.certificate))?;
        Ok(self)
    }
}

fn write_new(path: &Path, text: &str, mode: u32) -> Result<(), CertificateError> {
    let failed = |cause: io::Error| match cause.kind() {
        ErrorKind::AlreadyExists => CertificateError::Exists(path.into()),
        _ => CertificateError::Write { path: path.into(), cause },
    };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path).map_err(failed)?;
    file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).inspect_err(|_| discard(path)).map_err(failed)
}

/// The failure that led here is the one to report, so a second one is dropped.
fn discard(path: &Path) {
    let _ = fs::remove_file(path);
}
