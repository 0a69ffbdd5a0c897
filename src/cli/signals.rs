//! Signals that ask a command to stop.

use std::task::Poll;

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use super::{CliError, Result};

pub const STOP: [Signal; 2] = [Signal::TERM, Signal::INT];
/// Only a command with a terminal to restore, or a program to stop, needs to catch these.
pub const HANG_UP_OR_QUIT: [Signal; 2] = [Signal::HUP, Signal::QUIT];

pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    /// Catches these signals from now on.
    pub fn catch(signals: &[Signal]) -> Result<Signals> {
        let catch = |signal: &Signal| Ok((*signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?));
        signals.iter().map(catch).collect::<std::io::Result<_>>().map(Signals).map_err(CliError::Start)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            let mut streams = self.0.iter_mut();
            let caught = streams.find_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// Catches SIGTERM and SIGINT from now on. The future completes at the first of them.
pub fn stop_requested() -> Result<impl Future<Output = ()>> {
    any_of(STOP)
}

/// Likewise for SIGHUP and SIGQUIT.
pub fn hang_up_or_quit() -> Result<impl Future<Output = ()>> {
    any_of(HANG_UP_OR_QUIT)
}

fn any_of(signals: [Signal; 2]) -> Result<impl Future<Output = ()>> {
    let mut signals = Signals::catch(&signals)?;
    Ok(async move {
        signals.next().await;
    })
}
