//! Carries out an operator's orders: disable, enable, weight, drain, a pause of expiry, and tokens.

mod lapse;
mod plan;
mod tokens;

use std::sync::Arc;

use rollcall_sdk::dubbo;
use rollcall_sdk::model::{NodeError, Operation};
use rollcall_sdk::wire::{self, Measure, Order, OrderError, Receipt, Target};

use super::Registry;
use crate::service::{Member, Request};
use crate::state::Caller;
use plan::Planner;

/// How often an order is planned anew because someone else has changed its nodes meanwhile.
const ATTEMPTS: usize = 20;
const MAX_WEIGHT: u32 = i32::MAX as u32;

impl Registry {
    /// Whether the caller may give orders at all is for the port to say. The ACLs hold here.
    pub async fn carry_out(&self, member: &Arc<Member>, caller: &Caller, order: Order) -> Result<Receipt, OrderError> {
        match order {
            Order::PauseExpiry(millis) if millis > wire::MAX_PAUSE_MS => {
                Err(OrderError::Invalid("expiry can be paused for a day at most".into()))
            }
            Order::PauseExpiry(millis) => {
                let was_paused = member.with_state(|state| state.expiry_paused_until().is_some());
                submit(member, caller, order, Vec::new()).await?;
                Ok(Receipt { changed: was_paused || millis > 0, ..Receipt::default() })
            }
            Order::IssueToken(token, hash) => tokens::issue(member, caller, token, hash).await,
            Order::RevokeToken(name) => tokens::revoke(member, caller, name).await,
            Order::Govern(_, Measure::Lapse) => Err(OrderError::Invalid("rules lapse by themselves".into())),
            Order::Govern(_, Measure::Weight(Some(weight))) if weight > MAX_WEIGHT => {
                Err(OrderError::Invalid(format!("a weight is at most {MAX_WEIGHT}")))
            }
            Order::Govern(target, measure) => {
                let target = checked(target)?;
                let receipt = self.govern(member, caller, &target, measure).await?;
                let planner = Planner { catalog: &self.catalog(member), caller, target: &target };
                let is_in_vain = measure == Measure::Enable && planner.is_disabled_by_rule();
                if is_in_vain { Err(OrderError::StillDisabled) } else { Ok(receipt) }
            }
        }
    }

    async fn govern(
        &self,
        member: &Arc<Member>,
        caller: &Caller,
        target: &Target,
        measure: Measure,
    ) -> Result<Receipt, OrderError> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            member.catch_up().await.map_err(|_| OrderError::Unavailable)?;
            let (operations, receipt) = Planner { catalog: &self.catalog(member), caller, target }.plan(measure)?;
            // A lapse also takes the address off the list of those that are looked after.
            if operations.is_empty() && measure != Measure::Lapse {
                return Ok(receipt);
            }
            match submit(member, caller, Order::Govern(target.clone(), measure), operations).await {
                Err(OrderError::Refused(NodeError::BadVersion | NodeError::NodeExists | NodeError::NoNode))
                    if attempts.next().is_some() => {}
                result => return result.map(|()| receipt),
            }
        }
    }
}

async fn submit(
    member: &Arc<Member>,
    caller: &Caller,
    order: Order,
    operations: Vec<Operation>,
) -> Result<(), OrderError> {
    let size = wire::frame(&operations).len();
    if size > wire::MAX_REQUEST_BYTES {
        return Err(OrderError::Invalid("the rules would grow past the 1 MiB of one write".into()));
    }
    let written = member.errand(caller.clone(), Request::Govern(order.clone(), operations), size).await;
    written.map_err(|_| OrderError::Unavailable)?.map_err(|failure| OrderError::Refused(failure.error))?;
    let (from, by) = (caller.address(), caller.name());
    match order {
        // Its hash is of no use to a reader.
        Order::IssueToken(token, _) => {
            tracing::info!(name = token.name, role = %token.role, %from, by, "issued a token")
        }
        order => tracing::info!(?order, %from, by, "carried out an order"),
    }
    Ok(())
}

/// With its address spelt as a provider's URL gives it.
fn checked(target: Target) -> Result<Target, OrderError> {
    let invalid = |error: dubbo::UrlError| OrderError::Invalid(error.to_string());
    dubbo::check_service(&target.service).map_err(invalid)?;
    Ok(Target { address: dubbo::normal_address(&target.address).map_err(invalid)?, ..target })
}
