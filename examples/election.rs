//! Stands in an election, and says who leads. Run it in a few terminals, beside `rollcall serve`, and press Ctrl-C in
//! the leader's: `cargo run --example election [NAME [PATH]]`.

use rollcall_sdk::recipes::Election;
use rollcall_sdk::{Client, Config, Result};

#[tokio::main]
async fn main() {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or_else(|| format!("process {}", std::process::id()));
    if let Err(error) = take_part(&name, &arguments.next().unwrap_or("/examples/election".into())).await {
        eprintln!("election: {error}");
        std::process::exit(1);
    }
}

async fn take_part(name: &str, path: &str) -> Result<()> {
    let client = Client::connect(Config::from_env()?).await?;
    let election = Election::new(&client, path);
    let result = tokio::select! {
        _ = tokio::signal::ctrl_c() => Ok(()),
        result = stand(&election, name) => result,
        result = report(&election) => result,
    };
    client.close().await;
    result
}

async fn stand(election: &Election, name: &str) -> Result<()> {
    loop {
        let leadership = election.campaign(name).await?;
        println!("Elected, with token {}", leadership.token().0);
        // A leader's work would race with this, in a `select!`.
        println!("Stepping down: {}", leadership.lost().await);
    }
}

async fn report(election: &Election) -> Result<()> {
    let mut leaders = election.observe();
    loop {
        match leaders.next().await? {
            Some(leader) => println!("The leader is {:?}", leader.id),
            None => println!("Nobody leads"),
        }
    }
}
