//! `rollcall cert`: makes a certificate authority and the certificates that it signs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::text::shell_word;
use crate::host;
use crate::security::{CertificateError, Issued, Role, create_authority, issue};

/// Make certificates for members, operators and clients
#[derive(Debug, clap::Args)]
pub struct CertArgs {
    /// Where the authority is kept and new files go
    #[arg(long, global = true, default_value = "./rollcall-certs")]
    dir: PathBuf,
    #[command(subcommand)]
    kind: Kind,
}

#[derive(Debug, clap::Subcommand)]
enum Kind {
    /// Make the certificate authority, which signs all the others
    Ca,
    /// Make a server's certificate
    Member {
        /// Each name or IP address by which the server is reached; the first names the files
        #[arg(required = true, value_name = "HOST")]
        hosts: Vec<String>,
    },
    /// Make a certificate for someone who runs the cluster and bypasses ACLs
    Operator {
        /// Names the holder and the files
        name: String,
    },
    /// Make a certificate for an application
    Client {
        /// Names the holder and the files
        name: String,
    },
}

pub fn run(args: CertArgs) -> Result<(), CertificateError> {
    let report = make(&args)?;
    // The files exist by now, so a closed pipe is no failure.
    let _ = io::stdout().write_all(report.as_bytes());
    Ok(())
}

/// Makes the files and says what to do with them.
fn make(CertArgs { dir, kind }: &CertArgs) -> Result<String, CertificateError> {
    let (role, name, hosts) = match kind {
        Kind::Ca => return Ok(authority_report(dir, &create_authority(dir)?)),
        Kind::Member { hosts } => {
            let first = hosts.first().and_then(|first| host::canonical(first)).unwrap_or_default();
            (Role::Member, format!("member-{first}"), hosts.as_slice())
        }
        Kind::Operator { name } => (Role::Operator, name.clone(), [].as_slice()),
        Kind::Client { name } => (Role::Client, name.clone(), [].as_slice()),
    };
    Ok(holder_report(dir, role, &issue(dir, role, &name, hosts)?))
}

fn authority_report(dir: &Path, issued: &Issued) -> String {
    let command = format!("rollcall cert --dir {}", shell_word(dir));
    format!(
        "{}Keep the key to yourself: it can make any certificate, and no server or client needs it. Next:\n  \
         {command} member HOST [HOST...]\n  {command} operator NAME\n  {command} client NAME\n",
        files_made(issued)
    )
}

fn holder_report(dir: &Path, role: Role, issued: &Issued) -> String {
    let user = if role == Role::Member { "rollcall serve" } else { "any client command" };
    format!(
        "{}Give these flags to {user}:\n  --tls-ca {} --tls-cert {} --tls-key {}\n",
        files_made(issued),
        shell_word(Issued::authority(dir).certificate),
        shell_word(&issued.certificate),
        shell_word(&issued.key)
    )
}

fn files_made(issued: &Issued) -> String {
    format!("Made {} and {}\n", issued.certificate.display(), issued.key.display())
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn cert(dir: &Path, words: &[&str]) -> Result<String, CertificateError> {
        let words = ["cert"].into_iter().chain(words.iter().copied()).chain(["--dir", dir.to_str().unwrap()]);
        let matches = CertArgs::augment_args(Command::new("cert")).try_get_matches_from(words).unwrap();
        make(&CertArgs::from_arg_matches(&matches).unwrap())
    }

    #[test]
    fn each_step_prints_what_the_next_needs() {
        let parent = tempfile::tempdir().unwrap();
        let dir = parent.path().join("my certs");
        let shown = dir.display();
        assert!(cert(&dir, &["ca"]).unwrap().contains(&format!("rollcall cert --dir '{shown}' member HOST")));
        for (words, name) in [
            (&["member", "10.0.0.7", "node-1"][..], "member-10.0.0.7"),
            (&["operator", "ada"], "ada"),
            (&["client", "shop"], "shop"),
        ] {
            let flags =
                format!("--tls-ca '{shown}/ca.pem' --tls-cert '{shown}/{name}.pem' --tls-key '{shown}/{name}.key'");
            assert!(cert(&dir, words).unwrap().contains(&flags), "{name}");
        }
        assert!(matches!(cert(&dir, &["member", "node 1"]), Err(CertificateError::BadHost(_))));
    }
}
