//! What of the state goes into a backup, and how a new cluster goes on from it.

use std::io::{self, Write};

use rollcall_sdk::model::{Path, Permissions};

use super::node::Lifetime;
use super::{Caller, Map, Node, State};

impl State {
    fn lasting_nodes(&self) -> impl Iterator<Item = (&Path, &Node)> {
        self.tree.walk("/").filter(|(_, node)| node.owner().is_none())
    }

    /// How many nodes are not ephemeral.
    pub fn lasting_count(&self) -> usize {
        self.tree.len() - self.sessions().map(|(_, session)| session.ephemeral_count()).sum::<usize>()
    }

    /// The first node of which a backup would tell the caller more than reading it does.
    pub fn first_hidden_from(&self, caller: &Caller) -> Option<&Path> {
        let is_hidden = |node: &Node| {
            !caller.may(Permissions::READ, &node.acl)
                || node.acl.to_request().is_some_and(|entries| entries != node.acl.shown_to(caller))
        };
        self.lasting_nodes().find(|(_, node)| is_hidden(node)).map(|(path, _)| path)
    }

    /// An image without sessions, their nodes, or a pause of their expiry.
    pub fn write_lasting_image(&self, output: &mut dyn Write) -> io::Result<()> {
        let sessionless = State { sessions: Map::default(), expiry_paused_until: None, ..self.clone() };
        sessionless.write_image_of(self.lasting_count(), self.lasting_nodes(), output)
    }

    /// The state from which a new cluster starts.
    pub fn into_seed(mut self) -> State {
        // Clients may take long to come back, and Dubbo does not make a directory twice. So an empty container
        // waits for a child, as a new one does.
        let was_emptied = |(_, node): &(&Path, &Node)| matches!(node.lifetime, Lifetime::Container(Some(_)));
        let emptied: Vec<_> = self.tree.walk("/").filter(was_emptied).map(|(path, _)| path.clone()).collect();
        for path in emptied {
            self.tree.update(&path, |node| node.lifetime = Lifetime::Container(None));
        }
        State { is_seed: true, ..self }
    }
}
