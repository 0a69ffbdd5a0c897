//! Follows typed configuration as it changes. Run `cargo run --example configuration` beside `rollcall serve`, and
//! set the node from another terminal, to good and to bad values.

use rollcall_sdk::recipes::Configuration;
use rollcall_sdk::{Client, Config, NodeError, Result};

const PATH: &str = "/examples/configuration";
const FIRST: &str = r#"{"greeting": "Hello", "connections": 10}"#;

#[derive(serde::Deserialize)]
struct Settings {
    greeting: String,
    connections: u32,
}

#[tokio::main]
async fn main() {
    if let Err(error) = follow().await {
        eprintln!("configuration: {error}");
        std::process::exit(1);
    }
}

async fn follow() -> Result<()> {
    let client = Client::connect(Config::from_env()?).await?;
    match client.create(PATH).data(FIRST).parents().await {
        Err(error) if error.node_error() != Some(NodeError::NodeExists) => return Err(error),
        _ => println!("Change it with: rollcall set {PATH} '{}'", FIRST.replace("10", "20")),
    }

    let mut settings = Configuration::<Settings>::json(&client, PATH).await?;
    loop {
        let now = settings.get();
        println!("Greeting with {:?}, on up to {} connections", now.greeting, now.connections);
        match settings.next().await {
            Some(Ok(_)) => {}
            Some(Err(problem)) => println!("Keeping the last good value: {problem}"),
            None => return Ok(()),
        }
    }
}
