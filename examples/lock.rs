//! Takes a lock and holds it until Enter is pressed. Run it in two terminals, beside `rollcall serve`:
//! `cargo run --example lock [PATH [read|write]]`. With `read` or `write` it is a read-write lock.

use rollcall_sdk::recipes::{Lock, ReadWriteLock};
use rollcall_sdk::{Client, Config};

#[tokio::main]
async fn main() {
    let (path, side) = (std::env::args().nth(1), std::env::args().nth(2));
    if let Err(error) = hold(path.as_deref().unwrap_or("/examples/lock"), side.as_deref()).await {
        eprintln!("lock: {error}");
        std::process::exit(1);
    }
}

async fn hold(path: &str, side: Option<&str>) -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::connect(Config::from_env()?).await?;
    println!("Waiting for {path}");
    let guard = match side {
        None => Lock::new(&client, path).lock().await?,
        Some("read") => ReadWriteLock::new(&client, path).read().await?,
        Some("write") => ReadWriteLock::new(&client, path).write().await?,
        Some(other) => return Err(format!("expected read or write, not {other:?}").into()),
    };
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
