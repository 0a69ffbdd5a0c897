//! The SDK's recipes, `rollcall lock`, and their examples.

mod cache;
mod cli;
mod configuration;
mod counters;
mod elections;
mod groups;
mod guards;
mod locks;
mod queues;
mod turmoil;

use std::pin::Pin;

use rollcall_sdk::{Client, Config};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

/// Runs a future of this client until it can get no further by itself. A session's requests are answered in order,
/// so each `sync` outlasts one of the future's own steps.
async fn assert_waits<T>(client: &Client, future: &mut Pin<Box<impl Future<Output = T>>>) {
    for _ in 0..12 {
        tokio::select! {
            biased;
            _ = &mut *future => panic!("it did not wait"),
            synced = client.sync() => synced.unwrap(),
        }
    }
}

async fn until_children(client: &Client, path: &str, count: u32) {
    let look = async || client.exists(path).await.unwrap().map_or(0, |stat| stat.num_children);
    eventually(&format!("{count} under {path}"), async || (look().await == count).then_some(())).await;
}

/// Cuts a client off until its session has expired, does `meanwhile`, and lets it back.
async fn expire(routes: &Routes, client: &Client, witness: &Client, meanwhile: impl Future<Output = ()>) {
    let session = session_of(client).await;
    let sign = client.create("/alive-").ephemeral().sequential().await.unwrap().path;
    witness.sync().await.unwrap();
    routes.cut();
    until_gone(witness, &sign).await;
    meanwhile.await;
    routes.only(0);
    eventually("a new session", async || (session_of(client).await != session).then_some(())).await;
}

/// A client on a runtime of its own. Dropping it stops that runtime, so the client says no goodbye, as if killed.
struct Mortal(Option<Runtime>);

impl Mortal {
    /// Returns once `work` is done, and keeps what that gave until the end.
    async fn start<F: Future<Output: Send> + Send>(
        config: Config,
        work: impl FnOnce(Client) -> F + Send + 'static,
    ) -> Mortal {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (done, is_done) = tokio::sync::oneshot::channel();
        runtime.spawn(async move {
            let client = Client::connect(config.session_timeout(BRIEF)).await.unwrap();
            let _kept = work(client.clone()).await;
            done.send(()).unwrap();
            std::future::pending::<()>().await;
        });
        let mortal = Mortal(Some(runtime));
        within("the mortal's work", is_done).await.unwrap();
        mortal
    }
}

impl Drop for Mortal {
    fn drop(&mut self) {
        self.0.take().unwrap().shutdown_background();
    }
}
