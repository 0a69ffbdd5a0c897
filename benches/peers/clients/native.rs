//! Rollcall's SDK, used as an application would.

use bytes::Bytes;
use rollcall_sdk::{Changes, Client, Config, Registry, ServiceUrl, Subscription};

use super::{SESSION_TIMEOUT, Session};
use crate::provider::{Mark, Provider, Service, View};
use crate::tap::Tap;

impl Session for Registry {
    type Registration = rollcall_sdk::Provider;
    type Feed = (Subscription, Changes<ServiceUrl>);

    async fn open(address: &str) -> Option<Registry> {
        let config = Config::new(address).keep_to_list().session_timeout(SESSION_TIMEOUT);
        Client::connect(config).await.ok().map(Registry::from)
    }

    async fn tap(address: String) -> Tap {
        Tap::udp(address).await
    }

    async fn close(&self) {
        Registry::close(self).await;
    }

    async fn register(&self, provider: &Provider) -> Self::Registration {
        Registry::register(self, provider.url.clone()).await.unwrap()
    }

    async fn unregister(&self, _: &Provider, registration: Self::Registration) {
        registration.unregister().await.unwrap();
    }

    async fn create(&self, path: &str, data: &'static [u8]) {
        self.client().create(path).data(data).await.unwrap();
    }

    async fn create_despite_election(&mut self, path: &str) {
        self.create(path, b"").await;
    }

    async fn sync(&self) {
        self.client().sync().await.unwrap();
    }

    async fn get(&self, path: &str) -> Bytes {
        self.client().get(path).await.unwrap().0
    }

    async fn list(&self, directory: &str) -> usize {
        self.client().children(directory).await.unwrap().0.len()
    }

    async fn subscribe(&self, service: &Service) -> (Self::Feed, View) {
        let subscription = Registry::subscribe(self, &service.name).group("eu").version("1.0.0").await.unwrap();
        let mut changes = subscription.changes();
        let view = changes.next().await.unwrap().added.iter().map(Mark::of_url).collect();
        ((subscription, changes), view)
    }

    async fn update(&self, (_, changes): &mut Self::Feed, view: &mut View) {
        let update = changes.next().await.expect("the subscription ended");
        update.added.iter().for_each(|url| view.add(Mark::of_url(url)));
        update.removed.iter().for_each(|removal| view.remove(Mark::of_url(&removal.item)));
    }
}
