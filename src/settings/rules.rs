//! The rules that hold between settings.

use humantime::format_duration;

use super::layers::Origins;
use super::{Settings, SettingsError};

pub(super) fn check(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    check_membership(settings, origins)?;
    check_session_timeouts(settings, origins)?;
    check_security(settings, origins)
}

fn check_membership(settings: &Settings, origins: &Origins) -> Result<(), SettingsError> {
    let Some(members) = &settings.cluster else { return Ok(()) };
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
    let Some(given) = given.first().map(|(name, _)| origins.of(name)) else { return Ok(()) };
    if settings.insecure {
        return Err(origins.of("insecure").invalid(format!("conflicts with {given}; use certificates or waive them")));
    }
    if missing.is_empty() {
        return Ok(());
    }
    let flags: Vec<_> = missing.iter().map(|(name, _)| super::layers::flag(name)).collect();
    Err(given.invalid(format!("also needs {}; `rollcall cert` makes all three files", flags.join(" and "))))
}
