//! Reads and changes whole subtrees, with many requests in flight and no recursion.

use std::ops::Range;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesOrdered;
use rollcall_sdk::model::Operation;
use rollcall_sdk::tree::Multi;
use rollcall_sdk::{Client, NodeError, Path, Result, wire};

const READS_IN_FLIGHT: usize = 512;
const OPERATIONS_PER_WRITE: usize = 1000;

/// The paths of a node and its descendants, in zkCli's order: a node's children, and then what is under each.
/// Every node comes after its parent. `list` sends the request for a node's children.
pub async fn walk<F: Future<Output = Result<Vec<String>>>>(top: Path, list: impl Fn(Path) -> F) -> Result<Vec<Path>> {
    let mut paths = vec![top];
    // For each path that has been listed, where its children are in `paths`.
    let mut families: Vec<Range<usize>> = Vec::new();
    let mut listings = FuturesOrdered::new();
    loop {
        let unasked = paths[families.len() + listings.len()..].iter().take(READS_IN_FLIGHT - listings.len());
        listings.extend(unasked.cloned().map(&list));
        let names = match listings.next().await {
            None => break,
            Some(Err(error)) if !families.is_empty() && is_gone(&error) => Vec::new(),
            Some(listing) => listing?,
        };
        let (parent, first) = (paths[families.len()].clone(), paths.len());
        paths.extend(names.iter().map(|name| parent.join(name)));
        families.push(first..paths.len());
    }
    let (mut ordered, mut parents) = (paths[..1].to_vec(), vec![0]);
    while let Some(parent) = parents.pop() {
        ordered.extend_from_slice(&paths[families[parent].clone()]);
        parents.extend(families[parent].clone().rev());
    }
    Ok(ordered)
}

/// Writes in order, many operations at a time, and passes over nodes that have gone meanwhile.
pub async fn write_all(client: &Client, operations: impl Iterator<Item = Operation>) -> Result<()> {
    let mut operations = operations.peekable();
    while let Some(first) = operations.next() {
        let size = |operation: &Operation| wire::to_bytes(operation).len();
        let (mut bytes, mut batch) = (size(&first), vec![first]);
        while batch.len() < OPERATIONS_PER_WRITE
            && let Some(next) = operations.next_if(|next| {
                bytes += size(next);
                bytes < wire::MAX_REQUEST_BYTES / 4
            })
        {
            batch.push(next);
        }
        if let Err(error) = batch.iter().cloned().fold(client.multi(), Multi::then).await {
            if !is_gone(&error) {
                return Err(error);
            }
            let singly: Vec<_> = batch.into_iter().map(|one| client.multi().then(one).into_future()).collect();
            let mut failures = join_all(singly).await.into_iter().filter_map(Result::err);
            failures.find(|error| !is_gone(error)).map_or(Ok(()), Err)?;
        }
    }
    Ok(())
}

fn is_gone(error: &rollcall_sdk::Error) -> bool {
    error.node_error() == Some(NodeError::NoNode)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::Cluster;

    #[tokio::test]
    async fn nodes_that_go_meanwhile_are_passed_over() {
        let cluster = Cluster::start(1).await.unwrap();
        let client = Client::connect(cluster.config()).await.unwrap();
        for path in ["/top/a/x", "/top/b", "/top/c/y"] {
            client.create(path).parents().await.unwrap();
        }
        let list = async |path: Path| {
            if path.as_str() == "/top/b" {
                client.delete(&path).await?;
            }
            Ok(client.children(path).await?.0)
        };
        let paths = walk("/top".into(), list).await.unwrap();
        assert_eq!(paths, ["/top", "/top/a", "/top/b", "/top/c", "/top/a/x", "/top/c/y"].map(Path::from));

        write_all(&client, paths.iter().rev().map(|path| client.delete(path).into())).await.unwrap();
        assert_eq!(client.exists("/top").await.unwrap(), None);
    }
}
