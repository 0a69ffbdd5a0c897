use rollcall_sdk::model::Zxid;
use rollcall_sdk::wire::{self, Answer};

use super::codes::op;
use super::jute::{Input, Output};
use super::reply::{Body, write_reply};
use super::request::decode;
use super::session::Handshake;
use crate::mutation::survives;
use crate::service::Request;
use crate::state::tests::Machine;

fn fields(write: impl for<'a, 'b> FnOnce(&'a mut Output<'b>) -> &'a mut Output<'b>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut Output(&mut bytes));
    bytes
}

/// A write is also carried out and answered.
#[test]
fn requests() {
    let node = fields(|out| out.string("/a").buffer(Some(b"x")).int(1).int(31).string("ip").string("10.0.0.0/8"));
    let entry = |opcode| fields(|out| out.int(opcode).bool(opcode == op::ERROR).int(-1));
    let (int, path) = (|value| fields(|out| out.int(value)), || fields(|out| out.string("/a")));
    let samples = [
        vec![int(op::CREATE2), node.clone(), int(3)],
        vec![int(op::CREATE_TTL), node.clone(), int(5), int(0), int(1000)],
        vec![int(op::MULTI), entry(op::CREATE), node, int(0), entry(op::DELETE), path(), int(-1), entry(op::ERROR)],
        vec![int(op::SET_DATA), fields(|out| out.string("/").string("data").int(0))],
        vec![int(op::SET_ACL), fields(|out| out.string("/").int(1).int(1).string("digest").string("u:p").int(-1))],
        vec![int(op::MULTI_READ), entry(op::GET_DATA), path(), vec![0], entry(op::ERROR)],
        vec![int(op::SET_WATCHES), int(0), int(7), int(1), path(), int(-1), int(2), path(), path()],
        vec![int(op::GET_CHILDREN2), path(), vec![1]],
        vec![int(op::REMOVE_WATCHES), path(), int(3)],
        vec![int(op::GET_EPHEMERALS), path()],
    ];
    let (machine, held) = Machine::new();
    survives(&samples.map(|parts| parts.concat()), |bytes| {
        let mut input = Input(bytes);
        let Some((request, shape)) = input.int().ok().and_then(|opcode| decode(opcode, &mut input).ok()) else {
            return false;
        };
        if let Request::Common(wire::Request::Write(operations)) = request {
            let (written, mut frame) = (Answer::Written(machine.clone().multi(held, operations)), Vec::new());
            write_reply(&mut Output(&mut frame), 1, Zxid(1), &shape, &Body::Answer(written));
            assert_eq!(Input(&frame).buffer(), Ok(Some(&frame[4..])));
        }
        true
    });
}

#[test]
fn handshakes() {
    let sample = fields(|out| out.int(0).long(9).int(6000).long(7).buffer(Some(&[1; 16])).bool(false));
    survives(&[sample], |bytes| Handshake::decode(bytes).is_ok());
}

#[test]
fn fields_write_back_as_they_were_read() {
    survives(&[fields(|out| out.long(7).int(2).string("é").buffer(None))], |bytes| {
        let mut input = Input(bytes);
        let (Ok(number), Ok(buffers)) = (input.long(), input.vector(Input::buffer)) else { return false };
        let written = fields(|out| out.long(number).vector(buffers.iter(), |out, buffer| out.buffer(*buffer)));
        // A null vector is read as an empty one.
        assert!(buffers.is_empty() || [&written, input.0].concat() == bytes);
        true
    });
}
