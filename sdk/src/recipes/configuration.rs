use std::fmt::Display;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::place::{Place, refusal};
use super::{Snapshot, TreeCache};
use crate::{Client, Error, NodeError, Path, Result};

/// A typed value that follows a node or a subtree. It keeps the last good value when a new one does not parse or the
/// node is deleted, and while the client is disconnected. Clones share it, and each hears of changes.
///
/// ```no_run
/// # async fn example(client: rollcall_sdk::Client) -> rollcall_sdk::Result<()> {
/// #[derive(serde::Deserialize)]
/// struct Limits {
///     connections: u32,
/// }
///
/// let limits = rollcall_sdk::recipes::Configuration::<Limits>::json(&client, "/config/limits").await?;
/// println!("{}", limits.get().connections);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Configuration<T> {
    state: watch::Receiver<State<T>>,
    task: Arc<AbortOnDropHandle<()>>,
}

#[derive(Debug)]
struct State<T> {
    value: Arc<T>,
    problem: Option<Error>,
}

impl<T: Send + Sync + 'static> Configuration<T> {
    /// Follows a node that holds JSON. It fails if the node is absent or does not parse now.
    pub async fn json(client: &Client, path: impl Into<Path>) -> Result<Self>
    where
        T: DeserializeOwned,
    {
        Self::parsed(client, path, |text| serde_json::from_str(text)).await
    }

    /// As [`json`](Self::json), for any text. The parser gets it without a byte order mark or trailing white space.
    pub async fn parsed<E: Display>(
        client: &Client,
        path: impl Into<Path>,
        parse: impl Fn(&str) -> Result<T, E> + Send + 'static,
    ) -> Result<Self> {
        Self::follow(Place::new(client, path), false, move |path, snapshot| {
            let node = snapshot.get(path).ok_or_else(|| refusal(NodeError::NoNode, path))?;
            let text = str::from_utf8(&node.data).map_err(|error| malformed(path, error))?;
            parse(text.trim_start_matches('\u{feff}').trim_end()).map_err(|error| malformed(path, error))
        })
        .await
    }

    /// Builds the value from a whole subtree, which may be absent.
    pub async fn of_subtree<E: Display>(
        client: &Client,
        path: impl Into<Path>,
        parse: impl Fn(&Snapshot) -> Result<T, E> + Send + 'static,
    ) -> Result<Self> {
        let parse = move |path: &Path, snapshot: &Snapshot| parse(snapshot).map_err(|error| malformed(path, error));
        Self::follow(Place::new(client, path), true, parse).await
    }

    async fn follow(
        place: Place,
        is_recursive: bool,
        parse: impl Fn(&Path, &Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let mut cache = TreeCache::follow(place.clone(), is_recursive).await?;
        let Place { client, path } = place;
        let (sender, state) = watch::channel(State { value: Arc::new(parse(&path, &cache.current())?), problem: None });
        let task = client.session().spawn(async move {
            while let Some(snapshot) = cache.next_snapshot().await {
                match parse(&path, &snapshot) {
                    Ok(value) => drop(sender.send_replace(State { value: Arc::new(value), problem: None })),
                    Err(error) => {
                        tracing::warn!(%error, "keeping the last good configuration");
                        sender.send_modify(|state| state.problem = Some(error));
                    }
                }
            }
        });
        Ok(Configuration { state, task: Arc::new(AbortOnDropHandle::new(task)) })
    }

    /// The last good value.
    pub fn get(&self) -> Arc<T> {
        self.state.borrow().value.clone()
    }

    /// Why what the tree holds now was not taken, if it was not.
    pub fn problem(&self) -> Option<Error> {
        self.state.borrow().problem.clone()
    }

    /// Waits for a change, and gives the new value or why it was not taken. A slow reader skips to the latest. None
    /// once the client is closed. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Arc<T>>> {
        self.state.changed().await.ok()?;
        let state = self.state.borrow_and_update();
        Some(state.problem.clone().map_or_else(|| Ok(state.value.clone()), Err))
    }
}

impl<T> Clone for Configuration<T> {
    fn clone(&self) -> Self {
        Configuration { state: self.state.clone(), task: self.task.clone() }
    }
}

fn malformed(path: &Path, error: impl Display) -> Error {
    Error::Data { path: path.clone(), reason: error.to_string() }
}
