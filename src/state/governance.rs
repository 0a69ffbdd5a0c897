//! What operators have ordered: drains, rules that will lapse, and pauses of expiry.

use rollcall_sdk::dubbo::{InstanceNode, glance};
use rollcall_sdk::model::Path;
use rollcall_sdk::wire::{Happening, Measure, Target};

use super::history::{Actor, Label};
use super::{Change, State};

/// Whether two nodes register the same provider, which may have changed its parameters in between.
pub(super) fn is_same_provider(one: &Path, other: &Path) -> bool {
    one.parent() == other.parent() && address_of(one).is_some_and(|address| Some(address) == address_of(other))
}

/// The address in the name of a provider's or an instance's node.
pub fn address_of(node: &Path) -> Option<String> {
    glance::address(node.name()).or_else(|| Some(InstanceNode::at(node)?.address))
}

impl State {
    /// The addresses for which an operator has written rules that have not lapsed.
    pub fn governed(&self) -> impl Iterator<Item = &Target> {
        self.governed.iter()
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
                    std::sync::Arc::make_mut(owner).drained.push(change.path.clone());
                }
            }
            return self.chronicle(changes, actor);
        }
        if let Some(label) = Label::of_target(&target).filter(|_| !changes.is_empty()) {
            self.history.add(self.time, label, Happening::Governed(measure), actor.clone());
        }
        match measure {
            Measure::Disable | Measure::Weight(Some(_)) => drop(self.governed.insert(target)),
            Measure::Lapse => drop(self.governed.remove(&target)),
            _ => {}
        }
    }

    /// Zero ends a pause.
    pub(super) fn pause_expiry(&mut self, millis: u32, actor: Actor) {
        let until = (millis > 0).then(|| self.time.saturating_add(millis.into()));
        if std::mem::replace(&mut self.expiry_paused_until, until).or(until).is_some() {
            let happening = if millis > 0 { Happening::ExpiryPaused(millis) } else { Happening::ExpiryResumed };
            self.history.add(self.time, Label::default(), happening, actor);
        }
    }
}
