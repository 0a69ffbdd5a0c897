//! An HTTP client that says exactly what a test wants, over TLS if it is given an authority.

use std::path::Path;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use futures_util::StreamExt;
use hyper_util::rt::TokioIo;
use rollcall_sdk::net;
use serde_json::Value;
use tokio::net::TcpStream;

use super::{Node, Wire, within};

#[derive(Clone)]
pub struct Http {
    address: String,
    tls: Option<tokio_rustls::TlsConnector>,
    headers: Vec<(&'static str, String)>,
}

pub struct HttpReply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// Server-sent events.
pub struct EventStream {
    body: axum::body::BodyDataStream,
    unread: String,
}

impl Http {
    pub fn to(node: &Node) -> Http {
        let address = node.http_port.address();
        Http { headers: vec![("host", address.clone())], address, tls: None }
    }

    pub fn trusting(self, authority: &Path) -> Http {
        let config = rustls::ClientConfig::builder_with_provider(net::provider()).with_safe_default_protocol_versions();
        let config = config.unwrap().with_root_certificates(net::read_authorities(authority).unwrap());
        Http { tls: Some(Arc::new(config.with_no_client_auth()).into()), ..self }
    }

    pub fn with(&self, name: &'static str, value: &str) -> Http {
        let others = self.headers.iter().filter(|(other, _)| *other != name).cloned();
        Http { headers: others.chain([(name, value.into())]).collect(), ..self.clone() }
    }

    pub async fn get(&self, path: &str) -> HttpReply {
        read(self.send("GET", path, "").await).await
    }

    pub async fn post(&self, path: &str, json: &str) -> HttpReply {
        let client = if json.is_empty() { self.clone() } else { self.with("content-type", "application/json") };
        read(client.send("POST", path, json).await).await
    }

    /// A route under `/api/v1/` that must succeed.
    pub async fn api(&self, route: &str) -> Value {
        let reply = self.get(&format!("/api/v1/{route}")).await;
        assert_eq!(reply.status, 200, "{route}: {}", reply.text);
        serde_json::from_str(&reply.text).unwrap()
    }

    pub async fn events(&self) -> EventStream {
        EventStream {
            body: self.send("GET", "/api/v1/events", "").await.into_body().into_data_stream(),
            unread: String::new(),
        }
    }

    async fn send(&self, method: &str, path: &str, body: &str) -> axum::response::Response {
        let socket = TcpStream::connect(&self.address).await.unwrap();
        let wire: Box<dyn Wire> = match &self.tls {
            Some(tls) => Box::new(tls.connect("localhost".try_into().unwrap(), socket).await.unwrap()),
            None => Box::new(socket),
        };
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(wire)).await.unwrap();
        tokio::spawn(connection);
        let request = Request::builder().method(method).uri(path);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        within("a response", sender.send_request(request.body(Body::from(body.to_owned())).unwrap()))
            .await
            .unwrap()
            .map(Body::new)
    }
}

async fn read(response: axum::response::Response) -> HttpReply {
    let (head, body) = response.into_parts();
    let text = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap()).into();
    HttpReply { status: head.status.as_u16(), headers: head.headers, text }
}

impl EventStream {
    /// The data of the next event of this kind; none once the stream has ended.
    pub async fn next(&mut self, kind: &str) -> Option<Value> {
        within("an event", async {
            loop {
                let Some((event, rest)) = self.unread.split_once("\n\n") else {
                    self.unread += &String::from_utf8_lossy(&self.body.next().await?.ok()?);
                    continue;
                };
                let field = |name| event.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
                let data = (field("event:") == kind).then(|| serde_json::from_str(field("data:")).unwrap());
                self.unread = rest.into();
                if data.is_some() {
                    return data;
                }
            }
        })
        .await
    }
}
