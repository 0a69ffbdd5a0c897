//! The ways in. A port decodes, authenticates, calls down and encodes; no rule about nodes or services lives here.

mod budget;
pub mod http;
pub mod quic;
mod rations;
mod tcp;
pub mod zookeeper;

use std::sync::{Arc, OnceLock};

pub use rations::Rations;
pub use tcp::Capacity;

use crate::registry::Registry;
use crate::security::{Holder, Role};
use crate::seldom::seldom;
use crate::service::Member;
use crate::state::{Caller, Identity};

/// Replies are encoded only this far ahead of what the client takes.
const WRITE_BYTES: usize = 64 << 10;

/// What ports call. They listen from the start, so that a client is told that the member is not ready yet.
pub struct Backend {
    /// Set once the cluster is founded and the stored state is loaded.
    pub member: OnceLock<Arc<Member>>,
    pub registry: Arc<Registry>,
    pub drain_settle_time: std::time::Duration,
    /// It has certificates, and so knows who its clients are.
    pub is_secured: bool,
    pub rations: Rations,
}

impl Backend {
    fn takes_orders_from(&self, caller: &Caller) -> bool {
        !self.is_secured || caller.is_operator()
    }

    /// As `takes_orders_from`, for a caller that has asked for something, so that a refusal is logged.
    fn grants(&self, caller: &Caller, request: &'static str) -> bool {
        let is_granted = self.takes_orders_from(caller);
        if !is_granted {
            seldom!(info, from = %caller.address(), by = caller.name(), request, "refused what only an operator may do");
        }
        is_granted
    }
}

/// The identities that a verified certificate proves.
fn identities_of(holder: Holder) -> impl Iterator<Item = Identity> {
    std::iter::once(Identity::X509(holder.subject)).chain((holder.role >= Role::Operator).then_some(Identity::Operator))
}
