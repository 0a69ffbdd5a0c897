use super::{Client, Pending};
use crate::model::{Operation, Outcome, Path};

/// An atomic write, from [`Client::multi`]. Each operation sees the effects of those before it.
///
/// ```no_run
/// # async fn example(client: rollcall_sdk::Client) -> rollcall_sdk::Result<()> {
/// let outcomes = client
///     .multi()
///     .check("/jobs", 3)
///     .then(client.delete("/jobs/pending"))
///     .then(client.create("/jobs/running").data("7").ephemeral())
///     .await?;
/// println!("created at {}", outcomes[2].stat.czxid);
/// # Ok(()) }
/// ```
#[must_use = "a request does nothing until it is awaited"]
pub struct Multi<'a> {
    pub(super) client: &'a Client,
    pub(super) operations: Vec<Operation>,
}

impl Multi<'_> {
    /// Adds a create, delete, set or set-ACL.
    pub fn then(mut self, operation: impl Into<Operation>) -> Self {
        self.operations.push(operation.into());
        self
    }

    /// Makes the whole write fail unless the node exists and its data has this version.
    pub fn check(self, path: impl Into<Path>, version: i32) -> Self {
        self.then(Operation::Check { path: path.into(), version: Some(version) })
    }
}

impl IntoFuture for Multi<'_> {
    type Output = crate::Result<Vec<Outcome>>;
    type IntoFuture = Pending<Vec<Outcome>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.client.write(self.operations))
    }
}
