//! A state machine to try commands on, and short ways to write operations.

mod access;
mod backdating;
mod backup;
mod limits;
mod multi;
mod mutated;
mod nodes;
mod random;
mod sessions;

use rollcall_sdk::model::{Acl, Create, NodeError, NodeKind, Operation, Outcome, Password, Stat, WriteResult};

use super::*;

pub(crate) const START: i64 = 1_730_000_000_000;

/// A session, and the attachment under which a test writes to it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Held {
    pub session: SessionId,
    pub attachment: Attachment,
}

impl Held {
    pub fn write(self, number: u64, action: Action) -> Command {
        Command::Write { session: self.session, attachment: self.attachment, number, acknowledged: 0, action }
    }

    pub fn expire(self) -> Command {
        Command::Expire { session: self.session, attachment: self.attachment }
    }

    fn resume(self, attachment: Attachment) -> Command {
        Command::Resume { session: self.session, seen: self.attachment, holder: holder(attachment, &[]) }
    }
}

pub(crate) fn caller(identities: &[Identity]) -> Caller {
    Caller::new([10, 0, 0, 7].into(), identities.iter().cloned())
}

fn holder(attachment: Attachment, identities: &[Identity]) -> Holder {
    Holder { attachment, timeout_ms: 6000, caller: caller(identities), max_tree_size: usize::MAX }
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub state: State,
    /// The time with which commands are stamped.
    pub now: i64,
    /// What the last command did.
    pub changes: Vec<Change>,
}

impl Machine {
    /// With one session, which has no identity.
    pub fn new() -> (Machine, Held) {
        let mut machine = Machine { state: State::default(), now: START, changes: Vec::new() };
        let held = machine.open(&[]);
        (machine, held)
    }

    pub fn apply(&mut self, command: Command) -> Option<Effect> {
        self.changes.clear();
        self.state.apply(self.now, command, &mut self.changes)
    }

    pub fn open(&mut self, identities: &[Identity]) -> Held {
        let holder = holder(Attachment(self.state.zxid().0), identities);
        match self.apply(Command::Open { password: Password([7; 16]), holder }) {
            Some(Effect::Attached { session, attachment, fenced: None }) => Held { session, attachment },
            other => panic!("opening a session gave {other:?}"),
        }
    }

    pub fn session(&self, held: Held) -> &Session {
        self.state.session(held.session).unwrap()
    }

    /// Applies the session's next write.
    pub fn act(&mut self, held: Held, action: Action) -> Option<Effect> {
        self.apply(held.write(self.session(held).next_write(), action))
    }

    pub fn multi(&mut self, held: Held, operations: impl Into<Vec<Operation>>) -> WriteResult {
        let number = self.session(held).next_write();
        let effect = self.act(held, Action::Transact(operations.into()));
        assert_eq!(effect, Some(Effect::Wrote { attachment: held.attachment }));
        self.session(held).outcome(number).unwrap().clone()
    }

    pub fn attempt(&mut self, held: Held, operation: Operation) -> Result<Outcome, NodeError> {
        self.multi(held, [operation]).map(|outcomes| outcomes[0]).map_err(|failure| failure.error)
    }

    /// Applies each operation as a write of its own, which must succeed.
    pub fn run(&mut self, held: Held, operations: impl IntoIterator<Item = Operation>) {
        for operation in operations {
            assert_eq!(self.attempt(held, operation.clone()).err(), None, "{operation:?}");
        }
    }

    /// Checks that each operation fails with its error, and changes nothing.
    fn refuses(&mut self, held: Held, cases: impl IntoIterator<Item = (Operation, NodeError)>) {
        let before = self.nodes();
        for (operation, error) in cases {
            assert_eq!(self.attempt(held, operation.clone()), Err(error), "{operation:?}");
            assert_eq!((self.nodes(), self.changed()), (before.clone(), vec![]), "{operation:?}");
        }
    }

    fn stat(&self, path: &str) -> Option<Stat> {
        self.state.tree().get(path).map(Node::stat)
    }

    fn nodes(&self) -> Vec<(Path, Stat)> {
        self.state.tree().walk("/").map(|(path, node)| (path.clone(), node.stat())).collect()
    }

    fn changed(&self) -> Vec<(ChangeKind, &str)> {
        self.changes.iter().map(|change| (change.kind, change.path.as_str())).collect()
    }

    fn ephemerals(&self, held: Held) -> Vec<&str> {
        self.session(held).ephemerals().map(Path::as_str).collect()
    }
}

pub(crate) fn create(path: &str) -> Operation {
    create_with(path, |_| {})
}

pub(crate) fn create_with(path: &str, edit: impl FnOnce(&mut Create)) -> Operation {
    let mut create = Create::new(path);
    edit(&mut create);
    Operation::Create(create)
}

fn create_as(path: &str, kind: NodeKind) -> Operation {
    create_with(path, |create| create.kind = kind)
}

fn ephemeral(path: &str) -> Operation {
    create_as(path, NodeKind::Ephemeral)
}

fn sequential(path: &str) -> Operation {
    create_with(path, |create| create.sequential = true)
}

fn guarded(path: &str, acl: impl Into<Vec<Acl>>) -> Operation {
    create_with(path, |create| create.acl = Some(acl.into()))
}

pub(crate) fn delete(path: &str) -> Operation {
    Operation::Delete { path: path.into(), version: None, owned: false }
}

fn set(path: &str, data: &'static str) -> Operation {
    Operation::Set { path: path.into(), data: Some(data.into()), version: None }
}

pub(crate) fn set_acl(path: &str, acl: impl Into<Vec<Acl>>) -> Operation {
    Operation::SetAcl { path: path.into(), acl: acl.into(), version: None }
}

fn check(path: &str) -> Operation {
    Operation::Check { path: path.into(), version: None }
}

/// Makes an operation depend on a version.
fn at(expected: i32, mut operation: Operation) -> Operation {
    use Operation::*;
    if let Delete { version, .. } | Set { version, .. } | SetAcl { version, .. } | Check { version, .. } =
        &mut operation
    {
        *version = Some(expected);
    }
    operation
}
