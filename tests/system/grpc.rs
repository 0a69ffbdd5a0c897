//! The tonic channel and tower's discovery, against real tonic servers.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{Stream, StreamExt, stream};
use rollcall_sdk::transport::{Channel, discover};
use rollcall_sdk::{Balance, Provider, Registry, Subscription};
use serde_json::{Value, json};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};
use tonic::codegen::http;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;
use tower::load::{CompleteOnResponse, PendingRequestsDiscover};
use tower::{ServiceExt, service_fn};

use crate::support::*;

const METHOD: http::uri::PathAndQuery = http::uri::PathAndQuery::from_static("/com.acme.Stock/Ask");

/// A tonic server behind a TCP relay, which counts the connections, and cuts them all when this is dropped.
struct Backend {
    port: Port,
    opened: Arc<AtomicUsize>,
    /// Each open connection holds a clone.
    alive: Arc<()>,
    relay: Option<AbortOnDropHandle<()>>,
    _server: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

impl Backend {
    async fn start(name: &'static str) -> Backend {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
        let inner = incoming.local_addr().unwrap();
        let server = Server::builder().serve_with_incoming(service_fn(move |request| answer(name, request)), incoming);
        let (port, opened, alive) = (Port::reserve(), Arc::<AtomicUsize>::default(), Arc::new(()));
        let listener = TcpListener::bind(port.address()).await.unwrap();
        let (counter, marker) = (opened.clone(), Arc::downgrade(&alive));
        let relay = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((mut outside, _)) = listener.accept().await {
                counter.fetch_add(1, Relaxed);
                let (marker, mut inside) = (marker.upgrade(), TcpStream::connect(inner).await.unwrap());
                [&outside, &inside].iter().for_each(|socket| socket.set_nodelay(true).unwrap());
                connections.spawn(async move {
                    let _open = marker;
                    copy_bidirectional(&mut outside, &mut inside).await
                });
            }
        });
        let (relay, _server) = (Some(AbortOnDropHandle::new(relay)), AbortOnDropHandle::new(tokio::spawn(server)));
        Backend { port, opened, alive, relay, _server }
    }

    async fn register(&self, registry: &Registry, params: &str) -> Provider {
        let url = format!("tri://{}/{STOCK}?{params}", self.port.address());
        within("a registration", registry.register(url.parse().unwrap())).await.unwrap()
    }

    fn connections(&self) -> usize {
        Arc::strong_count(&self.alive) - 1
    }

    async fn crash(&mut self) {
        self.relay = None;
        until("the connections to be cut", || self.connections() == 0).await;
    }
}

/// Answers each question with its name and Triple's headers. `NAME fails CODE` ends the stream with that status.
async fn answer(name: &'static str, request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
    let handler = service_fn(move |request: Request<Streaming<String>>| async move {
        let headers = ["tri-service-group", "tri-service-version"].map(|key| request.metadata().get(key));
        let parts: Vec<_> = headers.into_iter().flatten().map(|value| value.to_str().unwrap()).collect();
        let signature = [&[name], &parts[..]].concat().join(" ");
        let judge = move |question: String| match question.strip_prefix(&format!("{name} fails ")) {
            Some(code) => Err(Status::new(Code::from_i32(code.parse().unwrap()), "as asked")),
            None => Ok(signature.clone()),
        };
        let mut questions = request.into_inner();
        // A failure at once goes in the headers, and a later one in the trailers.
        let first = judge(questions.message().await?.unwrap())?;
        Ok(Response::new(stream::iter([Ok(first)]).chain(questions.map(move |question| judge(question?)))))
    });
    Ok(tonic::server::Grpc::new(ProstCodec::default()).streaming(handler, request).await)
}

trait Transport: GrpcService<Body, ResponseBody = Body> {}
impl<T: GrpcService<Body, ResponseBody = Body>> Transport for T {}

async fn converse(
    channel: impl Transport,
    questions: impl Stream<Item = String> + Send + 'static,
) -> Result<Streaming<String>, Status> {
    let mut client = Grpc::new(channel);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok(client.streaming(Request::new(questions), METHOD, ProstCodec::default()).await?.into_inner())
}

/// The last answer of one whole call.
async fn ask(channel: impl Transport, questions: &[&str]) -> Result<String, Status> {
    let questions: Vec<_> = questions.iter().map(ToString::to_string).collect();
    within("a call", async {
        let (mut answers, mut last) = (converse(channel, stream::iter(questions)).await?, None);
        while let Some(answer) = answers.message().await? {
            last = Some(answer);
        }
        Ok(last.unwrap())
    })
    .await
}

/// How often each answer, or each status code, comes in so many calls.
async fn tally(channel: &Channel, calls: usize, questions: &[&str]) -> Value {
    let mut counts = BTreeMap::<String, usize>::new();
    for _ in 0..calls {
        let outcome = ask(channel.clone(), questions).await.unwrap_or_else(|status| format!("{:?}", status.code()));
        *counts.entry(outcome).or_default() += 1;
    }
    json!(counts)
}

async fn in_rotation(registry: &Registry) -> Subscription {
    let consumer = registry.subscribe(STOCK).group("*").version("*").balance(Balance::RoundRobin);
    within("a subscription", consumer).await.unwrap()
}

#[tokio::test]
async fn calls_follow_the_weights_and_name_the_group_and_version_on_one_connection_for_each_address() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let (a, b) = (Backend::start("a").await, Backend::start("b").await);
    let plain = a.register(&registry, "weight=1").await;
    let versioned = a.register(&registry, "weight=2&group=eu&version=2.0").await;
    let _heavy = b.register(&registry, "weight=7").await;
    let subscription = in_rotation(&registry).await;
    let channel = Channel::new(subscription.clone());
    assert_eq!(tally(&channel, 50, &[""]).await, json!({"a": 5, "a eu 2.0": 10, "b": 35}));

    assert_eq!(plain.drain(PATIENCE).await.unwrap().confirmed, 1);
    assert!(tally(&channel, 20, &[""]).await["a eu 2.0"].is_number());
    versioned.unregister().await.unwrap();
    until("the connection to close", || a.connections() == 0).await;
    assert_eq!([a.opened.load(Relaxed), b.opened.load(Relaxed), b.connections()], [1, 1, 1]);

    drop((channel, subscription));
    until("the last connection to close", || b.connections() == 0).await;
}

#[tokio::test]
async fn a_roll_with_drain_fails_no_call_and_waits_for_a_stream() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let mut backend = Backend::start("0").await;
    let mut provider = backend.register(&registry, "").await;
    let subscription = in_rotation(&cluster.registry().await).await;
    let channel = Channel::new(subscription.clone());
    let seen = parking_lot::Mutex::new(BTreeSet::new());
    let callers = join_all((0..4).map(|_| async {
        loop {
            let name = ask(channel.clone(), &["", ""]).await.unwrap();
            seen.lock().insert(name);
        }
    }));

    let roll = async {
        for (old, new) in [("0", "1"), ("1", "2"), ("2", "3")] {
            let (questions, mut queue) = mpsc::unbounded_channel();
            questions.send(String::new()).unwrap();
            let mut answers = converse(channel.clone(), stream::poll_fn(move |cx| queue.poll_recv(cx))).await.unwrap();
            let successor = Backend::start(new).await;
            let registered = successor.register(&registry, "").await;
            let drain = tokio::spawn(provider.drain(PATIENCE));
            until("the list to change", || addresses(&subscription) == [successor.port.address()]).await;
            until("the successor to get calls", || seen.lock().contains(new)).await;
            for _ in 0..50 {
                assert_eq!(answers.message().await.unwrap().unwrap(), old);
                questions.send(String::new()).unwrap();
                registry.client().sync().await.unwrap();
            }
            assert!(!drain.is_finished(), "the drain did not wait for the stream");

            drop(questions);
            while answers.message().await.unwrap().is_some() {}
            let report = drain.await.unwrap().unwrap();
            assert_eq!((report.confirmed, report.stragglers.len()), (1, 0));
            backend.crash().await;
            (backend, provider) = (successor, registered);
        }
    };
    tokio::select! {
        _ = callers => unreachable!(),
        () = within("the roll", roll) => {}
    }
}

#[tokio::test]
async fn a_crashed_provider_is_set_aside_while_it_is_still_listed() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let (mut a, b) = (Backend::start("a").await, Backend::start("b").await);
    let _providers = (a.register(&registry, "").await, b.register(&registry, "").await);
    let channel = Channel::new(in_rotation(&registry).await);
    assert_eq!(tally(&channel, 4, &[""]).await, json!({"a": 2, "b": 2}));

    a.crash().await;
    assert_eq!(tally(&channel, 20, &[""]).await, json!({"Unavailable": 3, "b": 17}));
}

#[tokio::test]
async fn only_unavailable_counts_against_a_provider_in_headers_or_in_trailers() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let (a, b) = (Backend::start("a").await, Backend::start("b").await);
    let _providers = (a.register(&registry, "").await, b.register(&registry, "").await);
    for before in [&[][..], &[""]] {
        let channel = Channel::new(in_rotation(&registry).await);
        let fail = async |question| tally(&channel, 20, &[before, &[question]].concat()).await;
        assert_eq!(fail("a fails 13").await, json!({"Internal": 10, "b": 10}));
        assert_eq!(fail("a fails 14").await, json!({"Unavailable": 3, "b": 17}));
    }
}

#[tokio::test]
async fn a_failure_says_what_is_wrong_and_the_endpoint_is_the_users() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let subscription = in_rotation(&registry).await;
    let channel = Channel::with_endpoint(subscription.clone(), |address| {
        Ok(Endpoint::from_shared(format!("http://{address}"))?.timeout(Duration::from_millis(50)))
    });
    let status = ask(channel.clone(), &[""]).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::Unavailable, "no provider is listed for /com.acme.Stock/Ask"));

    let mut backend = Backend::start("a").await;
    let _provider = backend.register(&registry, "").await;
    until("the provider", || !subscription.providers().is_empty()).await;
    let failed = format!("the call to {} failed: ", backend.port.address());
    let status = within("the timeout", converse(channel, stream::pending())).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::Cancelled, &*format!("{failed}Timeout expired")));

    backend.crash().await;
    let status = ask(Channel::new(subscription), &[""]).await.unwrap_err();
    assert!(status.message().starts_with(&format!("{failed}Connection refused")), "{status}");
}

#[tokio::test]
async fn towers_balancer_follows_arrivals_and_departures() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let (a, b) = (Backend::start("a").await, Backend::start("b").await);
    let first = a.register(&registry, "").await;
    let services = discover(in_rotation(&registry).await, |url| {
        Endpoint::from_shared(format!("http://{}", url.address())).unwrap().connect_lazy()
    });
    let loaded = PendingRequestsDiscover::new(services, CompleteOnResponse::default());
    let mut balancer = tower::balance::p2c::Balance::new(loaded);
    assert_eq!(ask(&mut balancer, &[""]).await.unwrap(), "a");

    let _second = b.register(&registry, "").await;
    eventually("a call to b", async || (ask(&mut balancer, &[""]).await.unwrap() == "b").then_some(())).await;
    assert_eq!(first.drain(PATIENCE).await.unwrap().confirmed, 1);
    eventually("one service", async || (balancer.ready().await.unwrap().len() == 1).then_some(())).await;
    for _ in 0..10 {
        assert_eq!(ask(&mut balancer, &[""]).await.unwrap(), "b");
    }
}
