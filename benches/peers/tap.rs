//! Counts the bytes that a member sends to one client, above UDP or TCP.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::net::{TcpListener, TcpStream};
use tokio_util::io::InspectReader;

use crate::support::Relay;

pub struct Tap {
    /// Stands for the member's.
    pub address: String,
    pub received: Box<dyn Fn() -> u64>,
}

impl Tap {
    pub async fn udp(member: String) -> Tap {
        let relay = Relay::to(member).await;
        Tap { address: relay.address.clone(), received: Box::new(move || relay.reply_bytes()) }
    }

    /// It carries one connection.
    pub async fn tcp(member: String) -> Tap {
        let (listener, total) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicU64::new(0)));
        let (address, counter) = (listener.local_addr().unwrap().to_string(), total.clone());
        tokio::spawn(async move {
            let ((mut client, _), member) = (listener.accept().await?, TcpStream::connect(member).await?);
            client.set_nodelay(true).and(member.set_nodelay(true))?;
            let (replies, requests) = member.into_split();
            let replies = InspectReader::new(replies, |bytes| _ = counter.fetch_add(bytes.len() as u64, Relaxed));
            tokio::io::copy_bidirectional(&mut client, &mut tokio::io::join(replies, requests)).await
        });
        Tap { address, received: Box::new(move || total.load(Relaxed)) }
    }
}
