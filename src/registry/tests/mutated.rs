//! Every member derives the registry from whatever names and data clients commit, so none may stop it.

use rollcall_sdk::model::NodeKind;

use crate::mutation::survives;
use crate::registry::Registry;
use crate::service::Observer;
use crate::state::tests::{Machine, create_with, delete};

/// A node on each line: its path, a tab, and its data.
const NODES: &str = "/dubbo/mapping/a.B\tstock,shop
/dubbo/config/dubbo/stock.tag-router\ttags: [{name: blue}]
/dubbo/a.B/routers/route%3A%2F%2F0.0.0.0%2Fa.B%3Frule%3Dx\t
/dubbo/metadata/a.B/1.0/eu/provider/stock\t{\"parameters\":{\"version\":\"1.0\",\"timestamp\":\"9\"}}
/services/stock/h:1\t{\"name\":\"stock\",\"address\":\"h\",\"payload\":{\"metadata\":{\"timestamp\":\"9\",\
\"dubbo.metadata.revision\":\"r\",\"dubbo.endpoints\":\"[{\\\"port\\\":1,\\\"protocol\\\":\\\"tri\\\"}]\"}}}
/dubbo/metadata/stock/r\t{\"services\":{\"k\":{\"name\":\"a.B\",\"port\":2,\"params\":{\"k\":\"v\"}}}}
/dubbo/a.B/providers/tri%3A%2F%2Fu%3Ap%40h%3A1%2Fa.B%3Fapplication%3Dstock%26timestamp%3D9\t";

#[test]
fn nodes_come_and_go_and_leave_no_list_behind() {
    survives(&[NODES], |bytes| {
        let ((mut machine, held), registry) = (Machine::new(), Registry::default());
        let text = String::from_utf8_lossy(bytes);
        let nodes = || text.lines().filter_map(|line| line.split_once('\t'));
        let creates = nodes().map(|(path, data)| {
            create_with(path, |create| {
                (create.data, create.kind, create.parents) = (Some(data.to_owned().into()), NodeKind::Ephemeral, true);
            })
        });
        let mut is_whole = true;
        for operation in creates.chain(nodes().map(|(path, _)| delete(path))) {
            is_whole &= machine.attempt(held, operation).is_ok();
            registry.changed(&machine.state, &machine.changes);
            registry.advanced();
        }
        assert!(machine.state.history().records().all(|record| record.label.place().is_some()));
        let lists = registry.hub.lock().derived.lists().clone();
        // A directory that was made on the way to a node stays, and may have the name of a rule.
        assert!(!lists.paths().any(crate::registry::lists::is_instances));
        is_whole
    });
}
