//! The providers that every contender registers, and a cheap way to tell whether a consumer has the right ones.

use rollcall_sdk::ServiceUrl;

use crate::support::dubbo_url;

pub struct Service {
    pub name: String,
    /// The parent of its providers.
    pub directory: String,
}

impl Service {
    pub fn provider(&self, number: usize) -> Provider {
        let url = dubbo_url(&self.name, number);
        Provider { path: format!("{}/{}", self.directory, url.node_name()), url }
    }
}

pub struct Provider {
    pub url: ServiceUrl,
    /// Its node or key.
    pub path: String,
}

/// Tells a provider from the others of its service: the last eight digits of its timestamp.
#[derive(Clone, Copy)]
pub struct Mark([u8; 8]);

impl Mark {
    pub fn of_url(url: &ServiceUrl) -> Mark {
        Mark::ending(url.param("timestamp").unwrap().as_bytes())
    }

    /// From a name or a path, without reading all of it.
    pub fn of_node(name: &[u8]) -> Mark {
        Mark::ending(&name[..name.len() - "%26version%3D1.0.0%26weight%3D100".len()])
    }

    fn ending(text: &[u8]) -> Mark {
        Mark(*text.last_chunk().unwrap())
    }

    fn hash(self) -> u64 {
        ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(u64::from_le_bytes(self.0))
    }
}

/// A set of providers, as a sum of their hashes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View(u64);

impl View {
    pub fn add(&mut self, mark: Mark) {
        self.0 = self.0.wrapping_add(mark.hash());
    }

    pub fn remove(&mut self, mark: Mark) {
        self.0 = self.0.wrapping_sub(mark.hash());
    }
}

impl FromIterator<Mark> for View {
    fn from_iter<T: IntoIterator<Item = Mark>>(marks: T) -> View {
        let mut view = View::default();
        marks.into_iter().for_each(|mark| view.add(mark));
        view
    }
}
