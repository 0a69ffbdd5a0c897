//! What members ask of each other outside the log.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use rollcall_sdk::model::SessionId;
use rollcall_sdk::{ClusterStatus, MemberStatus, wire};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Member;
use super::leading::{self, Renewal};
use crate::consensus::{MemberId, Question};
use crate::state::Attachment;

const REPORT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
enum Topic {
    /// Answered with an optional [`Renewal`].
    Renew(Vec<(SessionId, Attachment)>),
    /// Answered with the member's report.
    Report,
    /// From one observer to another.
    Observer(Bytes),
}

pub(super) async fn answer(member: Arc<Member>, mut questions: mpsc::Receiver<Question>) {
    let mut answering = JoinSet::new();
    while let Some(Question { body, answer }) = questions.recv().await {
        while answering.try_join_next().is_some() {}
        let member = member.clone();
        answering.spawn(async move {
            if let Ok(topic) = wire::decode(&body) {
                drop(answer.send(respond(&member, topic).await));
            }
        });
    }
    // A cluster of one is asked nothing.
    std::future::pending().await
}

async fn respond(member: &Member, topic: Topic) -> Bytes {
    match topic {
        Topic::Renew(heard) => wire::to_bytes(&leading::renew(member, heard).await),
        Topic::Report => wire::to_bytes(&member.report()),
        Topic::Observer(question) => wire::to_bytes(&member.core.observer.answer(member, question).await),
    }
}

async fn ask<T: DeserializeOwned>(member: &Member, whom: MemberId, topic: Topic) -> Option<T> {
    let answer = if whom == member.consensus.id() {
        respond(member, topic).await
    } else {
        member.consensus.ask(whom, wire::to_bytes(&topic)).await.ok()?
    };
    wire::decode(&answer).ok()
}

pub(super) async fn renew(member: &Member, leader: MemberId, heard: Vec<(SessionId, Attachment)>) -> Option<Renewal> {
    ask(member, leader, Topic::Renew(heard)).await?
}

impl Member {
    /// None if that member cannot be reached.
    pub async fn ask_observer(&self, whom: MemberId, question: Bytes) -> Option<Bytes> {
        ask(self, whom, Topic::Observer(question)).await
    }

    pub async fn cluster_status(&self) -> ClusterStatus {
        let membership = self.consensus.membership();
        let members = membership.members().map(|(id, seat, duty)| async move {
            let report = tokio::time::timeout(REPORT_TIMEOUT, ask(self, id, Topic::Report)).await.ok().flatten();
            MemberStatus { id: id.0, peer_address: seat.address.clone(), duty, level: seat.level.0, report }
        });
        let members: Vec<_> = members.collect();
        ClusterStatus { cluster: self.cluster(), members: join_all(members).await }
    }
}
