//! Which applications offer which services, as Dubbo's mapping nodes say.

use std::collections::BTreeSet;

use ahash::AHashMap;
use rollcall_sdk::dubbo::{self, Root};
use rollcall_sdk::model::Path;

use crate::seldom::seldom;
use crate::state::Tree;

/// Of one service.
pub(super) const MAX_APPLICATIONS: usize = 4096;
/// However full the index is, so that junk in some nodes cannot hide the instances of ordinary services.
const ASSURED_APPLICATIONS: usize = 4;
/// A name of one byte in a node takes hundreds here, so the tree's size is no bound.
const MAX_BYTES: usize = 256 << 20;
/// About the memory that a service and one of its applications take beyond their names.
const PAIR_OVERHEAD: usize = 256;

pub(super) type Application = (Root, String);

#[derive(Default)]
pub(super) struct Mappings {
    /// By mapping node.
    applications: AHashMap<Path, BTreeSet<String>>,
    services: AHashMap<Application, BTreeSet<String>>,
    bytes: usize,
}

impl Mappings {
    pub fn applications(&self, node: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.applications.get(node).into_iter().flatten()
    }

    pub fn services(&self, application: &Application) -> impl Iterator<Item = &String> + use<'_> {
        self.services.get(application).into_iter().flatten()
    }

    /// Reads a mapping node again, and returns the applications that have come or gone.
    pub fn renew(&mut self, tree: &Tree, root: &Root, path: &Path, service: &str) -> Vec<String> {
        let bytes_of = |name: &str| PAIR_OVERHEAD + path.len() + 2 * name.len();
        let before = self.applications.remove(path).unwrap_or_default();
        self.bytes -= before.iter().map(|name| bytes_of(name)).sum::<usize>();
        let data = tree.get(path).and_then(|node| node.data()).filter(|_| dubbo::check_service(service).is_ok());
        let mut now = BTreeSet::new();
        // Writers append, so those that are left out are the newest.
        for name in data.into_iter().flat_map(|data| dubbo::mapped_applications(data)) {
            let is_full = now.len() >= ASSURED_APPLICATIONS && self.bytes + bytes_of(name) > MAX_BYTES;
            if now.len() == MAX_APPLICATIONS || is_full {
                seldom!(warn, service, "too many applications are mapped; the instances of some are not listed");
                break;
            }
            self.bytes += if now.insert(name.to_owned()) { bytes_of(name) } else { 0 };
        }
        let changed: Vec<_> = now.symmetric_difference(&before).cloned().collect();
        for name in &changed {
            let application = (root.clone(), name.clone());
            let services = self.services.entry(application.clone()).or_default();
            if now.contains(name) {
                services.insert(service.into());
            } else if services.remove(service) && services.is_empty() {
                self.services.remove(&application);
            }
        }
        self.applications.extend((!now.is_empty()).then(|| (path.clone(), now)));
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::tests::{Machine, create_with, delete};

    #[test]
    fn long_names_fill_the_index_only_so_far_and_give_their_room_back() {
        let ((mut machine, held), mut mappings, root) = (Machine::new(), Mappings::default(), Root::default());
        let names = (0..MAX_APPLICATIONS).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
        let services: Vec<_> = (0..55).map(|number| format!("{number:01000}")).collect();
        let mut renew = |machine: &Machine, service: &String| {
            mappings.renew(machine.state.tree(), &root, &root.mapping(service).into(), service).len()
        };
        for service in &services {
            let fill = |create: &mut rollcall_sdk::model::Create| {
                (create.data, create.parents) = (Some(names.clone().into()), true);
            };
            machine.run(held, [create_with(&root.mapping(service), fill)]);
        }
        let indexed: Vec<_> = services.iter().map(|service| renew(&machine, service)).collect();
        assert_eq!((indexed[0], indexed[54]), (MAX_APPLICATIONS, ASSURED_APPLICATIONS));
        machine.run(held, [0, 1].map(|index| delete(&root.mapping(&services[index]))));
        let changed = [0, 1, 54].map(|index| renew(&machine, &services[index]));
        assert_eq!(changed, [MAX_APPLICATIONS, MAX_APPLICATIONS, MAX_APPLICATIONS - ASSURED_APPLICATIONS]);
    }
}
