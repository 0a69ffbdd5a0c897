//! Follows the providers of one service from member to member.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rollcall_sdk::dubbo::{Category, Root};
use rollcall_sdk::model::{ClusterId, Zxid};
use rollcall_sdk::wire::{self, Delta, EntryId, FeedId, FeedMessage, FeedRequest, List, Position, Topic};
use tokio::time::timeout;

use super::Hello;
use crate::clock;
use crate::network::{Host, Port, Socket};
use crate::oracle::{Tally, replicas, require};

pub const PROVIDERS: &str = "/dubbo/stock/providers";
const LIST: List = List::Side(Category::Providers);

#[derive(Default)]
pub struct Consumer {
    position: Option<Position>,
    names: BTreeSet<String>,
    /// As of the position.
    true_names: BTreeSet<String>,
}

impl Consumer {
    pub async fn run(consumer: Arc<Mutex<Consumer>>, host: Host, members: Vec<Host>) {
        let socket = Socket::bind(host, Port::Clients);
        for member in super::tour(&members) {
            drop(
                timeout(Duration::from_millis(rand::random_range(100..3000)), follow(&consumer, &socket, member)).await,
            );
            socket.drop_connections();
            clock::sleep(rand::random_range(5..200)).await;
        }
    }

    fn zxid(&self) -> Zxid {
        self.position.map_or(Zxid(0), |position| position.zxid)
    }

    pub fn is_current(&self) -> bool {
        let mut latest = self.true_names.clone();
        replicas::roll_forward(&mut latest, PROVIDERS, self.zxid(), replicas::latest());
        self.names == latest
    }

    fn update<'a>(&mut self, position: Position, is_renewed: bool, deltas: impl Iterator<Item = Delta<'a>>) {
        let (since, zxid) = (self.zxid(), position.zxid);
        require!(Feeds, zxid >= since, "a feed went back from {since} to {zxid}");
        self.names.retain(|_| !is_renewed);
        for Delta { complete, added, removed, .. } in deltas.filter(|delta| delta.list == LIST) {
            self.names.retain(|name| !complete && removed.iter().all(|(id, _)| *id != EntryId::of(name)));
            self.names.extend(added.into_iter().map(String::from));
        }
        replicas::roll_forward(&mut self.true_names, PROVIDERS, since, zxid);
        require!(Feeds, self.names == self.true_names, "a list is {:?}, not {:?}", self.names, self.true_names);
        self.position = Some(position);
        Tally::FeedUpdate.count();
    }
}

async fn follow(consumer: &Mutex<Consumer>, socket: &Socket, member: Host) -> io::Result<()> {
    let mut stream = socket.open_to(member).await.map_err(io::Error::other)?;
    wire::send(&mut stream.writer, &Hello::Feeds).await?;
    let cluster: ClusterId = stream.reader.next().await?;
    let (topic, since) = (Topic::Providers { service: "stock".into(), application: None }, consumer.lock().position);
    let request = FeedRequest::Subscribe { feed: FeedId(1), root: Root::default(), topic, since, consumer: None };
    wire::send(&mut stream.writer, &request).await?;
    loop {
        let FeedMessage::Update { zxid, renewed, deltas, .. } = stream.reader.next().await? else {
            panic!("a feed was denied or questioned")
        };
        let mut frames = Vec::new();
        for _ in 0..deltas {
            frames.push(wire::unpack(&stream.reader.next_bytes().await?)?.into_owned());
        }
        let deltas = frames.iter().map(|frame| wire::decode(frame).unwrap());
        consumer.lock().update(Position { cluster, zxid }, renewed.covers(LIST), deltas);
    }
}
