use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::{select_ok, try_join_all};
use rollcall_sdk::{Config, SessionId};

use super::running::Running;
use super::{Error, Member};
use crate::service;
use crate::settings::{MemberList, Settings};

/// Real members on free loopback ports, each with its own thread and temporary directory. Dropping it stops them and
/// removes the directories.
///
/// Members are named by their index in [`members`](Self::members).
#[derive(Debug)]
#[must_use = "dropping a cluster stops it"]
pub struct Cluster {
    members: Vec<Member>,
}

impl Cluster {
    /// Starts this many members, and returns when all of them serve.
    pub async fn start(size: usize) -> Result<Cluster, Error> {
        Cluster::start_with(size, |_| {}).await
    }

    /// As [`start`](Self::start). `change` sees each member's settings, with its ports and directory filled in.
    pub async fn start_with(size: usize, mut change: impl FnMut(&mut Settings)) -> Result<Cluster, Error> {
        if size == 0 {
            return Err(Error::NoMembers);
        }
        let mut members = (0..size).map(|_| Member::reserve()).collect::<Result<Vec<_>, _>>()?;
        let list = MemberList((1..).zip(members.iter().map(|member| member.peer_address.to_string())).collect());
        for (id, Member { settings, .. }) in (1..).zip(&mut members) {
            (settings.id, settings.cluster) = (Some(id), (size > 1).then(|| list.clone()));
            change(settings);
            settings.check()?;
        }
        try_join_all(members.iter_mut().map(Member::start)).await?;
        let mut cluster = Cluster { members };
        if let Err(error) = cluster.settle().await {
            // A member that has failed knows the cause.
            try_join_all(cluster.members.iter_mut().map(Member::stop)).await?;
            return Err(error);
        }
        Ok(cluster)
    }

    /// For a client that knows every member.
    pub fn config(&self) -> Config {
        Config::new(self.servers())
    }

    /// Every member's client address, as `--servers` and `ROLLCALL_SERVERS` take them.
    pub fn servers(&self) -> String {
        self.list(|member| Some(member.client_address()))
    }

    /// Every member's ZooKeeper address, as a connect string.
    pub fn zookeeper_servers(&self) -> String {
        self.list(Member::zookeeper_address)
    }

    /// The members, running or not. The one at index 0 has the id 1.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The index of the member that leads, once one does. Fails at once if no majority runs.
    pub async fn leader(&self) -> Result<usize, Error> {
        Ok(self.first_answer(|member| async move { member.leads().await.then_some(()) }).await?.0)
    }

    /// Stops a member as SIGTERM does: it hands over leadership, and sends its clients elsewhere.
    pub async fn stop(&mut self, index: usize) -> Result<(), Error> {
        self.member(index)?.stop().await
    }

    /// Stops a member as a crash does, with no word to anybody.
    pub fn kill(&mut self, index: usize) -> Result<(), Error> {
        self.member(index)?.running = None;
        Ok(())
    }

    /// Starts a member again on its ports and disk, after stopping it if it runs. If a majority then runs, this
    /// returns when all of them serve.
    pub async fn restart(&mut self, index: usize) -> Result<(), Error> {
        self.member(index)?.restart().await?;
        if self.require_quorum().is_ok() { self.settle().await } else { Ok(()) }
    }

    /// Expires a session now, whichever port it came by. On return its ephemeral nodes are gone from every running
    /// member, with the cause "session expired". Its client finds out when it has reconnected.
    ///
    /// A real expiry waits out the timeout that the client was promised. This one does not, so for a moment the
    /// client may still believe that it holds a lock which another has taken.
    pub async fn expire(&self, session: SessionId) -> Result<(), Error> {
        let exists = move |member: Arc<service::Member>| async move {
            member.catch_up().await.ok()?;
            Some(member.with_state(|state| state.session(session).is_some()))
        };
        if !self.first_answer(exists).await?.1 {
            return Err(Error::NoSuchSession(session));
        }
        self.first_answer(move |member| async move { member.expire_now(session).await }).await?;
        self.settle().await
    }

    /// Waits until every running member serves, and has applied all that is committed.
    async fn settle(&self) -> Result<(), Error> {
        let serves =
            |member: Arc<service::Member>| async move { member.catch_up().await.ok().filter(|()| member.is_serving()) };
        try_join_all(self.running().map(|(_, running)| running.until(serves))).await.map(drop)
    }

    /// Asks all running members until one answers. Returns its index too.
    async fn first_answer<T: Send + 'static, F: Future<Output = Option<T>> + Send>(
        &self,
        ask: impl Fn(Arc<service::Member>) -> F + Copy + Send + 'static,
    ) -> Result<(usize, T), Error> {
        self.require_quorum()?;
        let answers = self.running().map(|(index, running)| running.until(ask).map_ok(move |answer| (index, answer)));
        Ok(select_ok(answers).await?.0)
    }

    fn require_quorum(&self) -> Result<(), Error> {
        let (running, members) = (self.running().count(), self.members.len());
        if running > members / 2 { Ok(()) } else { Err(Error::NoQuorum { running, members }) }
    }

    fn running(&self) -> impl Iterator<Item = (usize, &Running)> {
        self.members.iter().enumerate().filter_map(|(index, member)| Some((index, member.running.as_ref()?)))
    }

    fn member(&mut self, index: usize) -> Result<&mut Member, Error> {
        self.members.get_mut(index).ok_or(Error::NoSuchMember(index))
    }

    fn list(&self, address: impl Fn(&Member) -> Option<SocketAddr>) -> String {
        self.members.iter().filter_map(address).map(|address| address.to_string()).collect::<Vec<_>>().join(",")
    }
}
