//! ZooKeeper's client, in the SDK's vocabulary.

use std::time::Duration;

use rollcall_sdk::model::{Acl, NodeError, NodeKind, Operation, Permissions, SessionId, Stat, Zxid};
use zookeeper_client as zk;

use super::node::Side;
use super::{Error, Result, Source};

/// ZooKeeper hangs up on a larger request.
const MAX_REQUEST_BYTES: usize = 0xf_ffff;
/// More than an operation takes besides its path and data.
const OVERHEAD_BYTES: usize = 256;
const PERMISSIONS: [(zk::Permission, Permissions); 5] = [
    (zk::Permission::READ, Permissions::READ),
    (zk::Permission::WRITE, Permissions::WRITE),
    (zk::Permission::CREATE, Permissions::CREATE),
    (zk::Permission::DELETE, Permissions::DELETE),
    (zk::Permission::ADMIN, Permissions::ADMIN),
];

pub async fn connect(source: &Source, session_timeout: Duration) -> Result<zk::Client> {
    let mut connector = zk::Client::connector().with_session_timeout(session_timeout);
    if let Some(digest) = &source.digest {
        connector = connector.with_auth("digest", digest.as_bytes());
    }
    let hosts = source.hosts.join(",");
    connector.with_fail_eagerly().connect(&hosts).await.map_err(|reason| match reason {
        zk::Error::NoHosts | zk::Error::Timeout => Error::Lost(Side::ZooKeeper, format!("no session from {hosts}")),
        other => error(other),
    })
}

pub fn error(error: zk::Error) -> Error {
    let refusal = match error {
        zk::Error::NoNode => NodeError::NoNode,
        zk::Error::NoAuth => NodeError::NoAuth,
        zk::Error::NodeExists => NodeError::NodeExists,
        zk::Error::NotEmpty => NodeError::NotEmpty,
        zk::Error::BadVersion => NodeError::BadVersion,
        zk::Error::InvalidAcl => NodeError::InvalidAcl,
        zk::Error::NoChildrenForEphemerals => NodeError::NoChildrenForEphemerals,
        zk::Error::BadArguments(_) | zk::Error::QuotaExceeded => {
            return Error::Unfit(format!("ZooKeeper refused it: {error}"));
        }
        // The client's multi creates with a request that 3.4 does not know.
        zk::Error::MarshallingError => return Error::TooOld,
        _ => return Error::Lost(Side::ZooKeeper, error.to_string()),
    };
    Error::Refused(Side::ZooKeeper, refusal)
}

/// ZooKeeper keeps the marks of container and TTL nodes in the place of an owner, though it shows clients a zero.
pub fn kind(owner: i64) -> NodeKind {
    match owner.cast_unsigned() {
        0 => NodeKind::Persistent,
        0x8000_0000_0000_0000 => NodeKind::Container,
        mark if mark >> 40 == 0xff_0000 => NodeKind::Ttl(mark & ((1 << 40) - 1)),
        _ => NodeKind::Ephemeral,
    }
}

pub fn stat(stat: zk::Stat) -> Stat {
    let zk::Stat { ctime, mtime, version, cversion, aversion, ephemeral_owner: owner, .. } = stat;
    let [czxid, mzxid, pzxid] = [stat.czxid, stat.mzxid, stat.pzxid].map(|zxid| Zxid(zxid.cast_unsigned()));
    let [data_length, num_children] = [stat.data_length, stat.num_children].map(i32::cast_unsigned);
    let ephemeral_owner = (kind(owner) == NodeKind::Ephemeral).then_some(SessionId(owner.cast_unsigned()));
    Stat { czxid, mzxid, ctime, mtime, version, cversion, aversion, ephemeral_owner, data_length, num_children, pzxid }
}

pub fn acl(entry: &zk::Acl) -> Acl {
    let granted = PERMISSIONS.iter().filter(|(theirs, _)| entry.permission().has(*theirs));
    Acl::new(granted.fold(Permissions(0), |all, (_, ours)| all | *ours), entry.scheme(), entry.id())
}

fn their_acl(entry: &Acl) -> zk::Acl {
    let granted = PERMISSIONS.iter().filter(|(_, ours)| entry.permissions.intersects(*ours));
    let permission = granted.fold(zk::Permission::NONE, |all, (theirs, _)| all | *theirs);
    zk::Acl::new(permission, zk::AuthId::new(&entry.scheme, &entry.id))
}

pub fn size(operation: &Operation) -> usize {
    let (data, acl) = match operation {
        Operation::Create(create) => (create.data.as_deref(), create.acl.as_deref()),
        Operation::Set { data, .. } => (data.as_deref(), None),
        Operation::SetAcl { acl, .. } => (None, Some(&acl[..])),
        _ => (None, None),
    };
    let acl_bytes: usize = acl.unwrap_or_default().iter().map(|entry| entry.id.len() + 32).sum();
    operation.path().len() + data.unwrap_or_default().len() + acl_bytes + OVERHEAD_BYTES
}

/// Gives the write's zxid if its last operation sets data.
pub async fn write(client: &zk::Client, operations: &[Operation]) -> Result<Zxid> {
    if operations.iter().map(size).sum::<usize>() > MAX_REQUEST_BYTES {
        return Err(Error::Unfit("it is too large for ZooKeeper".into()));
    }
    let mut multi = client.new_multi_writer();
    for operation in operations {
        match operation {
            Operation::Create(create) => {
                let acl: Vec<_> = create.acl.iter().flatten().map(their_acl).collect();
                let is_ephemeral = create.kind == NodeKind::Ephemeral;
                let mode = if is_ephemeral { zk::CreateMode::Ephemeral } else { zk::CreateMode::Persistent };
                let options = mode.with_acls(zk::Acls::new(&acl));
                multi.add_create(&create.path, create.data.as_deref().unwrap_or_default(), &options)
            }
            Operation::Set { path, data, version } => {
                multi.add_set_data(path, data.as_deref().unwrap_or_default(), *version)
            }
            Operation::Delete { path, version, .. } => multi.add_delete(path, *version),
            _ => Err(zk::Error::Unimplemented),
        }
        .map_err(error)?;
    }
    Ok(match multi.commit().await.map_err(|failure| error(failure.into()))?.pop() {
        Some(zk::MultiWriteResult::SetData { stat: written }) => stat(written).mzxid,
        _ => Zxid::default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_told_from_a_mark() {
        let owners = [0, 1 << 63, 0xff00_0000_0000_03e8, 0x0100_0001_0000_0000, 0xff01_8bcf_e568_0000];
        let kinds = owners.map(|owner: u64| kind(owner.cast_signed()));
        use NodeKind::*;
        assert_eq!(kinds, [Persistent, Container, Ttl(1000), Ephemeral, Ephemeral]);
    }
}
