use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};

use tokio::net::UdpSocket;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

/// Carries UDP between clients and one server, and can silently drop it in either direction.
pub struct Relay {
    pub address: String,
    drops: Arc<Drops>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Drops {
    requests: AtomicBool,
    replies: AtomicBool,
    /// Zero for no limit.
    reply_bytes_per_second: AtomicU32,
    reply_delay_ms: AtomicU32,
    reply_bytes: AtomicU64,
}

impl Relay {
    pub async fn to(server: String) -> Relay {
        let front = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
        let (address, drops) = (front.local_addr().unwrap().to_string(), Arc::<Drops>::default());
        Relay {
            address,
            drops: drops.clone(),
            _task: AbortOnDropHandle::new(tokio::spawn(carry(front, server, drops))),
        }
    }

    pub fn cut(&self) {
        self.drops.requests.store(true, SeqCst);
        self.drop_replies();
    }

    pub fn drop_replies(&self) {
        self.drops.replies.store(true, SeqCst);
    }

    pub fn throttle_replies(&self, bytes_per_second: u32) {
        self.drops.reply_bytes_per_second.store(bytes_per_second, SeqCst);
    }

    pub fn delay_replies(&self, milliseconds: u32) {
        self.drops.reply_delay_ms.store(milliseconds, SeqCst);
    }

    /// What the server has sent so far, dropped or not.
    pub fn reply_bytes(&self) -> u64 {
        self.drops.reply_bytes.load(SeqCst)
    }

    pub fn mend(&self) {
        self.drops.requests.store(false, SeqCst);
        self.drops.replies.store(false, SeqCst);
    }
}

async fn carry(front: Arc<UdpSocket>, server: String, drops: Arc<Drops>) {
    let (mut backs, mut returns, mut packet) = (HashMap::new(), JoinSet::new(), vec![0; 1 << 16]);
    while let Ok((length, client)) = front.recv_from(&mut packet).await {
        let back = backs.entry(client).or_insert_with(|| {
            let back = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
            back.set_nonblocking(true).unwrap();
            let back = Arc::new(UdpSocket::from_std(back).unwrap());
            let (from, front, drops) = (back.clone(), front.clone(), drops.clone());
            returns.spawn(async move {
                let mut packet = vec![0; 1 << 16];
                while let Ok(length) = from.recv(&mut packet).await {
                    drops.reply_bytes.fetch_add(length as u64, SeqCst);
                    if let rate @ 1.. = drops.reply_bytes_per_second.load(SeqCst) {
                        tokio::time::sleep(std::time::Duration::from_secs(length as u64) / rate).await;
                    }
                    if let delay @ 1.. = drops.reply_delay_ms.load(SeqCst) {
                        let (front, packet) = (front.clone(), packet[..length].to_vec());
                        tokio::spawn(async move {
                            tokio::time::sleep(std::time::Duration::from_millis(delay.into())).await;
                            front.send_to(&packet, client).await
                        });
                    } else if !drops.replies.load(SeqCst) {
                        let _ = front.send_to(&packet[..length], client).await;
                    }
                }
            });
            back
        });
        if !drops.requests.load(SeqCst) {
            let _ = back.send_to(&packet[..length], &server).await;
        }
    }
}
