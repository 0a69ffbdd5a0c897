//! Turns a ZooKeeper request into one for the service layer, and the shape that its reply must have.

use bytes::Bytes;
use rollcall_sdk::model::{Create, NodeKind, Operation, Path, WatchKind, WatchKinds, Zxid};
use rollcall_sdk::wire::{self, Read};

use super::codes::{Code, op};
use super::jute::{Input, Malformed};
use super::reply::{Shape, Step};
use crate::service::{Query, Request};

/// Why a request never reaches the service layer.
#[derive(Debug, PartialEq, Eq)]
pub enum Rejection {
    /// It is answered with this error.
    Refused(Code),
    /// It is answered with this error, and then the connection is closed.
    Fatal(Code),
}

impl From<Malformed> for Rejection {
    fn from(_: Malformed) -> Self {
        Rejection::Fatal(Code::MarshallingError)
    }
}

/// A frame that is whole, but holds a null or a number that means nothing where it stands.
const MEANINGLESS: Rejection = Rejection::Refused(Code::MarshallingError);

/// Every opcode but those that concern the connection itself: ping, auth and whoAmI.
pub fn decode(opcode: i32, input: &mut Input) -> Result<(Request, Shape), Rejection> {
    let read = |read, shape| (Request::Common(wire::Request::Read(read)), shape);
    let query = |query| (Request::Query(query), Shape::Plain);
    Ok(match opcode {
        op::CREATE | op::CREATE2 | op::CREATE_CONTAINER | op::CREATE_TTL | op::DELETE | op::SET_DATA | op::SET_ACL => {
            let (operation, step) = operation(opcode, input, false)?;
            (Request::Common(wire::Request::Write(vec![operation])), Shape::Write(step))
        }
        op::MULTI => {
            let (operations, steps) =
                entries(input, |opcode, input| operation(opcode, input, true))?.into_iter().unzip();
            (Request::Common(wire::Request::Write(operations)), Shape::Multi(steps))
        }
        op::MULTI_READ => query(Query::Several(entries(input, unwatched_read)?)),
        op::EXISTS => match (read_path(input)?, input.bool()?) {
            (path, _) if path.contains('\0') => return Err(Rejection::Refused(Code::BadArguments)),
            (path, watch) => read(Read::Exists { path, watch }, Shape::Plain),
        },
        op::GET_DATA => read(Read::Get { path: read_path(input)?, watch: input.bool()? }, Shape::Plain),
        op::GET_CHILDREN => read(Read::Children { path: read_path(input)?, watch: input.bool()? }, Shape::NamesOnly),
        op::GET_CHILDREN2 => read(Read::Children { path: read_path(input)?, watch: input.bool()? }, Shape::Plain),
        op::GET_ACL => read(Read::Acl { path: read_path(input)? }, Shape::Plain),
        op::GET_ALL_CHILDREN_NUMBER => query(Query::Descendants(read_path(input)?)),
        op::GET_EPHEMERALS => {
            let prefix = input.string()?.unwrap_or_default();
            query(Query::Ephemerals {
                prefix: if matches!(prefix.trim(), "" | "/") { String::new() } else { prefix.into() },
            })
        }
        op::ADD_WATCH => match (path(input)?, input.int()?) {
            (path, mode @ (0 | 1)) => read(Read::AddWatch { path, recursive: mode == 1 }, Shape::Zero),
            _ => return Err(MEANINGLESS),
        },
        op::CHECK_WATCHES | op::REMOVE_WATCHES => query(Query::Watches {
            path: path(input)?,
            kinds: watcher_type(input.int()?)?,
            remove: opcode == op::REMOVE_WATCHES,
        }),
        op::SET_WATCHES | op::SET_WATCHES2 => read(restored_watches(opcode, input)?, Shape::Plain),
        op::SYNC => (Request::Common(wire::Request::Sync), Shape::Echo(path(input)?)),
        op::CLOSE_SESSION => (Request::Common(wire::Request::Close), Shape::Plain),
        op::RECONFIG => return Err(Rejection::Refused(Code::ReconfigDisabled)),
        op::SASL => return Err(Rejection::Fatal(Code::AuthFailed)),
        _ => return Err(Rejection::Fatal(Code::Unimplemented)),
    })
}

fn path(input: &mut Input) -> Result<Path, Rejection> {
    Ok(input.string()?.ok_or(MEANINGLESS)?.as_ref().into())
}

/// To a read, the empty path is the root.
fn read_path(input: &mut Input) -> Result<Path, Rejection> {
    path(input).map(|path| if path.is_empty() { "/".into() } else { path })
}

fn version(input: &mut Input) -> Result<Option<i32>, Malformed> {
    Ok(Some(input.int()?).filter(|version| *version != -1))
}

fn data(input: &mut Input) -> Result<Option<Bytes>, Malformed> {
    Ok(input.buffer()?.map(Bytes::copy_from_slice))
}

fn entries<T>(input: &mut Input, entry: impl Fn(i32, &mut Input) -> Result<T, Rejection>) -> Result<Vec<T>, Rejection> {
    let mut entries = Vec::new();
    while let (opcode, false, _) = (input.int()?, input.bool()?, input.int()?) {
        entries.push(entry(opcode, input)?);
    }
    Ok(entries)
}

fn unwatched_read(opcode: i32, input: &mut Input) -> Result<Read, Rejection> {
    let read = match opcode {
        op::GET_DATA => Read::Get { path: read_path(input)?, watch: false },
        op::GET_CHILDREN => Read::Children { path: read_path(input)?, watch: false },
        _ => return Err(MEANINGLESS),
    };
    input.bool()?;
    Ok(read)
}

fn operation(opcode: i32, input: &mut Input, in_multi: bool) -> Result<(Operation, Step), Rejection> {
    Ok(match opcode {
        op::CREATE | op::CREATE2 | op::CREATE_CONTAINER | op::CREATE_TTL => {
            let create = create(opcode, input, in_multi)?;
            // Inside a multi it is the flags that make a container, and so decide the form of the reply.
            let with_stat = opcode != op::CREATE || create.kind == NodeKind::Container;
            let step = Step::Create { path: create.path.clone(), with_stat };
            (Operation::Create(create), step)
        }
        op::DELETE => (Operation::Delete { path: path(input)?, version: version(input)?, owned: false }, Step::Delete),
        op::SET_DATA => {
            (Operation::Set { path: path(input)?, data: data(input)?, version: version(input)? }, Step::Set)
        }
        op::SET_ACL if !in_multi => {
            (Operation::SetAcl { path: path(input)?, acl: input.acl()?, version: version(input)? }, Step::Set)
        }
        op::CHECK => (Operation::Check { path: path(input)?, version: version(input)? }, Step::Check),
        _ => return Err(MEANINGLESS),
    })
}

fn create(opcode: i32, input: &mut Input, in_multi: bool) -> Result<Create, Rejection> {
    /// The tree refuses this first of all, with the error that ZooKeeper gives for flags that do not fit.
    const MISFIT: NodeKind = NodeKind::Ttl(0);

    let (path, data, acl, flags) = (path(input)?, data(input)?, input.acl()?, input.int()?);
    let kind = match (opcode, flags) {
        (op::CREATE_TTL, _) => match (flags, input.long()?) {
            (5 | 6, ttl) => u64::try_from(ttl).map_or(MISFIT, NodeKind::Ttl),
            _ => MISFIT,
        },
        (_, 5 | 6) => MISFIT,
        (op::CREATE_CONTAINER, 0..=4) if !in_multi => NodeKind::Container,
        (_, 4) if in_multi => NodeKind::Container,
        (_, 0 | 2 | 4) => NodeKind::Persistent,
        (_, 1 | 3) => NodeKind::Ephemeral,
        _ if in_multi => return Err(MEANINGLESS),
        _ => MISFIT,
    };
    // Nearly every node is open to everybody, and leaving that unsaid keeps it out of the log.
    let acl = Some(acl).filter(|acl| !matches!(acl.as_slice(), [only] if only.is_open()));
    Ok(Create { path, data, acl, kind, sequential: matches!(flags, 2 | 3 | 6), parents: false, replace: false })
}

fn watcher_type(number: i32) -> Result<WatchKinds, Rejection> {
    Ok(match number {
        1 => WatchKind::Children.into(),
        2 => WatchKind::Data.into(),
        3 => WatchKinds::ALL,
        4 => WatchKind::Persistent.into(),
        5 => WatchKind::Recursive.into(),
        _ => return Err(MEANINGLESS),
    })
}

fn restored_watches(opcode: i32, input: &mut Input) -> Result<Read, Rejection> {
    use WatchKind::*;
    let since = Zxid(input.long()?.try_into().unwrap_or(0));
    let lists = if opcode == op::SET_WATCHES { 3 } else { 5 };
    let mut watches = Vec::new();
    for kind in [Data, Creation, Children, Persistent, Recursive].into_iter().take(lists) {
        watches.extend(input.vector(path)?.into_iter().map(|path| (path, kind)));
    }
    Ok(Read::RestoreWatches { since, watches })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::jute::Output;
    use super::*;

    fn create_body(output: &mut Output) {
        output.string("/a").buffer(Some(b"data")).int(1).int(31).string("world").string("anyone").int(3);
    }

    #[test]
    fn a_request_cut_short_anywhere_is_fatal() {
        let mut multi = Vec::new();
        let mut output = Output(&mut multi);
        create_body(output.int(op::CREATE2).bool(false).int(-1));
        output.int(op::ERROR).bool(true).int(-1);
        assert!(decode(op::MULTI, &mut Input(&multi)).is_ok());
        for length in 0..multi.len() {
            let rejection = decode(op::MULTI, &mut Input(&multi[..length])).err();
            assert_eq!(rejection, Some(Rejection::Fatal(Code::MarshallingError)), "{length}");
        }
    }

    proptest! {
        /// Small words make lengths and opcodes that get past the first field.
        #[test]
        fn no_request_panics(opcode in -12..110, words in prop::collection::vec(prop_oneof![-2..24, any::<i32>()], 0..40)) {
            let bytes: Vec<u8> = words.into_iter().flat_map(i32::to_be_bytes).collect();
            let mut input = Input(&bytes);
            if decode(opcode, &mut input).is_ok() {
                prop_assert!(bytes.ends_with(input.0));
            }
        }
    }
}
