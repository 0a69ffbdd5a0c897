//! The rules that hold between settings.

use base64::prelude::{BASE64_STANDARD, Engine};
use humantime::format_duration;

use super::layers::Origins;
use super::{Settings, SettingsError};

pub(super) fn check(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    check_membership(settings, origins)?;
    check_session_timeouts(settings, origins)?;
    check_digests(settings, origins)?;
    check_security(settings, origins)
}

/// Not left to the parser, whose message would repeat what may be a plain password.
fn check_digests(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    let is_sha1 = |hash| BASE64_STANDARD.decode(hash).is_ok_and(|bytes| bytes.len() == 20);
    let is_digest =
        |id: &String| id.split_once(':').is_some_and(|(user, hash)| user == user.trim() && is_sha1(hash.to_owned()));
    let lists = [
        ("zk_digest_users", settings.zk_digest_users.as_slice()),
        ("zk_super_digest", settings.zk_super_digest.as_slice()),
    ];
    match lists.into_iter().find(|(_, ids)| !ids.iter().all(is_digest)) {
        None => Ok(()),
        Some((name, _)) => Err(origins.of(name).invalid(
            "expected USER:DIGEST with no spaces, where DIGEST is the output of: \
             printf %s USER:PASSWORD | openssl sha1 -binary | base64",
        )),
    }
}

fn check_membership(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    let Some(members) = &settings.cluster else {
        let reason = "needs --id and --cluster, with this member's address for other members";
        return if settings.join { Err(origins.of("join").invalid(reason)) } else { Ok(()) };
    };
    let cluster = origins.of("cluster");
    match settings.id {
        None => Err(cluster.invalid("needs --id to say which of the members this server is")),
        Some(id) if members.0.contains_key(&id) => Ok(()),
        Some(id) => Err(origins.of("id").invalid(format!("{id} is not among the members in {cluster}: {members}"))),
    }
}

fn check_session_timeouts(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    if settings.min_session_timeout <= settings.max_session_timeout {
        return Ok(());
    }
    let [min, max] = [settings.min_session_timeout, settings.max_session_timeout].map(format_duration);
    let reason = format!("{min} is longer than {}, which is {max}", origins.of("max_session_timeout"));
    Err(origins.of("min_session_timeout").invalid(reason))
}

fn check_security(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    let files = [("tls_ca", &settings.tls_ca), ("tls_cert", &settings.tls_cert), ("tls_key", &settings.tls_key)];
    let (given, missing): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, file)| file.is_some());
    let Some(given) = given.first().map(|(name, _)| origins.of(name)) else {
        let unused = settings.tls_deny.as_ref().map(|_| origins.of("tls_deny"));
        return unused.map_or(Ok(()), |origin| Err(origin.invalid("needs --tls-ca, --tls-cert and --tls-key")));
    };
    if settings.insecure {
        return Err(origins.of("insecure").invalid(format!("conflicts with {given}; use certificates or waive them")));
    }
    if missing.is_empty() {
        return Ok(());
    }
    let flags: Vec<_> = missing.iter().map(|(name, _)| super::layers::flag(name)).collect();
    Err(given.invalid(format!("also needs {}; `rollcall cert` makes all three files", flags.join(" and "))))
}
