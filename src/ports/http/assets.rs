//! The monitor's page, which is compiled into the program.

use axum::http::{Method, StatusCode, Uri, header};
use axum::response::IntoResponse;
use include_dir::{Dir, include_dir};

use super::reply::{Problem, Reply};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/page");

pub(super) async fn serve(method: Method, uri: Uri) -> Reply {
    let name = if uri.path() == "/" { "index.html" } else { uri.path().trim_start_matches('/') };
    let file = FILES.get_file(name).filter(|_| method == Method::GET || method == Method::HEAD);
    let file = file.ok_or(Problem::new(StatusCode::NOT_FOUND, "no such route; /api/v1/openapi.json lists them"))?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], file.contents()).into_response())
}
