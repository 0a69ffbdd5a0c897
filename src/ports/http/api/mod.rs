//! `/api/v1`. The OpenAPI document is made from the same declarations as the routes.

mod actions;
mod events;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Info, OpenApi, Paths};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Port;
use super::reply::json;

pub(super) fn routes() -> Router<Arc<Port>> {
    let api = OpenApiRouter::new()
        .routes(routes!(views::status))
        .routes(routes!(views::overview))
        .routes(routes!(views::services))
        .routes(routes!(views::service))
        .routes(routes!(views::series))
        .routes(routes!(views::graph))
        .routes(routes!(views::history))
        .routes(routes!(views::cluster))
        .routes(routes!(views::node))
        .routes(routes!(views::targets))
        .routes(routes!(events::stream))
        .routes(routes!(actions::disable))
        .routes(routes!(actions::enable))
        .routes(routes!(actions::weigh))
        .routes(routes!(actions::drain))
        .routes(routes!(actions::pause_expiry));
    let document = OpenApi::new(Info::new("Rollcall", env!("CARGO_PKG_VERSION")), Paths::new());
    let (routes, mut document) = OpenApiRouter::with_openapi(document).nest("/api/v1", api).split_for_parts();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    // The empty requirement is for a server that asks for none.
    document.security = Some(vec![SecurityRequirement::new("token", [""; 0]), SecurityRequirement::default()]);
    let document = Arc::new(document);
    routes.route("/api/v1/openapi.json", get(async move || json(&document)))
}
