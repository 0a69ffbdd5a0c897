//! The digest identities that every hello of a client carries.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, Result, wire};

/// Each is `user:password`. Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct Credentials(Arc<Mutex<Vec<String>>>);

impl Credentials {
    /// Adds all or none. Returns whether any was new.
    pub fn add(&self, more: &[String]) -> Result<bool> {
        let mut held = self.0.lock();
        let new = more.iter().filter(|one| !held.contains(one));
        let all: Vec<_> = held.iter().chain(new).cloned().collect();
        if !wire::credentials_fit(&all) {
            let (count, bytes) = (wire::MAX_CREDENTIALS, wire::MAX_CREDENTIAL_BYTES);
            return Err(Error::Config(format!("a client has at most {count} digest identities of {bytes} bytes each")));
        }
        Ok(std::mem::replace(&mut *held, all).len() < held.len())
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}
