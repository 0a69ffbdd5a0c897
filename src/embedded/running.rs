//! A server on a thread and runtime of its own, so that the caller's runtime and clock do not matter to it.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Error;
use crate::ports::Backend;
use crate::settings::Settings;
use crate::{Server, ServerError, service};

/// Only a cluster that is broken takes this long.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Dropping it ends the server as a crash would, and waits for that.
pub(super) struct Running {
    thread: Thread,
    bound: Bound,
}

struct Thread {
    stop: CancellationToken,
    kill: CancellationToken,
    ended: oneshot::Receiver<Result<(), Error>>,
    handle: Option<JoinHandle<()>>,
}

struct Bound {
    runtime: Handle,
    backend: Weak<Backend>,
    /// With the ports that were chosen where 0 was asked for.
    settings: Settings,
}

/// What a server needs in order to start.
pub(super) struct Plan {
    pub settings: Settings,
    pub reserved: Vec<SocketAddr>,
    /// How long its ports and directory may stay taken.
    pub grace: Duration,
}

impl Running {
    /// Returns once the server listens.
    pub async fn start(plan: Plan) -> Result<Running, Error> {
        let (stop, kill) = (CancellationToken::new(), CancellationToken::new());
        let ((report_bound, bound), (report_end, ended)) = (oneshot::channel(), oneshot::channel());
        let server = kill.clone().run_until_cancelled_owned(serve(plan, report_bound, stop.clone()));
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(server).unwrap_or(Ok(())).map_err(Error::Server)
        };
        let handle = std::thread::Builder::new().name("rollcall".into()).spawn(|| drop(report_end.send(run())))?;
        let mut thread = Thread { stop, kill, ended, handle: Some(handle) };
        match bound.await {
            Ok(bound) => Ok(Running { thread, bound }),
            Err(_) => thread.outcome().await.and(Err(Error::Stopped)),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.bound.settings
    }

    /// Asks the member, on its own runtime, again and again until there is an answer.
    pub fn until<T: Send + 'static, F: Future<Output = Option<T>> + Send>(
        &self,
        ask: impl Fn(Arc<service::Member>) -> F + Send + 'static,
    ) -> BoxFuture<'static, Result<T, Error>> {
        let backend = self.bound.backend.clone();
        let answer = async move {
            loop {
                let member = backend.upgrade().and_then(|backend| backend.member.get().cloned());
                if let Some(member) = member
                    && let Some(answer) = ask(member).await
                {
                    return answer;
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        let task = AbortOnDropHandle::new(self.bound.runtime.spawn(async { timeout(PATIENCE, answer).await }));
        Box::pin(async { task.await.map_err(|_| Error::Stopped)?.map_err(|_| Error::TimedOut(PATIENCE)) })
    }

    /// As SIGTERM does. Fails if the server had already failed.
    pub async fn stop(mut self) -> Result<(), Error> {
        self.thread.stop.cancel();
        self.thread.outcome().await
    }
}

impl Thread {
    async fn outcome(&mut self) -> Result<(), Error> {
        (&mut self.ended).await.unwrap_or_else(|_| Err(ServerError::Bug("its thread panicked".into()).into()))
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.kill.cancel();
        drop(self.handle.take().map(JoinHandle::join));
    }
}

async fn serve(plan: Plan, report: oneshot::Sender<Bound>, stop: CancellationToken) -> Result<(), ServerError> {
    let Plan { mut settings, reserved, grace } = plan;
    let deadline = Instant::now() + grace;
    let server = loop {
        match Server::bind_reserved(settings.clone(), &reserved).await {
            Err(_) if Instant::now() < deadline => sleep(POLL_INTERVAL).await,
            result => break result?,
        }
    };
    (settings.listen, settings.zk_listen, settings.http_listen) =
        (server.client_address(), server.zookeeper_address(), server.http_address());
    drop(report.send(Bound { runtime: Handle::current(), backend: server.backend(), settings }));
    server.run(stop.cancelled()).await
}
