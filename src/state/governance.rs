//! What operators have ordered: drains, rules that will lapse, and pauses of expiry.

use imbl::OrdMap;
use rollcall_sdk::dubbo::{InstanceNode, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::{Happening, Measure, Target};
use serde::{Deserialize, Serialize};

use super::history::{Actor, label};
use super::{Change, State};

/// Which of an operator's rules are in force for an address. Only those lapse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ordered {
    pub is_disabled: bool,
    pub is_weighed: bool,
}

/// A directory and an address: what stays the same when a provider registers again with other parameters.
pub(super) type Post = (String, String);

pub(super) fn post_of(node: &Path) -> Option<Post> {
    Some((node.parent()?.into(), address_of(node)?))
}

/// The address in the name of a provider's or an instance's node.
pub fn address_of(node: &Path) -> Option<String> {
    glance::address(node.name()).or_else(|| Some(InstanceNode::at(node)?.address))
}

impl State {
    /// The addresses for which an operator has written rules that have not lapsed.
    pub fn governed(&self) -> &OrdMap<Target, Ordered> {
        &self.governed
    }

    /// When the pause of expiry is to end, in Unix milliseconds. It lasts until the leader says that it has.
    pub fn expiry_paused_until(&self) -> Option<i64> {
        self.expiry_paused_until
    }

    /// `changes` are those of the measure's own operations.
    pub(super) fn note_measure(&mut self, target: Target, measure: Measure, changes: &[Change], actor: &Actor) {
        if measure == Measure::Drain {
            for change in changes {
                if let Some(owner) = change.owner.and_then(|owner| self.sessions.get_mut(&owner)) {
                    std::sync::Arc::make_mut(owner)
                        .drained
                        .extend(post_of(&change.path).map(|post| (post, target.address.clone())));
                }
            }
            return self.chronicle(changes, actor);
        }
        if let Some((label, rule)) = label::of_target(&target).zip(changes.last()) {
            self.history.add(self.time, &label, Happening::Governed(measure), actor, &self.acl_above(rule));
        }
        let before = self.governed.remove(&target).unwrap_or_default();
        let ordered = match measure {
            Measure::Disable | Measure::Enable => Ordered { is_disabled: measure == Measure::Disable, ..before },
            Measure::Weight(weight) => Ordered { is_weighed: weight.is_some(), ..before },
            _ => Ordered::default(),
        };
        self.governed.extend((ordered != Ordered::default()).then_some((target, ordered)));
    }

    /// Zero ends a pause.
    pub(super) fn pause_expiry(&mut self, millis: u32, actor: Actor) {
        let until = (millis > 0).then(|| self.time.saturating_add(millis.into()));
        if std::mem::replace(&mut self.expiry_paused_until, until).or(until).is_some() {
            let happening = if millis > 0 { Happening::ExpiryPaused(millis) } else { Happening::ExpiryResumed };
            self.history.add(self.time, "", happening, &actor, &Default::default());
        }
    }
}
