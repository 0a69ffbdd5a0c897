//! A gRPC server that registers and drains, and a client that finds it. Java's Dubbo can stand in for either.
//!
//! ```sh
//! cargo run --example grpc -- server 127.0.0.1:50051 weight=50
//! cargo run --example grpc -- client
//! ```

mod greeter;

use std::time::Duration;

use rollcall_sdk::Registry;
use rollcall_sdk::transport::Channel;
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tower::BoxError;

const USAGE: &str = "usage: grpc server IP:PORT [KEY=VALUE]... | grpc client [KEY=VALUE]...";

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let params: Vec<_> = arguments.iter().filter_map(|argument| argument.split_once('=')).collect();
    let words: Vec<_> = arguments.iter().map(String::as_str).filter(|argument| !argument.contains('=')).collect();
    match words[..] {
        ["server", address] => serve(address, params).await,
        ["client"] => call(params).await,
        _ => Err(USAGE.into()),
    }
}

async fn serve(address: &str, params: Vec<(&str, &str)>) -> Result<(), BoxError> {
    let stop = stop_signal()?;
    let incoming = TcpIncoming::bind(address.parse()?)?.with_nodelay(Some(true));
    let address = incoming.local_addr()?;
    let registry = Registry::from_env().await?;
    let provider = registry.provider(greeter::SERVICE, address).protocol("tri");
    let provider = params.into_iter().fold(provider, |provider, (key, value)| provider.param(key, value)).await?;
    println!("serving {}", provider.url().masked());

    // The server goes on taking calls until no consumer can send one.
    let drained = async {
        stop.await;
        match provider.drain(Duration::from_secs(30)).await {
            Ok(report) => println!("drained, with {} stragglers", report.stragglers.len()),
            Err(error) => eprintln!("cannot drain: {error}"),
        }
    };
    let service = tower::service_fn(move |request| greeter::answer(address.port(), request));
    Server::builder().serve_with_incoming_shutdown(service, incoming, drained).await?;
    registry.close().await;
    Ok(())
}

async fn call(params: Vec<(&str, &str)>) -> Result<(), BoxError> {
    let stop = stop_signal()?;
    let registry = Registry::from_env().await?;
    let consumer = registry.subscribe(greeter::SERVICE).protocol("tri,grpc");
    let subscription = params.into_iter().fold(consumer, |consumer, (key, value)| consumer.param(key, value)).await?;
    let channel = Channel::new(subscription);
    let calls = async {
        loop {
            match greeter::greet(channel.clone(), "Rust").await {
                Ok(greeting) => println!("{greeting}"),
                Err(status) => println!("call failed: {}", status.message()),
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::select! {
        () = calls => {}
        () = stop => {}
    }
    registry.close().await;
    Ok(())
}

/// Ctrl-C or SIGTERM.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
