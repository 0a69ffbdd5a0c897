//! What `tonic-prost-build` would generate from this, cut down so that the example needs no `protoc`:
//!
//! ```proto
//! package demo;
//! service Greeter { rpc greet(google.protobuf.StringValue) returns (google.protobuf.StringValue); }
//! ```
//!
//! To prost, a `String` is a `StringValue`.

use std::convert::Infallible;

use rollcall_sdk::transport::Channel;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

pub const SERVICE: &str = "demo.Greeter";
const GREET: &str = "/demo.Greeter/greet";

pub async fn answer(port: u16, request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
    if request.uri().path() != GREET {
        return Ok(Status::unimplemented("there is no such method").into_http());
    }
    let greet = tower::service_fn(|name: Request<String>| async move {
        Ok(Response::new(format!("{port} greets {}", name.get_ref())))
    });
    Ok(tonic::server::Grpc::new(ProstCodec::default()).unary(greet, request).await)
}

pub async fn greet(channel: Channel, name: &str) -> Result<String, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await?;
    let path = http::uri::PathAndQuery::from_static(GREET);
    Ok(client.unary(Request::new(name.to_owned()), path, ProstCodec::default()).await?.into_inner())
}
