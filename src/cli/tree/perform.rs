//! What each verb does.

use std::cell::RefCell;

use rollcall_sdk::model::{Create, NodeKind, Operation, WatchKind};
use rollcall_sdk::tree::ReadBuilder;
use rollcall_sdk::{Client, Error, NodeError, Path, Stat};

use super::error::{Result, TreeError};
use super::reply::{Body, Reply};
use super::verbs::{CreateArgs, RemoveArgs, SetAclArgs, StatFlag, Verb, WatchMode};
use super::watches::Watches;
use super::{data, names, subtree};

pub async fn perform(client: &Client, watches: &mut Watches, verb: &Verb) -> Result<Reply> {
    let mut path = match verb.target() {
        Some(target) => locate(client, &target.path).await?,
        None => "/".into(),
    };
    let tree = Tree { client, watches: RefCell::new(watches), path: path.clone() };
    // To the server a malformed path is often merely absent.
    let is_prefix = matches!(verb, Verb::Create(create) if create.sequential);
    if !(if is_prefix { path.numbered(0).is_valid() } else { path.is_valid() }) {
        return Err(tree.refusal(NodeError::InvalidPath));
    }
    let shown = |flag: &StatFlag, stat| flag.wanted.then_some(stat);
    let (body, stat) = match verb {
        Verb::Ls { read, recursive: false, stat: flag } => {
            let (names, stat) = tree.children(&path, read.watches()).await?;
            (Body::Children(names), shown(flag, stat))
        }
        Verb::Ls { read, recursive: true, stat } => {
            let paths = tree.subtree(read.watches()).await?;
            (Body::Subtree(paths), if stat.wanted { client.exists(&path).await? } else { None })
        }
        Verb::Get { read, stat: flag } => {
            let (data, stat) = tree.read(client.get(&path), &path, read.watches().then_some(WatchKind::Data)).await?;
            (Body::Data(data), shown(flag, stat))
        }
        Verb::Stat(read) => {
            match tree.read(client.exists(&path), &path, read.watches().then_some(WatchKind::Data)).await? {
                Some(stat) => (Body::Nothing, Some(stat)),
                None if read.watches() => (Body::Absent, None),
                None => return Err(tree.refusal(NodeError::NoNode)),
            }
        }
        Verb::Create(arguments) => {
            path = tree.create(arguments).await?;
            (Body::Created, None)
        }
        Verb::Set(set) if set.data.data.is_none() && set.data.file.is_none() => {
            return Err(TreeError::usage("set requires DATA or --file; '' is empty data"));
        }
        Verb::Set(set) => {
            let (data, version) = (Some(data::load(&set.data).await?.into()), set.version.expected());
            (Body::Nothing, shown(&set.stat, tree.write(Operation::Set { path: path.clone(), data, version }).await?))
        }
        Verb::Delete { version, .. } => {
            tree.write(Operation::Delete { path: path.clone(), version: version.expected(), owned: false }).await?;
            (Body::Nothing, None)
        }
        Verb::Deleteall(_) => (Body::Deleted(tree.delete_all().await?), None),
        Verb::GetAcl { stat: flag, .. } => {
            let (acl, stat) = client.acl(&path).await?;
            (Body::Acl(acl), shown(flag, stat))
        }
        Verb::SetAcl(arguments) => (Body::Nothing, shown(&arguments.stat, tree.set_acl(arguments).await?)),
        Verb::AddWatch { mode, .. } => (tree.add_watch(*mode).await?, None),
        Verb::Removewatches(arguments) => (tree.remove_watches(arguments)?, None),
        Verb::Sync(_) => (client.sync().await.map(|()| Body::Synced)?, None),
        Verb::Addauth { words } => {
            let credentials = match words.as_slice() {
                [scheme, credentials] if scheme == "digest" => credentials.split_once(':'),
                _ => None,
            };
            let (user, password) = credentials.ok_or_else(|| TreeError::usage("write addauth digest USER:PASSWORD"))?;
            (client.add_digest(user, password).await.map(|()| Body::Authenticated)?, None)
        }
    };
    Ok(Reply { path, body, stat })
}

/// The node that a typed path means. A decoded URL is looked for among its siblings, because the form that is shown
/// has lost its secrets, and the order of its parameters.
async fn locate(client: &Client, typed: &str) -> Result<Path> {
    let as_url = names::split(typed).and_then(|(parent, text)| Some((parent, text, names::encoded(text)?)));
    let Some((parent, text, encoded)) = as_url else { return Ok(typed.into()) };
    let siblings = match client.children(&parent).await {
        Err(Error::Node { .. }) => Vec::new(),
        listing => listing?.0,
    };
    let alike: Vec<_> = siblings.iter().filter(|name| names::shown(name) == text).collect();
    match alike.as_slice() {
        [] => Ok(parent.join(&encoded)),
        [only] => Ok(parent.join(only)),
        several => Err(TreeError::Ambiguous(several.len())),
    }
}

/// The tree, as one verb uses it.
struct Tree<'a> {
    client: &'a Client,
    watches: RefCell<&'a mut Watches>,
    path: Path,
}

impl Tree<'_> {
    fn refusal(&self, error: NodeError) -> TreeError {
        TreeError::Refused(error, self.path.to_string())
    }

    async fn read<T: Send + 'static>(
        &self,
        read: ReadBuilder<'_, T>,
        path: &Path,
        watch: Option<WatchKind>,
    ) -> rollcall_sdk::Result<T> {
        let Some(kind) = watch else { return read.await };
        let (value, watch) = read.watch().await?;
        self.watches.borrow_mut().add_one_shot(path.clone(), kind, watch);
        Ok(value)
    }

    async fn children(&self, path: &Path, watch: bool) -> rollcall_sdk::Result<(Vec<String>, Stat)> {
        self.read(self.client.children(path), path, watch.then_some(WatchKind::Children)).await
    }

    async fn subtree(&self, watch: bool) -> rollcall_sdk::Result<Vec<Path>> {
        subtree::walk(self.path.clone(), async |path| Ok(self.children(&path, watch).await?.0)).await
    }

    async fn write(&self, operation: Operation) -> Result<Stat> {
        Ok(self.client.multi().then(operation).await?.pop().ok_or(Error::Protocol)?.stat)
    }

    async fn create(&self, arguments: &CreateArgs) -> Result<Path> {
        let kind = match arguments {
            CreateArgs { ephemeral: true, .. } => NodeKind::Ephemeral,
            CreateArgs { container: true, .. } => NodeKind::Container,
            CreateArgs { ttl, .. } => ttl.map_or(NodeKind::Persistent, NodeKind::Ttl),
        };
        let create = Create {
            data: Some(data::load(&arguments.data).await?.into()),
            acl: arguments.acl.as_ref().or(arguments.named_acl.as_ref()).map(|list| list.0.clone()),
            kind,
            sequential: arguments.sequential,
            ..Create::new(&self.path)
        };
        let outcome = self.client.multi().then(Operation::Create(create)).await?.pop().ok_or(Error::Protocol)?;
        Ok(outcome.sequence.map_or_else(|| self.path.clone(), |number| self.path.numbered(number)))
    }

    /// Returns how many nodes there were.
    async fn delete_all(&self) -> Result<usize> {
        // It would otherwise fail only after it had deleted everything else.
        if self.path.as_str() == "/" {
            return Err(self.refusal(NodeError::BuiltIn));
        }
        let paths = self.subtree(false).await?;
        subtree::write_all(self.client, paths.iter().rev().map(|path| self.client.delete(path).into())).await?;
        Ok(paths.len())
    }

    async fn set_acl(&self, SetAclArgs { acl, recursive, version, .. }: &SetAclArgs) -> Result<Stat> {
        // Listed first, since the new ACL may not allow it.
        let paths = if *recursive { self.subtree(false).await? } else { Vec::new() };
        let set = |path: &Path, version| Operation::SetAcl { path: path.clone(), acl: acl.0.clone(), version };
        let stat = self.write(set(&self.path, version.expected())).await?;
        subtree::write_all(self.client, paths.iter().skip(1).map(|path| set(path, None))).await?;
        Ok(stat)
    }

    async fn add_watch(&self, mode: WatchMode) -> Result<Body> {
        let watch = self.client.watch(&self.path);
        let (kind, watch) = match mode {
            WatchMode::Persistent => (WatchKind::Persistent, watch.await?),
            WatchMode::PersistentRecursive => (WatchKind::Recursive, watch.recursive().await?),
        };
        self.watches.borrow_mut().add_persistent(self.path.clone(), kind, watch);
        Ok(Body::Nothing)
    }

    fn remove_watches(&self, arguments: &RemoveArgs) -> Result<Body> {
        let kinds: &[_] = match arguments {
            RemoveArgs { children: true, .. } => &[WatchKind::Children],
            RemoveArgs { data: true, .. } => &[WatchKind::Data],
            _ => &[WatchKind::Children, WatchKind::Data, WatchKind::Persistent, WatchKind::Recursive],
        };
        let removed = self.watches.borrow_mut().remove(&self.path, kinds);
        if removed { Ok(Body::Nothing) } else { Err(self.refusal(NodeError::NoWatcher)) }
    }
}
