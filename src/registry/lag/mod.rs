//! How far behind consumers are.

use std::time::Duration;

use rollcall_sdk::dubbo::Root;
use rollcall_sdk::model::Path;

use super::Registry;
use crate::service::Member;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    Current,
    Behind(Duration),
    Told,
    Disconnected,
    Unknown,
}

impl Registry {
    pub async fn lag(&self, _member: &Member, _root: &Root, _service: Option<&str>) -> Vec<(Path, Lag)> {
        Vec::new()
    }
}
