//! The state as a snapshot holds it: a header, each session, each node after its parent, and the history, all MessagePack.

use std::io::{self, Read, Write};
use std::sync::Arc;

use imbl::OrdMap;
use rollcall_sdk::model::{Path, SessionId, Zxid};
use rollcall_sdk::wire::{Target, Token, TokenHash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{History, Node, Ordered, Session, State, Tree};

#[derive(Serialize, Deserialize)]
struct Header {
    zxid: Zxid,
    time: i64,
    sessions: usize,
    nodes: usize,
    governed: OrdMap<Target, Ordered>,
    expiry_paused_until: Option<i64>,
    tokens: OrdMap<TokenHash, Token>,
    is_seed: bool,
}

impl State {
    /// Equal states give equal bytes.
    pub fn write_image(&self, output: &mut dyn Write) -> io::Result<()> {
        self.write_image_of(self.tree.len(), self.tree.walk("/"), output)
    }

    pub(super) fn write_image_of<'a>(
        &self,
        nodes: usize,
        mut walk: impl Iterator<Item = (&'a Path, &'a Node)>,
        output: &mut dyn Write,
    ) -> io::Result<()> {
        let mut sessions: Vec<_> = self.sessions().collect();
        sessions.sort_unstable_by_key(|(id, _)| *id);
        let State { zxid, time, governed, expiry_paused_until, tokens, is_seed, .. } = self.clone();
        let header =
            Header { zxid, time, sessions: sessions.len(), nodes, governed, expiry_paused_until, tokens, is_seed };
        write(output, &header)?;
        sessions.iter().try_for_each(|session| write(output, session))?;
        walk.try_for_each(|node| write(output, &node))?;
        write(output, &self.history.parts())
    }

    pub fn read_image(input: &mut dyn Read) -> io::Result<State> {
        let mut input = rmp_serde::Deserializer::new(input);
        let header: Header = read(&mut input)?;
        let Header { zxid, time, governed, expiry_paused_until, tokens, is_seed, .. } = header;
        let mut state = State {
            zxid,
            time,
            tree: Tree::empty(),
            governed,
            expiry_paused_until,
            tokens,
            is_seed,
            ..State::default()
        };
        for _ in 0..header.sessions {
            let (id, mut session): (SessionId, Session) = read(&mut input)?;
            state.kept_outcomes += session.count_outcomes();
            state.sessions.insert(id, Arc::new(session));
        }
        for earlier in 0..header.nodes {
            let (path, node): (Path, Node) = read(&mut input)?;
            if !path.is_valid() {
                return Err(invalid("a node's path is malformed"));
            }
            if let Some(owner) = node.owner() {
                let session = state.sessions.get_mut(&owner).ok_or_else(|| invalid("a node's session is missing"))?;
                Arc::make_mut(session).ephemerals.insert(path.clone());
            }
            let is_root = path.as_str() == "/";
            if state.tree.link(path, node, |_| {}).is_none() && !is_root {
                return Err(invalid("a node's parent is missing"));
            }
            if state.tree.len() == earlier {
                return Err(invalid("a node's path is repeated"));
            }
        }
        Ok(State { history: History::from_parts(read(&mut input)?), ..state })
    }
}

fn write(output: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    rmp_serde::encode::write(output, value).map_err(io::Error::other)
}

fn read<T: DeserializeOwned>(
    input: &mut rmp_serde::Deserializer<rmp_serde::decode::ReadReader<&mut dyn Read>>,
) -> io::Result<T> {
    T::deserialize(input).map_err(invalid)
}

fn invalid(reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
