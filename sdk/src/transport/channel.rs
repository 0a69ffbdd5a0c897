use std::error::Error;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{Request, Response};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::Endpoint;
use tower::{BoxError, Service};

use super::connections::Connections;
use super::outcome;
use crate::{Call, Pick, ServiceUrl, Subscription};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A channel for tonic's clients that [picks](Subscription::pick_for) a provider for each call, and holds the pick until
/// the response has ended. It never retries. Clones share their connections.
///
/// ```no_run
/// # async fn example(registry: rollcall_sdk::Registry) -> rollcall_sdk::Result<()> {
/// let stock = registry.subscribe("com.acme.Stock").protocol("tri,grpc").await?;
/// let client = tonic::client::Grpc::new(rollcall_sdk::transport::Channel::new(stock));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Channel {
    connections: Arc<Connections>,
    _pruning: Arc<AbortOnDropHandle<()>>,
}

impl Channel {
    /// Connects in plain text, and gives up on connecting after three seconds. It must be called inside a tokio
    /// runtime.
    pub fn new(subscription: Subscription) -> Self {
        Channel::with_endpoint(subscription, |address| {
            Ok(Endpoint::from_shared(format!("http://{address}"))?.connect_timeout(CONNECT_TIMEOUT))
        })
    }

    /// As [`new`](Self::new), with timeouts, TLS and the like from `endpoint`, which is given a `host:port`.
    pub fn with_endpoint(
        subscription: Subscription,
        endpoint: impl Fn(&str) -> Result<Endpoint, tonic::transport::Error> + Send + Sync + 'static,
    ) -> Self {
        let connections = Arc::new(Connections::new(subscription, Box::new(endpoint)));
        let pruned = connections.clone();
        let pruning = tokio::spawn(async move { pruned.prune().await });
        Channel { connections, _pruning: Arc::new(AbortOnDropHandle::new(pruning)) }
    }

    fn pick(&self, request: &Request<Body>) -> Result<Pick, Status> {
        let subscription = &self.connections.subscription;
        subscription.pick_for(&call_of(request)).ok_or_else(|| {
            let doubt = if subscription.is_stale() { ", and the registry is out of reach" } else { "" };
            Status::unavailable(format!("no provider is listed for {}{doubt}", request.uri().path()))
        })
    }

    async fn send(&self, provider: &ServiceUrl, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        // A Triple server may offer several versions and groups of a service on one port.
        for (name, value) in [("tri-service-version", provider.version()), ("tri-service-group", provider.group())] {
            if let Some(value) = value {
                request.headers_mut().insert(name, value.parse()?);
            }
        }
        let mut connection = self.connections.to(provider)?;
        poll_fn(|context| connection.poll_ready(context)).await?;
        Ok(connection.call(request).await?)
    }
}

impl Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    /// Always ready, since a call waits for the connection that it has picked.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let channel = self.clone();
        Box::pin(async move {
            let pick = channel.pick(&request)?;
            match channel.send(&pick, request).await {
                Ok(response) => Ok(outcome::follow(response, pick)),
                Err(error) => {
                    let status = failure(&pick, error);
                    pick.finish(false);
                    Err(status)
                }
            }
        })
    }
}

/// The method is the path's last segment, and a tag is in the metadata, where Triple carries it.
fn call_of(request: &Request<Body>) -> Call {
    let metadata = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let call = Call::default().method(request.uri().path().rsplit('/').next().unwrap_or_default());
    let call = call.tag(metadata("dubbo.tag").unwrap_or_default());
    if metadata("dubbo.force.tag") == Some("true") { call.force_tag() } else { call }
}

/// Names the provider and the first cause. The code is tonic's, or UNAVAILABLE where tonic has none.
fn failure(provider: &ServiceUrl, error: BoxError) -> Status {
    let causes = std::iter::successors(Some(&*error as &dyn Error), |&error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    let original = Status::from_error(error);
    let code = if original.code() == tonic::Code::Unknown { tonic::Code::Unavailable } else { original.code() };
    let mut status = Status::new(code, format!("the call to {} failed: {cause}", provider.address()));
    status.set_source(Arc::new(original));
    status
}

impl std::fmt::Debug for Channel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Channel").field(&self.connections.subscription).finish()
    }
}
