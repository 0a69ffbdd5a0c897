use super::place::{Place, if_present};
use crate::{Client, Path, Result};

const LATEST: &str = "latest-id";

/// Unique ids that rise, with gaps. Each costs one write, which never conflicts with another.
///
/// An id is a zxid, so none comes twice, even if the path is deleted. For 1, 2, 3, use a [`Counter`](super::Counter).
#[derive(Clone, Debug)]
pub struct Ids(Place);

impl Ids {
    /// Ids that are drawn by writing under `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Ids(Place::new(client, path))
    }

    /// An id above all that were drawn before this call.
    pub async fn next(&self) -> Result<u64> {
        self.0.check()?;
        loop {
            match if_present(self.0.client.set(self.0.child(LATEST), "").await)? {
                Some(stat) => return Ok(stat.mzxid.0),
                None => self.0.furnish(&[(LATEST, "")]).await?,
            }
        }
    }
}
