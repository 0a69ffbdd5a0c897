//! Takes a lock and holds it until Enter is pressed. Run it in two terminals, beside `rollcall serve`:
//! `cargo run --example lock [PATH]`.

use rollcall_sdk::recipes::Lock;
use rollcall_sdk::{Client, Config};

#[tokio::main]
async fn main() {
    if let Err(error) = hold(&std::env::args().nth(1).unwrap_or("/examples/lock".into())).await {
        eprintln!("lock: {error}");
        std::process::exit(1);
    }
}

async fn hold(path: &str) -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::connect(Config::from_env()?).await?;
    println!("Waiting for {path}");
    let guard = Lock::new(&client, path).lock().await?;
    println!("Holding it with token {}. Press Enter to release it.", guard.token().0);

    let work = tokio::task::spawn_blocking(|| std::io::stdin().lines().next());
    tokio::select! {
        biased;
        loss = guard.lost() => return Err(loss.into()),
        _ = work => {}
    }
    guard.release().await?;
    println!("Released");
    client.close().await;
    Ok(())
}
