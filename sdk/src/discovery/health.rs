//! A provider's health check, and the verdicts that come of running it.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

/// A pass, or the reason for a failure.
pub(super) type Verdict = Result<(), String>;

/// Whether a provider is listed, and if not, why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// Not listed yet: the first check, or the registration after it, is under way.
    Starting,
    /// The check passes, or there is none, and the registry has recorded the provider.
    Passing,
    /// The check fails, for this reason, so the provider is withdrawn.
    Failing(String),
    /// The check passes, but the registry refuses the provider, for this reason. It keeps trying.
    Refused(String),
}

/// Keeps a provider listed only while a callback succeeds, so that it leaves if it hangs although its process lives.
///
/// ```no_run
/// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
/// let check = rollcall_sdk::HealthCheck::new(|| tokio::net::TcpStream::connect("127.0.0.1:8080"));
/// let provider = registry.provider("com.acme.Stock", "0.0.0.0:8080").check(check).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct HealthCheck {
    callback: Arc<dyn Fn() -> BoxFuture<'static, Verdict> + Send + Sync>,
    interval: Duration,
    timeout: Duration,
    failures: u32,
}

impl HealthCheck {
    /// `Ok` is a pass. An error, a panic or a timeout is a failure. The callback must not block its thread.
    pub fn new<F, T, E>(callback: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        E: Display,
    {
        let callback =
            Arc::new(move || callback().map(|result| result.map(drop).map_err(|error| error.to_string())).boxed());
        HealthCheck { callback, interval: Duration::from_secs(1), timeout: Duration::from_secs(2), failures: 3 }
    }

    /// The pause between one check and the next. The default is 1 s.
    pub fn interval(self, interval: Duration) -> Self {
        HealthCheck { interval, ..self }
    }

    /// How long a check may take before it is cancelled. The default is 2 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        HealthCheck { timeout, ..self }
    }

    /// How many failures in a row withdraw the provider. The default is 3. One pass brings it back.
    pub fn failures(self, failures: u32) -> Self {
        HealthCheck { failures, ..self }
    }

    /// Checks for ever, and publishes each change of verdict.
    pub(super) async fn run(self, verdicts: watch::Sender<Option<Verdict>>) {
        // Until the first pass there is no listing to be lenient about.
        let mut chances = 0;
        loop {
            let verdict = self.once().await;
            chances = if verdict.is_ok() { self.failures } else { u32::saturating_sub(chances, 1) };
            if (verdict.is_ok() || chances == 0) && verdicts.borrow().as_ref() != Some(&verdict) {
                verdicts.send_replace(Some(verdict));
            }
            sleep(self.interval).await;
        }
    }

    async fn once(&self) -> Verdict {
        let callback = self.callback.clone();
        // A task of its own contains a panic.
        let task = AbortOnDropHandle::new(tokio::spawn(async move { callback().await }));
        match timeout(self.timeout, task).await {
            Ok(verdict) => verdict.unwrap_or_else(|_| Err("the check panicked".into())),
            Err(_) => Err(format!("no answer within {:?}", self.timeout)),
        }
    }
}

impl std::fmt::Debug for HealthCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let HealthCheck { interval, timeout, failures, .. } = self;
        write!(f, "HealthCheck {{ interval: {interval:?}, timeout: {timeout:?}, failures: {failures}, .. }}")
    }
}
