//! A counter is the sum of two nodes: the version of one, which any write raises without a conflict, and the data of
//! the other, which changes by compare-and-set.

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::backoff::Backoff;
use super::place::{Place, if_present, unless};
use crate::model::Operation;
use crate::{Client, Error, NodeError, Path, Result, Stat};

const INCREMENTS: &str = "increments";
const BASE: &str = "base";

/// A 64-bit counter that starts at 0, and wraps as an `AtomicI64` does.
///
/// A change that returns `Ok` has counted exactly once. One that is cancelled, or fails with
/// [`SessionExpired`](Error::SessionExpired), has counted once or not at all.
#[derive(Clone, Debug)]
pub struct Counter(Place);

/// The counter had `value` when the increments' node had `version`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Base {
    value: i64,
    version: i32,
}

impl Base {
    fn increments_until(self, version: i32) -> i64 {
        version.wrapping_sub(self.version).cast_unsigned().into()
    }

    fn value_at(self, version: i32) -> i64 {
        self.value.wrapping_add(self.increments_until(version))
    }

    /// A version has 32 bits, so the base must catch up long before it comes round again.
    fn is_old_at(self, version: i32) -> bool {
        self.increments_until(version) >= 1 << 30
    }

    fn moved_to(self, version: i32, amount: i64) -> Base {
        Base { value: self.value_at(version).wrapping_add(amount), version }
    }
}

/// Both nodes at one moment.
struct Reading {
    base: Base,
    base_version: i32,
    increments: i32,
}

impl Counter {
    /// The counter that is kept under `path`.
    pub fn new(client: &Client, path: impl Into<Path>) -> Self {
        Counter(Place::new(client, path))
    }

    /// The value, with every change that anybody has been told of.
    pub async fn get(&self) -> Result<i64> {
        self.0.client.sync().await?;
        Ok(self.read().await?.map_or(0, |now| now.base.value_at(now.increments)))
    }

    /// Adds 1 and returns the new value. Increments never conflict with each other, so each is one write.
    pub async fn increment(&self) -> Result<i64> {
        self.add(1).await
    }

    /// Adds any amount and returns the new value. An amount other than 1 is a compare-and-set, which makes the
    /// changes that race with it back off and try again.
    pub async fn add(&self, amount: i64) -> Result<i64> {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let Some(reading) = self.read().await? else {
                self.0.furnish(&[(INCREMENTS, ""), (BASE, "{}")]).await?;
                continue;
            };
            if let Some(value) = unless(NodeError::BadVersion, self.write(reading, amount).await)? {
                return Ok(value);
            }
            backoff = backoff.widened(began.elapsed());
            backoff.pause().await;
        }
    }

    async fn write(&self, Reading { base, base_version, increments }: Reading, amount: i64) -> Result<i64> {
        let (client, base_path, path) = (&self.0.client, self.0.child(BASE), self.0.child(INCREMENTS));
        let (base, write) = if amount == 1 && !base.is_old_at(increments) {
            (base, client.multi().check(base_path, base_version).then(client.set(path, "")))
        } else {
            let base = base.moved_to(increments, amount);
            let data = serde_json::to_vec(&base).map_err(|error| self.malformed(error))?;
            let set = client.set(base_path, data).version(base_version);
            (base, client.multi().then(set).then(Operation::Check { path, version: None }))
        };
        Ok(base.value_at(write.await?.pop().ok_or(Error::Protocol)?.stat.version))
    }

    /// None if the counter has never been changed.
    async fn read(&self) -> Result<Option<Reading>> {
        self.0.check()?;
        let (client, base_path) = (&self.0.client, self.0.child(BASE));
        loop {
            let (base, increments, again) = tokio::join!(
                biased;
                client.get(&base_path),
                client.exists(self.0.child(INCREMENTS)),
                client.exists(&base_path)
            );
            let (Some((data, stat)), Some(Stat { version: increments, .. })) = (if_present(base)?, increments?) else {
                return Ok(None);
            };
            if again?.is_some_and(|again| again.mzxid == stat.mzxid) {
                let base = serde_json::from_slice(&data).map_err(|error| self.malformed(error))?;
                return Ok(Some(Reading { base, base_version: stat.version, increments }));
            }
        }
    }

    fn malformed(&self, error: serde_json::Error) -> Error {
        Error::Data { path: self.0.child(BASE), reason: format!("this is not a counter ({error})") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_outgrows_the_32_bits_of_a_version() {
        let (mut base, mut version) = (Base::default(), 0i32);
        for step in 1..=40 {
            version = version.wrapping_add(1 << 29);
            assert_eq!(base.value_at(version), step << 29);
            if base.is_old_at(version) {
                base = base.moved_to(version, 0);
            }
        }
    }
}
