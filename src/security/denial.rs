//! The deny list: certificates that are refused although their authority is trusted.
//!
//! It takes no fingerprints, because the holder of an ECDSA certificate can alter its signature, and so its hash.

use std::collections::HashSet;
use std::path::Path;

use rollcall_sdk::net::{self, TlsError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::subject;

#[derive(Default)]
pub(super) struct DenyList(HashSet<Mark>);

#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Key(Vec<u8>),
    /// In lower-case hexadecimal, without leading zeros.
    Serial(String),
    Name(String),
}

impl DenyList {
    pub fn read(path: &Path) -> Result<DenyList, TlsError> {
        let refusal = |reason| TlsError::File { path: path.into(), reason };
        let text = String::from_utf8(net::read_text(path)?).map_err(|_| refusal("it is not UTF-8 text".into()))?;
        DenyList::parse(&text).map_err(refusal)
    }

    fn parse(text: &str) -> Result<DenyList, String> {
        let mut marks = HashSet::new();
        let mut lines =
            text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        while let Some((line, number)) = lines.next() {
            let pair = line
                .split_once('=')
                .map(|(key, value)| (key.trim().to_lowercase(), value.split(" #").next().unwrap_or_default().trim()));
            let mark = match pair.as_ref().map(|(key, value)| (key.as_str(), *value)) {
                // A whole subject would match no name, and so deny nobody.
                Some(("cn", name)) if !name.is_empty() && !name.contains('=') => Some(Mark::Name(name.into())),
                Some(("serial", digits)) => serial(digits),
                _ if line == "-----BEGIN CERTIFICATE-----" => {
                    let body: String =
                        lines.by_ref().map(|(line, _)| line).take_while(|line| !line.starts_with("-----")).collect();
                    let der = CertificateDer::from_pem_slice(
                        format!("{line}\n{body}\n-----END CERTIFICATE-----\n").as_bytes(),
                    );
                    der.ok().and_then(|der| marks_of(&der)?.into_iter().next())
                }
                _ => None,
            };
            marks.insert(
                mark.ok_or_else(|| format!("line {number} is not CN=NAME, serial=HEX or a whole PEM certificate"))?,
            );
        }
        Ok(DenyList(marks))
    }

    pub fn denies(&self, certificate: &[u8]) -> bool {
        !self.0.is_empty() && marks_of(certificate).is_none_or(|marks| marks.iter().any(|mark| self.0.contains(mark)))
    }
}

fn serial(digits: &str) -> Option<Mark> {
    let digits = digits.replace(':', "").to_lowercase();
    let is_hex = !digits.is_empty() && digits.chars().all(|digit| digit.is_ascii_hexdigit());
    is_hex.then(|| Mark::Serial(digits.trim_start_matches('0').into()))
}

/// The key comes first.
fn marks_of(der: &[u8]) -> Option<Vec<Mark>> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    let key = Mark::Key(certificate.public_key().subject_public_key.data.to_vec());
    let names = certificate.subject().iter_common_name().filter_map(subject::text).map(Mark::Name);
    Some([key].into_iter().chain(serial(&certificate.raw_serial_as_string())).chain(names).collect())
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};

    use super::*;

    fn certificate(name: &str, serial: u64) -> rcgen::Certificate {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.serial_number = Some(serial.into());
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn each_kind_of_line_denies_only_its_certificate() {
        let all = [certificate("shop", 1), certificate("cart", 0xab01), certificate("till", 3)];
        let lines = [" cn = shop  # stolen".into(), "serial=00:AB:01".into(), all[2].pem().replace('\n', " \r\n")];
        for (index, line) in lines.iter().enumerate() {
            let list = DenyList::parse(&format!("# a comment\r\n\r\n{line}")).unwrap();
            assert_eq!(
                all.each_ref().map(|one| list.denies(one.der())),
                [0, 1, 2].map(|other| other == index),
                "{line}"
            );
        }
    }

    #[test]
    fn a_line_that_would_deny_nobody_is_refused() {
        for line in [
            "shop",
            "CN=",
            "CN=shop,OU=rollcall-client",
            "serial=xyz",
            "sha256 Fingerprint=AB",
            "-----BEGIN CERTIFICATE-----\nAAAA",
        ] {
            assert!(DenyList::parse(&format!("\n{line}")).err().unwrap().starts_with("line 2 "), "{line}");
        }
    }
}
