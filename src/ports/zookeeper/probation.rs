//! Bounds the writes that strangers cause. A client has its session before it sends a password, so each attempt
//! holds a place until it has got in. One that never does holds it for the whole opening time, even if it hangs up.

use std::net::IpAddr;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::sleep;

use super::OPENING_TIMEOUT;
use crate::service::Census;

const MAX_STRANGERS: usize = 1024;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Probation(oneshot::Sender<()>);

impl Probation {
    /// Waits for a place.
    pub async fn begin(strangers: &Census, address: IpAddr) -> Self {
        let place = loop {
            match strangers.admit(MAX_STRANGERS, address) {
                Some(place) => break place,
                // Spread out, so that a place is taken again soon after it is freed.
                None => sleep(RETRY_PAUSE.mul_f64(rand::random_range(0.5..1.5))).await,
            }
        };
        let (pass, passed) = oneshot::channel();
        tokio::spawn(async move {
            tokio::select! {
                Ok(()) = passed => {}
                () = sleep(OPENING_TIMEOUT) => {}
            }
            drop(place);
        });
        Probation(pass)
    }

    pub fn pass(self) {
        let _ = self.0.send(());
    }
}
