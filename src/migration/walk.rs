//! Reads the same nodes from both sides, many at a time and in bounded memory.

use futures_util::future::{join, join_all};
use rollcall_sdk::model::{NodeError, Path};

use super::node::{Node, Pair, Side};
use super::{Error, Result, Sides};

pub const BATCH_NODES: usize = 1024;
const BATCH_BYTES: usize = 16 << 20;
/// ZooKeeper drops its connections in every election, and the requests on them.
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Nodes,
    Children,
}

/// Takes a batch off the end of `paths`, and reads it. Adding each pair's children makes a depth-first walk.
pub async fn read_batch(sides: &Sides, paths: &mut Vec<Path>, reach: Reach) -> Result<Vec<Pair>> {
    let mut attempts = 1..ATTEMPTS;
    loop {
        match read_last(sides, paths, reach).await {
            Err(Error::Lost(Side::ZooKeeper, _)) if attempts.next().is_some() => {}
            result => return result.inspect(|pairs| paths.truncate(paths.len() - pairs.len())),
        }
    }
}

async fn read_last(sides: &Sides, paths: &[Path], reach: Reach) -> Result<Vec<Pair>> {
    let batch = || paths.iter().rev().take(BATCH_NODES);
    let heads = batch().map(|path| join(sides.head(Side::ZooKeeper, path), sides.head(Side::Rollcall, path)));
    let mut bytes = 0;
    let affordable = join_all(heads).await.into_iter().take_while(|(theirs, ours)| {
        let has_room = bytes < BATCH_BYTES;
        bytes += theirs.iter().chain(ours).map(|head| head.stat.data_length as usize).sum::<usize>();
        has_room
    });
    let pairs = batch().zip(affordable).map(async |(path, (theirs, ours))| {
        let rest = |side, head| complete(sides, side, path, head, reach);
        let readings: [_; 2] = join(rest(Side::ZooKeeper, theirs), rest(Side::Rollcall, ours)).await.into();
        let mut pair = Pair { path: path.clone(), nodes: [None, None], unreadable: None };
        for (side, reading) in Side::BOTH.into_iter().zip(readings) {
            match reading {
                Ok(node) => pair.nodes[side] = Some(node),
                Err(Error::Refused(_, NodeError::NoNode)) => {}
                Err(error) if error.concerns_one_node() => pair.unreadable = pair.unreadable.or(Some(side)),
                Err(error) => return Err(error),
            }
        }
        Ok(pair)
    });
    join_all(pairs).await.into_iter().collect()
}

async fn complete(sides: &Sides, side: Side, path: &Path, head: Result<Node>, reach: Reach) -> Result<Node> {
    let mut node = head?;
    while node.stat.data_length > 0 {
        let (data, stat) = sides.data(side, path).await?;
        if (stat.czxid, stat.aversion) == (node.stat.czxid, node.stat.aversion) {
            (node.data, node.stat) = (data, stat);
            break;
        }
        // The ACL that was read is not this data's.
        node = sides.head(side, path).await?;
    }
    if reach == Reach::Children && node.stat.num_children > 0 {
        let (children, stat) = sides.children(side, path).await?;
        (node.children, node.stat.cversion, node.stat.num_children) = (children, stat.cversion, stat.num_children);
    }
    Ok(node)
}

/// Calls `visit` for every node at or under `tops`, on either side, but for those that are no user's.
pub async fn visit_all(sides: &Sides, mut tops: Vec<Path>, mut visit: impl FnMut(Pair)) -> Result<()> {
    sides.sync().await?;
    while !tops.is_empty() {
        for pair in read_batch(sides, &mut tops, Reach::Children).await? {
            tops.extend(pair.children().into_iter().rev().filter(|child| !super::role::is_private(child)));
            visit(pair);
        }
    }
    Ok(())
}
