use std::time::Duration;

use rollcall_sdk::{Client, Config};

use super::{Cluster, PATIENCE, Relay};

/// A short session timeout, for tests that wait for an expiry. [`Cluster::start_brief`] grants it.
pub const BRIEF: Duration = Duration::from_secs(2);

impl Cluster {
    pub async fn start_brief(size: usize) -> Cluster {
        Cluster::start_with(size, &[&format!("--min-session-timeout={}ms", BRIEF.as_millis())]).await
    }
}

/// A relay to each member, with which a test decides where its client can go.
pub struct Routes(pub Vec<Relay>);

impl Routes {
    /// At first only the first member can be reached.
    pub async fn to(cluster: &Cluster) -> Routes {
        let relays = cluster.nodes.iter().map(|node| Relay::to(node.port.address()));
        let routes = Routes(futures_util::future::join_all(relays).await);
        routes.only(0);
        routes
    }

    pub fn config(&self) -> Config {
        let addresses: Vec<_> = self.0.iter().map(|relay| relay.address.as_str()).collect();
        Config::new(addresses.join(",")).keep_to_list().connect_timeout(PATIENCE)
    }

    pub async fn client(&self) -> Client {
        Client::connect(self.config()).await.unwrap()
    }

    /// A client whose session expires soon after a cut.
    pub async fn brief_client(&self) -> Client {
        Client::connect(self.config().session_timeout(BRIEF)).await.unwrap()
    }

    pub fn cut(&self) {
        self.0.iter().for_each(Relay::cut);
    }

    pub fn only(&self, member: usize) {
        self.cut();
        self.0[member].mend();
    }
}
