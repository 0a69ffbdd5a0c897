//! The routes that give orders.

use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use rollcall_sdk::Consumer;
use rollcall_sdk::dubbo::normal_address;
use rollcall_sdk::wire::{DrainRequest, EntryId, Measure, Order, Receipt, Target};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};

use crate::ports::http::gate::{RootQuery, Visitor};
use crate::ports::http::reply::{Problem, Reply, json};

const DRAIN_DEADLINE_MS: u32 = 30_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Provider {
    /// The service.
    name: String,
    /// The provider's `host:port`.
    address: String,
}

#[derive(Serialize, ToSchema)]
struct Outcome {
    /// False if all was as ordered already.
    changed: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Weight {
    /// Null gives the provider its own weight again.
    #[serde(deserialize_with = "Option::deserialize")]
    weight: Option<u32>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Deadline {
    /// The default is 30,000.
    deadline_ms: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Drained {
    /// How many consumers have finished with the provider.
    confirmed: usize,
    /// Those that cannot confirm, and were told and given the settle time.
    unconfirmed: Vec<Named>,
    /// Those that may still call it.
    stragglers: Vec<Named>,
}

#[derive(Serialize, ToSchema)]
struct Named {
    address: String,
    application: Option<String>,
    session: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Pause {
    /// Up to a day. Zero ends a pause.
    pause_ms: u32,
}

async fn order(visitor: &Visitor, order: Order) -> Result<Receipt, Problem> {
    if !visitor.port.backend.grants(&visitor.caller, "give an order") {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this needs an operator's token"));
    }
    Ok(visitor.port.backend.registry.carry_out(&visitor.member, &visitor.caller, order).await?)
}

fn govern(visitor: &Visitor, Provider { name, address }: Provider, measure: Measure) -> Order {
    Order::Govern(Target { root: visitor.root.clone(), service: name, address }, measure)
}

async fn outcome(visitor: &Visitor, ordered: Order) -> Reply {
    Ok(json(&Outcome { changed: order(visitor, ordered).await?.changed }))
}

/// Keep calls away from a provider
#[utoipa::path(post, path = "/services/{name}/providers/{address}/disable", params(Provider, RootQuery),
    responses((status = OK, body = Outcome), (status = "default", body = Problem)))]
pub(super) async fn disable(visitor: Visitor, Path(provider): Path<Provider>) -> Reply {
    outcome(&visitor, govern(&visitor, provider, Measure::Disable)).await
}

/// Undo disable
#[utoipa::path(post, path = "/services/{name}/providers/{address}/enable", params(Provider, RootQuery),
    responses((status = OK, body = Outcome), (status = "default", body = Problem)))]
pub(super) async fn enable(visitor: Visitor, Path(provider): Path<Provider>) -> Reply {
    outcome(&visitor, govern(&visitor, provider, Measure::Enable)).await
}

/// Override a provider's weight
#[utoipa::path(post, path = "/services/{name}/providers/{address}/weight", params(Provider, RootQuery),
    request_body = Weight, responses((status = OK, body = Outcome), (status = "default", body = Problem)))]
pub(super) async fn weigh(visitor: Visitor, Path(provider): Path<Provider>, Json(body): Json<Weight>) -> Reply {
    outcome(&visitor, govern(&visitor, provider, Measure::Weight(body.weight))).await
}

/// Remove a provider until its session ends, and wait for its consumers
#[utoipa::path(post, path = "/services/{name}/providers/{address}/drain", params(Provider, RootQuery),
    request_body = Option<Deadline>, responses((status = OK, body = Drained), (status = "default", body = Problem)))]
pub(super) async fn drain(visitor: Visitor, Path(provider): Path<Provider>, body: Option<Json<Deadline>>) -> Reply {
    let patience_ms = body.and_then(|body| body.deadline_ms).unwrap_or(DRAIN_DEADLINE_MS);
    let deadline = Instant::now() + Duration::from_millis(patience_ms.into());
    let (service, id) = (provider.name.clone(), EntryId::of(&normal_address(&provider.address)?));
    let Receipt { applications, .. } = order(&visitor, govern(&visitor, provider, Measure::Drain)).await?;
    let request = DrainRequest { root: visitor.root.clone(), service, provider: id, applications, patience_ms };
    let backend = &visitor.port.backend;
    let report =
        backend.registry.drain(&visitor.member, &visitor.caller, request, deadline, backend.drain_settle_time).await?;
    let named = |consumers: Vec<Consumer>| {
        let name =
            |Consumer { session, address, application }| Named { address, application, session: session.to_string() };
        consumers.into_iter().map(name).collect()
    };
    Ok(json(&Drained {
        confirmed: report.confirmed,
        unconfirmed: named(report.unconfirmed),
        stragglers: named(report.stragglers),
    }))
}

/// Let no session expire for a while
#[utoipa::path(post, path = "/expiry", request_body = Pause,
    responses((status = OK, body = Outcome), (status = "default", body = Problem)))]
pub(super) async fn pause_expiry(visitor: Visitor, Json(body): Json<Pause>) -> Reply {
    outcome(&visitor, Order::PauseExpiry(body.pause_ms)).await
}
