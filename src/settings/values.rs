//! Parsers for the kinds of value that settings have.

use std::net::SocketAddr;
use std::time::Duration;

use bytesize::ByteSize;

/// The ZooKeeper protocol carries timeouts as 32-bit counts of milliseconds.
const LONGEST_DURATION: Duration = Duration::from_millis(i32::MAX as u64);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum ValueError {
    #[error("expected an IP address or localhost, and a port, such as 127.0.0.1:7181, 0.0.0.0:7181 or [::]:7181")]
    ListenAddress,
    #[error("expected a name or an IP address that others can reach, without a port")]
    Host,
    #[error("expected a number with a unit, such as 500ms, 4s or 2m")]
    Duration,
    #[error("must be from 1ms to {}ms (about 24 days)", i32::MAX)]
    DurationRange,
    #[error("expected a size above zero, such as 512KiB or 64MiB")]
    Size,
}

pub(super) fn listen_address(text: &str) -> Result<SocketAddr, ValueError> {
    let address = match text.split_once(':') {
        Some((host, port)) if host.eq_ignore_ascii_case("localhost") => format!("127.0.0.1:{port}").parse(),
        _ => text.parse(),
    };
    address.map_err(|_| ValueError::ListenAddress)
}

pub(super) fn host(text: &str) -> Result<String, ValueError> {
    // A final dot keeps the resolver from trying its search domains, so names stay as they were written.
    let canonical = crate::host::canonical(text).ok_or(ValueError::Host)?;
    Ok(if canonical.contains(':') { canonical } else { text.to_owned() })
}

pub(crate) fn duration(text: &str) -> Result<Duration, ValueError> {
    let duration = humantime::parse_duration(text).map_err(|_| ValueError::Duration)?;
    let in_range = (Duration::from_millis(1)..=LONGEST_DURATION).contains(&duration);
    in_range.then_some(duration).ok_or(ValueError::DurationRange)
}

pub(super) fn size(text: &str) -> Result<u64, ValueError> {
    text.parse::<ByteSize>().ok().map(|size| size.as_u64()).filter(|&bytes| bytes > 0).ok_or(ValueError::Size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn localhost_is_the_only_name_to_listen_on() {
        assert_eq!(listen_address("localhost:0"), Ok(([127, 0, 0, 1], 0).into()));
        for text in ["7181", ":7181", "localhost", "node-1:7181", "127.0.0.1:65536"] {
            assert_eq!(listen_address(text), Err(ValueError::ListenAddress), "{text}");
        }
    }

    #[test]
    fn a_host_has_no_port_or_brackets() {
        assert_eq!(host("[::1]").as_deref(), Ok("::1"));
        assert_eq!(host("node-1.acme.").as_deref(), Ok("node-1.acme."));
        assert_eq!(host("node-1:7181"), Err(ValueError::Host));
    }

    #[test]
    fn durations_are_whole_protocol_timeouts() {
        assert_eq!(duration("2147483647ms"), Ok(LONGEST_DURATION));
        assert_eq!(duration("4"), Err(ValueError::Duration));
        for text in ["0s", "999us", "2147483648ms"] {
            assert_eq!(duration(text), Err(ValueError::DurationRange), "{text}");
        }
    }

    #[test]
    fn sizes_are_above_zero() {
        assert_eq!((size("4096"), size("1 KiB")), (Ok(4096), Ok(1024)));
        for text in ["0", "-1", "lots", "NaN"] {
            assert_eq!(size(text), Err(ValueError::Size), "{text}");
        }
    }
}
