//! Who gets in, and keeping other web sites out of an operator's browser.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Extension;
use axum::extract::{FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use rollcall_sdk::dubbo::Root;
use rollcall_sdk::wire::{TokenHash, TokenRole};
use serde::Deserialize;
use utoipa::IntoParams;

use super::reply::{Problem, Reply, as_problem};
use super::{Peer, Port};
use crate::monitor::{Look, history::unix_millis};
use crate::seldom::seldom;
use crate::service::Member;
use crate::state::{Caller, Identity};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const PROTECTIONS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// Stands before everything but the probes.
pub(super) async fn guard(
    State(port): State<Arc<Port>>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match objection(&port, peer, &request) {
        Some(response) => response,
        None => as_problem(next.run(request).await).await,
    };
    for (name, value) in PROTECTIONS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn objection(port: &Port, peer: Peer, request: &Request) -> Option<Response> {
    let refuse = |why| Some(refusal(peer, StatusCode::FORBIDDEN, why).into_response());
    let text = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(host) =
        text("host").and_then(|host| host.parse::<Authority>().ok()).filter(|host| !host.as_str().contains('@'))
    else {
        return refuse("the request names no host");
    };
    let is_page = request.method() == Method::GET && request.uri().path() == "/";
    if port.backend.is_secured && !peer.is_encrypted {
        return if is_page {
            Some(Redirect::temporary(&format!("https://{host}/")).into_response())
        } else {
            refuse("use https")
        };
    }
    // Another site can make its own name resolve to this server, but then it has no token.
    if !port.backend.is_secured && !is_own_name(port, host.host()) {
        return refuse("this server is not known by that name; use its IP address, or list the name in --http-hosts");
    }
    let is_foreign = |origin: &str| origin.split_once("://").is_none_or(|(_, from)| host != *from);
    let is_cross_site = text("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    // A link from elsewhere may lead to the page, which holds no data itself.
    if text("origin").is_some_and(is_foreign) || (is_cross_site && !is_page) {
        return refuse("requests from other web sites are refused");
    }
    None
}

fn refusal(peer: Peer, status: StatusCode, why: &'static str) -> Problem {
    seldom!(info, from = %peer.address, error = why, "refused an HTTP request");
    Problem::new(status, why)
}

fn is_own_name(port: &Port, host: &str) -> bool {
    let is_named = |name: &str| name.trim_end_matches('.').eq_ignore_ascii_case(host.trim_end_matches('.'));
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || is_named("localhost")
        || port.hosts.iter().any(|name| is_named(name))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct RootQuery {
    /// The registry's top-level node. The default is `/dubbo`.
    #[param(value_type = Option<String>)]
    root: Option<Root>,
}

/// Someone who has been let in. Every route that tells anything takes one.
#[derive(Clone)]
pub(super) struct Visitor {
    pub port: Arc<Port>,
    pub member: Arc<Member>,
    pub caller: Caller,
    pub root: Root,
    /// The token's name and hash, on a server that asks for one.
    pub token: Option<(String, TokenHash)>,
}

impl FromRequestParts<Arc<Port>> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, port: &Arc<Port>) -> Result<Self, Problem> {
        let not_ready = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "waiting for the other members, or loading");
        let (member, peer) = port.backend.member.get().zip(request.extensions.get::<Peer>()).ok_or_else(not_ready)?;
        let token = port.backend.is_secured.then(|| token(member, &request.headers)).transpose();
        let token = token.map_err(|why| refusal(*peer, StatusCode::UNAUTHORIZED, why))?;
        let name = Identity::Named(token.as_ref().map_or("monitor".into(), |(name, ..)| format!("token {name}")));
        let power = token.as_ref().filter(|(_, _, role)| *role == TokenRole::Operator).map(|_| Identity::Operator);
        let query = Query::<RootQuery>::try_from_uri(&request.uri);
        Ok(Visitor {
            port: port.clone(),
            member: member.clone(),
            caller: Caller::new(peer.address.ip(), power.into_iter().chain([name])),
            root: query
                .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, error.body_text()))?
                .0
                .root
                .unwrap_or_default(),
            token: token.map(|(name, hash, _)| (name, hash)),
        })
    }
}

fn token(member: &Member, headers: &HeaderMap) -> Result<(String, TokenHash, TokenRole), &'static str> {
    let offered = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, secret) = offered
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or("send a token as `Authorization: Bearer TOKEN`; `rollcall token issue` makes one")?;
    let hash = TokenHash::of(secret.trim());
    let known = member.with_state(|state| state.token(&hash).map(|token| (token.name.clone(), hash, token.role)));
    known.ok_or("the token is wrong, or has been revoked")
}

impl Visitor {
    pub fn may_act(&self) -> bool {
        self.port.backend.takes_orders_from(&self.caller)
    }

    /// A stream that outlasts its token must end.
    pub fn is_still_welcome(&self) -> bool {
        self.token.as_ref().is_none_or(|(_, hash)| self.member.with_state(|state| state.token(hash).is_some()))
    }

    /// Works on a copy of the catalog, off the member's thread.
    pub async fn look<T: Send + 'static>(&self, work: impl FnOnce(Look) -> T + Send + 'static) -> Result<T, Problem> {
        let turn = self.port.workers.clone().acquire_owned().await;
        let registry = self.port.backend.registry.clone();
        let (catalog, memory, now) =
            (registry.catalog(&self.member), self.port.memory.clone(), unix_millis(SystemTime::now()) as i64);
        let look = Look { registry, memory, catalog, root: self.root.clone(), caller: self.caller.clone(), now };
        let done = tokio::task::spawn_blocking(move || (work(look), turn).0).await;
        done.map_err(|failure| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, failure))
    }

    pub async fn reply(&self, work: impl FnOnce(Look) -> Reply + Send + 'static) -> Reply {
        self.look(work).await?
    }
}
