use super::Guard;
use super::line::{self, Role};
use super::names::{self, CANDIDATE};
use super::place::{Place, if_present, unless_expired};
use crate::tree::OneShotWatch;
use crate::{Client, Path, Result, Zxid};

/// An election in which the longest-standing candidate leads. Curator's `LeaderLatch` can take part.
#[derive(Clone, Debug)]
pub struct Election(Place);

/// Who leads. Only its own [`Guard`] can tell it that it still does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    /// What it campaigned as.
    pub id: String,
    /// Its guard's token, which rises from each leader to the next.
    pub token: Zxid,
}

impl Election {
    /// The election whose candidates are the children of `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Election(Place::new(client, path))
    }

    /// Stands, and returns when elected. Dropping the future withdraws, and dropping the guard resigns.
    pub async fn campaign(&self, id: impl Into<String>) -> Result<Guard> {
        line::acquire(&self.0, Role::Candidate, id.into().into()).await
    }

    /// The leader now; none if nobody stands.
    pub async fn leader(&self) -> Result<Option<Leader>> {
        self.0.client.sync().await?;
        self.observe().next().await
    }

    /// Follows who leads, without standing.
    pub fn observe(&self) -> Leaders {
        Leaders { place: self.0.clone(), reported: None, change: None }
    }
}

/// An election's leaders, from [`Election::observe`].
#[derive(Debug)]
pub struct Leaders {
    place: Place,
    reported: Option<Option<Leader>>,
    change: Option<OneShotWatch>,
}

impl Leaders {
    /// The leader now, and at each later call the next one; none while nobody stands. A slow reader skips to the
    /// latest. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Leader>> {
        self.place.check()?;
        loop {
            if let Some(change) = &mut self.change {
                // If the client was closed, the next look says so.
                drop(change.await);
                self.change = None;
            }
            let Some((leader, change)) = unless_expired(self.look().await)? else { continue };
            self.change = Some(change);
            if self.reported.as_ref() != Some(&leader) {
                return Ok(self.reported.insert(leader).clone());
            }
        }
    }

    /// While there is a leader it watches only that node, so candidates who come and go do not wake it.
    async fn look(&self) -> Result<(Option<Leader>, OneShotWatch)> {
        let Place { client, path } = &self.place;
        loop {
            let Some(((listed, _), joined)) = if_present(client.children(path).watch().await)? else {
                match client.exists(path).watch().await? {
                    (None, created) => return Ok((None, created)),
                    _ => continue,
                }
            };
            let Some(first) = names::in_order(listed, CANDIDATE).into_iter().next() else { return Ok((None, joined)) };
            if let Some(((id, stat), left)) = if_present(client.get(path.join(&first)).watch().await)? {
                return Ok((Some(Leader { id: String::from_utf8_lossy(&id).into(), token: stat.czxid }), left));
            }
        }
    }
}
