//! What only the leader does: renew and expire sessions, and reap container and TTL nodes.

use std::sync::Arc;
use std::time::Duration;

use rollcall_sdk::model::SessionId;
use serde::{Deserialize, Serialize};

use super::clocks::SessionClocks;
use super::core::Core;
use super::proposals::Batch;
use super::{Limits, Member};
use crate::consensus::{LogIndex, Term};
use crate::state::{Attachment, Command};

const TICK: Duration = Duration::from_millis(100);
/// Sessions and their nodes. A member does nothing else while it applies their removal.
const REMOVALS_PER_TICK: usize = 8192;
const REAP_BYTES_PER_TICK: usize = 512 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Renewal {
    pub read_index: LogIndex,
    /// The connections whose sessions were not renewed.
    pub lapsed: Vec<Attachment>,
}

impl Core {
    /// The clocks of a term in which this member's leadership has just been confirmed; none if it has led since.
    fn clocks_for(&mut self, term: Term, limits: &Limits) -> Option<&mut SessionClocks> {
        self.clocks.take_if(|clocks| clocks.term < term);
        Some(self.clocks.get_or_insert_with(|| SessionClocks::new(term, &self.state, limits.long_round)))
            .filter(|clocks| clocks.term == term)
    }
}

/// None unless this member leads with a quorum. Any later leader starts its clocks after that confirmation, and
/// any earlier leader's expiries have been applied by then, so the promise holds whoever leads.
pub(super) async fn renew(member: &Member, heard: Vec<(SessionId, Attachment)>) -> Option<Renewal> {
    let (term, mut read_index) = member.consensus.confirm_leadership().await?;
    let lapsed: Vec<_> = {
        let mut core = member.core.lock();
        let clocks = core.clocks_for(term, &member.limits)?;
        let lapsed = heard.into_iter().filter(|(session, attachment)| !clocks.renew(*session, *attachment));
        lapsed.map(|(_, attachment)| attachment).collect()
    };
    // A session may have been closed since that index. Its member must answer the close before it hangs up.
    if !lapsed.is_empty() {
        read_index = member.consensus.confirm_leadership().await?.1;
    }
    Some(Renewal { read_index, lapsed })
}

pub(super) async fn run(member: Arc<Member>) {
    let mut terms = member.consensus.term();
    loop {
        let term = *terms.borrow_and_update();
        if let Some(term) = term {
            tracing::info!(term = term.number, "member {} leads", term.leader);
        }
        let lead = async {
            while term.is_some_and(|term| term.leader.member == member.consensus.id()) {
                tokio::time::sleep(TICK).await;
                tick(&member).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            () = lead => {}
            Ok(()) = terms.changed() => {}
        }
    }
}

async fn tick(member: &Member) -> Option<()> {
    let (term, _) = member.consensus.confirm_leadership().await?;
    let (expired, mut commands) = {
        let mut core = member.core.lock();
        let pause = core.state.expiry_paused_until();
        // The clocks run on in a pause, so a session that is still silent at its end expires at once.
        let (state, mut removals) = (core.state.clone(), 0);
        let expired = core.clocks_for(term, &member.limits)?.tick(|id| {
            let fits = pause.is_none() && removals < REMOVALS_PER_TICK;
            removals += 1 + state.session(id).map_or(0, |session| session.ephemeral_count());
            fits
        });
        let resumption = pause.filter(|until| *until <= member.consensus.now()).map(|_| Command::ResumeExpiry);
        let mut room = REAP_BYTES_PER_TICK;
        let due = core.state.tree().due_for_reaping(member.consensus.now()).take_while(|path| {
            let fits = room > 0;
            room = room.saturating_sub(path.len() + 64);
            fits
        });
        (expired, due.map(|path| Command::Reap { path: path.clone() }).chain(resumption).collect::<Vec<_>>())
    };
    commands.extend(expired.iter().map(|&(session, attachment)| Command::Expire { session, attachment }));
    commands.retain(|command| member.may_propose(command));
    if commands.is_empty() {
        return None;
    }
    let obituary = |(id, _): &(SessionId, Attachment)| {
        member.with_state(|state| {
            state.session(*id).map(|session| {
                (*id, session.holder.caller.clone(), session.holder.timeout_ms, session.ephemeral_count())
            })
        })
    };
    let obituaries: Vec<_> = expired.iter().filter_map(obituary).collect();
    // Never forwarded or sent again: under another leader these sessions may have been promised more time.
    if member.consensus.commit_as_leader(term, Batch { id: None, commands }.encode(0)).await {
        for (session, caller, timeout_ms, ephemeral_nodes) in obituaries {
            let (client, by) = (caller.address(), caller.name());
            tracing::info!(%session, %client, by, timeout_ms, ephemeral_nodes, "session timed out");
        }
    } else {
        // Leadership confirmed in the same term proves that the batch was refused, and never entered the log.
        while member.consensus.confirm_leadership().await.is_none_or(|(confirmed, _)| confirmed != term) {
            tokio::time::sleep(TICK).await;
        }
        let mut core = member.core.lock();
        let Core { clocks, state, .. } = &mut *core;
        let clocks = clocks.as_mut().filter(|clocks| clocks.term == term)?;
        for (id, session) in expired.iter().filter_map(|(id, _)| Some((*id, state.session(*id)?))) {
            clocks.start(id, session);
        }
    }
    Some(())
}
