//! The routes that only read.

use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use rollcall_sdk::dubbo::check_service;
use serde::Serialize;
use utoipa::ToSchema;

use crate::monitor::Page;
use crate::monitor::attention::Overview;
use crate::monitor::calls::{Series, SeriesQuery};
use crate::monitor::cluster::Cluster;
use crate::monitor::graph::{Graph, GraphQuery};
use crate::monitor::history::{Event, Filter};
use crate::monitor::service::{Service, ServiceQuery};
use crate::monitor::services::{Found, ServiceSummary, Sorting};
use crate::monitor::targets::Target;
use crate::monitor::tree::{Node, NodeQuery};
use crate::ports::http::gate::{RootQuery, Visitor};
use crate::ports::http::reply::{Problem, Reply, json};

#[derive(Serialize, ToSchema)]
pub(super) struct Status {
    version: &'static str,
    /// The id of the member that answers.
    member: u64,
    /// It is out of touch with a quorum, so all that it shows is only the last that it knew.
    stale: bool,
    /// It runs with `--insecure`.
    insecure: bool,
    /// The name of the caller's token.
    token: Option<String>,
    /// Whether the caller may disable, weigh and drain.
    may_act: bool,
    roots: Vec<String>,
    expiry_paused_until_ms: Option<i64>,
    /// The member's clock, in Unix milliseconds.
    time_ms: i64,
}

impl Status {
    pub async fn of(visitor: &Visitor) -> Result<Status, Problem> {
        let look = visitor.look(|look| (look.roots(), look.catalog.state.expiry_paused_until(), look.now));
        let (roots, expiry_paused_until_ms, time_ms) = look.await?;
        Ok(Status {
            version: env!("CARGO_PKG_VERSION"),
            member: visitor.member.id().0,
            stale: !visitor.member.is_serving(),
            insecure: visitor.port.insecure,
            token: visitor.token.as_ref().map(|(name, _)| name.clone()),
            may_act: visitor.may_act(),
            roots: roots.iter().map(ToString::to_string).collect(),
            expiry_paused_until_ms,
            time_ms,
        })
    }
}

/// This member, and the caller
#[utoipa::path(get, path = "/status", responses((status = OK, body = Status), (status = "default", body = Problem)))]
pub(super) async fn status(visitor: Visitor) -> Reply {
    Ok(json(&Status::of(&visitor).await?))
}

/// Totals, and what needs attention
#[utoipa::path(get, path = "/overview", params(RootQuery), responses((status = OK, body = Overview)))]
pub(super) async fn overview(visitor: Visitor) -> Reply {
    let lags = visitor.port.backend.registry.lag(&visitor.member, &visitor.root, None).await;
    visitor.look(|look| json(&look.overview(lags))).await
}

/// Services by name
///
/// A search finds a service by its name, or by an application or address on either side.
#[utoipa::path(get, path = "/services", params(RootQuery, Page, Sorting),
    responses((status = OK, body = [ServiceSummary],
    headers(("x-total-count" = usize, description = "How many match the search"),
        ("x-hidden-count" = usize, description = "How many are left out because of their ACLs")))))]
pub(super) async fn services(visitor: Visitor, Query(page): Query<Page>, Query(sorting): Query<Sorting>) -> Reply {
    let work = move |look: crate::monitor::Look| {
        let Found { services, total, hidden } = look.services(&page, &sorting);
        ([("x-total-count", total), ("x-hidden-count", hidden)], json(&services)).into_response()
    };
    visitor.look(work).await
}

/// One service, with its providers, consumers and rules
///
/// A search also finds providers by the words `disabled` and `persistent`.
#[utoipa::path(get, path = "/services/{name}", params(("name" = String, Path), RootQuery, Page, ServiceQuery),
    responses((status = OK, body = Service)))]
pub(super) async fn service(
    visitor: Visitor,
    Path(name): Path<String>,
    Query(page): Query<Page>,
    Query(query): Query<ServiceQuery>,
) -> Reply {
    check_service(&name)?;
    let lags = visitor.port.backend.registry.lag(&visitor.member, &visitor.root, Some(&name)).await;
    visitor.reply(move |look| Ok(json(&look.service(&name, &page, &query, lags)?))).await
}

/// A service's calls over time; null if none were reported
#[utoipa::path(get, path = "/services/{name}/series", params(("name" = String, Path), RootQuery, SeriesQuery),
    responses((status = OK, body = Option<Series>)))]
pub(super) async fn series(visitor: Visitor, Path(name): Path<String>, Query(query): Query<SeriesQuery>) -> Reply {
    visitor.reply(move |look| Ok(json(&look.series(&name, query)?))).await
}

/// Which applications call which
///
/// The search and the page choose applications, and only the dependencies among those are given.
#[utoipa::path(get, path = "/graph", params(RootQuery, GraphQuery, Page), responses((status = OK, body = Graph)))]
pub(super) async fn graph(visitor: Visitor, Query(query): Query<GraphQuery>, Query(page): Query<Page>) -> Reply {
    visitor.look(move |look| look.graph(&query, &page, |graph| json(graph))).await
}

/// The latest events that match, oldest first
#[utoipa::path(get, path = "/history", params(RootQuery, Filter), responses((status = OK, body = [Event])))]
pub(super) async fn history(visitor: Visitor, Query(filter): Query<Filter>) -> Reply {
    visitor.look(|look| json(&look.history(filter))).await
}

/// Every member's role, lag, sessions and disk
#[utoipa::path(get, path = "/cluster", responses((status = OK, body = Cluster)))]
pub(super) async fn cluster(visitor: Visitor) -> Reply {
    Ok(json(&Cluster::from(visitor.member.cluster_status().await)))
}

/// A node of the raw tree, and its children
#[utoipa::path(get, path = "/tree", params(NodeQuery, Page), responses((status = OK, body = Node)))]
pub(super) async fn node(visitor: Visitor, Query(query): Query<NodeQuery>, Query(page): Query<Page>) -> Reply {
    visitor.reply(move |look| Ok(json(&look.node(&query, &page)?))).await
}

/// Prometheus's HTTP service discovery, of providers whose URLs have a `metrics.port`
#[utoipa::path(get, path = "/prometheus/targets", params(RootQuery), responses((status = OK, body = [Target])))]
pub(super) async fn targets(visitor: Visitor) -> Reply {
    visitor.look(|look| json(&look.targets())).await
}
