//! Sends the writes of many nodes together.

use bytes::Bytes;
use futures_util::future::join_all;
use rollcall_sdk::model::{Create, Operation, Path};

use crate::migration::absence::Probe;
use crate::migration::node::Side;
use crate::migration::{Result, Sides, zookeeper};

/// Of one write. A larger node goes alone.
const WRITE_BYTES: usize = 256 << 10;

pub async fn mark_absent_data(probe: &mut Probe<'_>, writes: &mut [Vec<Operation>]) -> Result<()> {
    let data_of = |operation| match operation {
        &mut Operation::Create(Create { ref path, ref mut data, .. })
        | &mut Operation::Set { ref path, ref mut data, .. } => Some((path, data)),
        _ => None,
    };
    let all = writes.iter_mut().flatten().filter_map(data_of);
    let (paths, empty): (Vec<&Path>, Vec<&mut Option<Bytes>>) =
        all.filter(|(_, data)| data.as_ref().is_some_and(Bytes::is_empty)).unzip();
    for (data, is_absent) in empty.into_iter().zip(probe.are_absent(&paths).await?) {
        data.take_if(|_| is_absent);
    }
    Ok(())
}

/// Packs the writes into a few large ones, and gives a result for each.
pub async fn write_all(sides: &Sides, writes: &[Vec<Operation>]) -> Result<Vec<Result<()>>> {
    let size = |write: &Vec<Operation>| write.iter().map(zookeeper::size).sum::<usize>();
    let mut bytes = 0;
    let packs = writes.chunk_by(|last, next| {
        bytes += size(last);
        let fits = bytes + size(next) <= WRITE_BYTES;
        bytes *= usize::from(fits);
        fits
    });
    let write = async |operations: Vec<Operation>| match operations.is_empty() {
        true => Ok(()),
        false => sides.write(Side::Rollcall, operations).await.map(drop),
    };
    let send = async |pack: &[Vec<Operation>]| match write(pack.concat()).await {
        Err(error) if error.concerns_one_node() => join_all(pack.iter().cloned().map(&write)).await,
        result => vec![result; pack.len()],
    };
    let results = join_all(packs.collect::<Vec<_>>().into_iter().map(&send)).await.concat();
    let fatal = results.iter().filter_map(|result| result.as_ref().err()).find(|error| !error.concerns_one_node());
    fatal.cloned().map_or(Ok(results), Err)
}
