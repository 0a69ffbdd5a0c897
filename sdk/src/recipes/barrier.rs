use tokio::time::timeout;

use super::ephemeral::Ephemeral;
use super::names;
use super::place::{Place, if_present};
use crate::model::Create;
use crate::{Client, Error, Path, Result};

const PARTY: &str = "party-";

/// Holds parties back until enough of them wait, and then lets those through together. It can be used again at once.
#[derive(Clone, Debug)]
pub struct Barrier {
    place: Place,
    parties: usize,
}

impl Barrier {
    /// Everybody who uses `path` must give the same number of parties.
    pub fn new(client: &Client, path: impl Into<Path>, parties: usize) -> Self {
        Barrier { place: Place::new(client, path), parties: parties.max(1) }
    }

    /// Waits for the others. A party that is cancelled or dies no longer counts. After
    /// [`Error::SessionExpired`] it is unknown whether the others went through.
    pub async fn wait(&self) -> Result<()> {
        let client = &self.place.client;
        let create = Create { sequential: true, ..Create::new(self.place.child(&names::unique(PARTY))) };
        let node = Ephemeral::create_in(&self.place, "", create).await?;
        let watched = if_present(client.children(&node.path).watch().await)?;
        if let Some((_, mut admitted)) = watched {
            // Admitting is left to the last to arrive, since it costs as much as there are parties. The others step
            // in only if that one has left or stalled.
            let is_last = client.exists(&self.place.path).await?.is_some_and(|stat| stat.pzxid == node.czxid);
            let patience = client.session().config.session_timeout / 6;
            let early = if is_last { None } else { timeout(patience, &mut admitted).await.ok() };
            match early {
                Some(admitted) => admitted?,
                None => {
                    self.admit().await?;
                    admitted.await?
                }
            };
        }
        // The end of the session deletes the node too. Only a session that lives on gets an answer after that.
        client.exists(&self.place.path).await?;
        if client.session().generation() != node.generation {
            return Err(Error::SessionExpired);
        }
        node.disown();
        Ok(())
    }

    /// Lets each full group through by deleting its nodes, which fails as a whole if one of them has left.
    async fn admit(&self) -> Result<()> {
        let Place { client, path } = &self.place;
        while client.exists(path).await?.is_some_and(|stat| stat.num_children as usize >= self.parties) {
            let waiting = names::in_order(self.place.names().await?, PARTY);
            let Some(group) = waiting.get(..self.parties) else { break };
            if_present(group.iter().fold(client.multi(), |all, name| all.then(client.delete(path.join(name)))).await)?;
        }
        Ok(())
    }
}
