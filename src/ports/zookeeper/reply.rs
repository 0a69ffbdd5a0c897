//! Writes the service layer's answers as ZooKeeper's replies.

use rollcall_sdk::model::{Event, Failure, Outcome, Path, Zxid};
use rollcall_sdk::wire::Answer;

use super::codes::{self, Code, op};
use super::jute::Output;
use crate::ports::rations::{bulk_of, off_thread};
use crate::service::Finding;
use crate::state::Children;

/// A multiRead can name one large node thousands of times.
const MAX_MULTI_READ_BYTES: usize = 16 << 20;

/// What a reply needs that the answer does not tell.
pub enum Shape {
    Plain,
    /// Children without their parent's Stat.
    NamesOnly,
    /// Java's client expects an `int` after addWatch.
    Zero,
    Echo(Path),
    Write(Step),
    Multi(Vec<Step>),
    /// Each a scheme and a user.
    Identities(Vec<(&'static str, String)>),
    Authenticated,
    Error(Code),
}

pub enum Step {
    Create { path: Path, with_stat: bool },
    Delete,
    Set,
    Check,
}

pub enum Body {
    Answer(Answer<Children>),
    Count(usize),
    Paths(Vec<Path>),
    Several(Vec<Answer<Children>>),
    TooLarge,
}

impl Body {
    pub async fn of(finding: Finding) -> std::io::Result<Body> {
        Ok(match finding {
            Finding::Subtree(tree, path) => Body::Count(off_thread(move || tree.walk(&path).skip(1).count()).await?),
            Finding::Ephemerals(session, prefix) => {
                let list = move || {
                    let owned = session.iter().flat_map(|session| session.ephemerals());
                    owned.filter(|path| path.starts_with(&prefix)).cloned().collect()
                };
                Body::Paths(off_thread(list).await?)
            }
            Finding::Several(answers) => {
                tokio::task::yield_now().await;
                if fits(&answers) { Body::Several(answers) } else { Body::TooLarge }
            }
        })
    }

    pub fn bulk(&self) -> usize {
        match self {
            Body::Answer(answer) => bulk_of(answer),
            Body::Paths(paths) => paths.iter().map(|path| 4 + path.len()).sum(),
            Body::Several(answers) => answers.iter().map(|answer| size_of_val(answer) + bulk_of(answer)).sum(),
            Body::Count(_) | Body::TooLarge => 0,
        }
    }
}

fn fits(answers: &[Answer<Children>]) -> bool {
    answers.iter().try_fold(MAX_MULTI_READ_BYTES, |room, answer| room.checked_sub(bulk_of(answer))).is_some()
}

pub fn write_reply(output: &mut Output, xid: i32, zxid: Zxid, shape: &Shape, body: &Body) {
    let zxid = match shape {
        Shape::Authenticated | Shape::Error(Code::AuthFailed) => 0,
        Shape::Error(Code::Unimplemented) => -1,
        _ => zxid.0 as i64,
    };
    output.frame(|output| {
        output.int(xid).long(zxid);
        let error_at = output.0.len();
        if let Err(code) = write_body(output.int(Code::Ok as i32), shape, body) {
            output.0.truncate(error_at);
            output.int(code as i32);
        }
    });
}

pub fn write_pong(output: &mut Output, zxid: Zxid) {
    write_reply(output, codes::PING_XID, zxid, &Shape::Plain, &Body::Answer(Answer::Done));
}

pub fn write_event(output: &mut Output, zxid: Option<Zxid>, event: &Event) {
    output.frame(|output| {
        output.int(codes::EVENT_XID).long(zxid.map_or(-1, |zxid| zxid.0 as i64)).int(Code::Ok as i32);
        output.int(codes::event_type(event.kind)).int(codes::SYNC_CONNECTED).string(&event.path);
    });
}

fn write_body(output: &mut Output, shape: &Shape, body: &Body) -> Result<(), Code> {
    match body {
        Body::Answer(answer) => return write_answer(output, shape, answer),
        Body::TooLarge => return Err(Code::MarshallingError),
        Body::Count(count) => output.int(*count as i32),
        Body::Paths(paths) => output.vector(paths.iter(), |output, path| output.string(path)),
        Body::Several(answers) => {
            for answer in answers {
                match answer {
                    Answer::Failed(error) => write_failed_entry(output, (*error).into()),
                    Answer::Children(..) => write_answer(entry(output, op::GET_CHILDREN), &Shape::NamesOnly, answer)?,
                    _ => write_answer(entry(output, op::GET_DATA), &Shape::Plain, answer)?,
                }
            }
            end_entries(output)
        }
    };
    Ok(())
}

fn write_answer(output: &mut Output, shape: &Shape, answer: &Answer<Children>) -> Result<(), Code> {
    match (shape, answer) {
        (Shape::Error(code), _) => return Err(*code),
        (_, Answer::Failed(error)) => return Err((*error).into()),
        (_, Answer::Stat(stat)) => output.stat(stat.as_ref().ok_or(Code::NoNode)?),
        (_, Answer::Data(data, stat)) => output.buffer(data.as_deref()).stat(stat),
        (Shape::NamesOnly, Answer::Children(children, _)) => output.vector(children.names(), Output::string),
        (_, Answer::Children(children, stat)) => output.vector(children.names(), Output::string).stat(stat),
        (_, Answer::Acl(acl, stat)) => {
            output.vector(acl.iter(), |output, entry| {
                output.int(entry.permissions.0).string(&entry.scheme).string(&entry.id)
            });
            output.stat(stat)
        }
        (Shape::Multi(steps), Answer::Written(Ok(outcomes))) => {
            for (step, outcome) in steps.iter().zip(outcomes) {
                step.write(entry(output, step.opcode()), outcome);
            }
            end_entries(output)
        }
        (Shape::Multi(steps), Answer::Written(Err(Failure { step: failed, error }))) => {
            let codes = std::iter::repeat_n(Code::Ok, *failed)
                .chain([(*error).into()])
                .chain(std::iter::repeat(Code::RuntimeInconsistency));
            codes.take(steps.len()).for_each(|code| write_failed_entry(output, code));
            end_entries(output)
        }
        (_, Answer::Written(Err(failure))) => return Err(failure.error.into()),
        (Shape::Write(step), Answer::Written(Ok(outcomes))) => {
            outcomes.iter().fold(output, |output, outcome| step.write(output, outcome))
        }
        (Shape::Zero, _) => output.int(0),
        (Shape::Echo(path), _) => output.string(path),
        (Shape::Identities(users), _) => {
            output.vector(users.iter(), |output, (scheme, user)| output.string(scheme).string(user))
        }
        (_, Answer::Done | Answer::Written(Ok(_))) => output,
    };
    Ok(())
}

impl Step {
    fn opcode(&self) -> i32 {
        match self {
            Step::Create { with_stat: false, .. } => op::CREATE,
            Step::Create { with_stat: true, .. } => op::CREATE2,
            Step::Delete => op::DELETE,
            Step::Set => op::SET_DATA,
            Step::Check => op::CHECK,
        }
    }

    fn write<'a, 'b>(&self, output: &'a mut Output<'b>, outcome: &Outcome) -> &'a mut Output<'b> {
        if let Step::Create { path, .. } = self {
            output.string(outcome.sequence.map(|number| path.numbered(number)).as_ref().unwrap_or(path));
        }
        if matches!(self, Step::Create { with_stat: true, .. } | Step::Set) {
            output.stat(&outcome.stat)
        } else {
            output
        }
    }
}

fn entry<'a, 'b>(output: &'a mut Output<'b>, opcode: i32) -> &'a mut Output<'b> {
    output.int(opcode).bool(false).int(Code::Ok as i32)
}

fn write_failed_entry(output: &mut Output, code: Code) {
    output.int(op::ERROR).bool(false).int(code as i32).int(code as i32);
}

fn end_entries<'a, 'b>(output: &'a mut Output<'b>) -> &'a mut Output<'b> {
    output.int(op::ERROR).bool(true).int(-1)
}
