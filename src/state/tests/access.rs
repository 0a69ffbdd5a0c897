//! ACLs: their schemes, their permissions, and what is shown of them.

use rollcall_sdk::Permissions;

use super::*;

/// ZooKeeper's well-known digest of `super:test`.
const SUPER_TEST: &str = "super:D/InIHSb7yEEbrWz8b9l71RjZJU=";

fn list(entries: &[Acl], by: &[Identity]) -> AccessList {
    AccessList::resolve(entries, &caller(by)).unwrap()
}

#[test]
fn each_scheme_names_its_own_callers() {
    let (digest, certified) = (Identity::digest, |subject: &str| Identity::X509(subject.into()));
    for (scheme, id, identity, expected) in [
        ("world", "anyone", None, true),
        ("digest", SUPER_TEST, Some(digest("super:test")), true),
        ("digest", SUPER_TEST, Some(digest("super:guess")), false),
        ("digest", SUPER_TEST, Some(certified(SUPER_TEST)), false),
        ("digest", SUPER_TEST, Some(Identity::Operator), true),
        ("x509", "CN=shop", Some(certified("CN=shop")), true),
        ("x509", "CN=shop", Some(certified("CN=shop,O=Other")), false),
        ("ip", "10.0.0.7", None, true),
        ("ip", "10.0.0.70", None, false),
        ("ip", "10.0.0.1/29", None, true),
        ("ip", "10.0.0.1/30", None, false),
        ("ip", "::/0", None, false),
    ] {
        let acl = list(&[Acl::new(Permissions::READ, scheme, id)], &[]);
        assert_eq!(caller(identity.as_slice()).may(Permissions::READ, &acl), expected, "{id} and {identity:?}");
    }
    let through_ipv6_socket = Caller::new("::ffff:10.0.0.7".parse().unwrap(), []);
    assert!(through_ipv6_socket.may(Permissions::READ, &list(&[Acl::new(Permissions::READ, "ip", "10.0.0.7")], &[])));
}

#[test]
fn one_malformed_entry_spoils_a_list() {
    let malformed = [("world", "ann"), ("digest", "ann"), ("digest", "a:b:c"), ("ip", "host"), ("ip", "10.0.0.0/33")];
    for (scheme, id) in malformed.into_iter().chain([("x509", "shop"), ("kerberos", "ann"), ("auth", "")]) {
        let entries = [Acl::anyone(Permissions::READ), Acl::new(Permissions::ALL, scheme, id)];
        let resolved = AccessList::resolve(&entries, &caller(&[Identity::Operator]));
        assert_eq!(resolved, Err(NodeError::InvalidAcl), "{scheme}:{id}");
    }
}

#[test]
fn auth_stands_for_the_callers_identities_and_repeats_are_dropped() {
    let identities = [Identity::digest("super:test"), Identity::X509("CN=shop".into())];
    let (creator, public) = (Acl::creator(Permissions::ALL), Acl::anyone(Permissions::READ));
    let acl = list(&[creator.clone(), public.clone(), creator, public.clone()], &identities);
    let named = |scheme, id| Acl::new(Permissions::ALL, scheme, id);
    assert_eq!(acl.shown_to(&caller(&identities)), [named("digest", SUPER_TEST), named("x509", "CN=shop"), public]);
}

#[test]
fn password_hashes_are_shown_only_to_administrators() {
    let acl = list(&[Acl::new(Permissions::ADMIN, "digest", SUPER_TEST), Acl::anyone(Permissions::READ)], &[]);
    let shown = |identity| acl.shown_to(&caller(&[identity])).swap_remove(0).id;
    assert_eq!(shown(Identity::digest("super:guess")), "super:x");
    assert_eq!([shown(Identity::digest("super:test")), shown(Identity::Operator)], [SUPER_TEST; 2]);
}

#[test]
fn each_operation_needs_its_own_permission_and_no_other() {
    for (needed, operation) in [
        (Permissions::READ, check("/a")),
        (Permissions::WRITE, set("/a", "x")),
        (Permissions::CREATE, create("/a/new")),
        (Permissions::DELETE, delete("/a/child")),
        (Permissions::ADMIN, set_acl("/a", [Acl::anyone(Permissions::ALL)])),
    ] {
        let (mut machine, held) = Machine::new();
        let operator = machine.open(&[Identity::Operator]);
        let all_others = Permissions(Permissions::ALL.0 & !needed.0);
        machine.run(operator, [guarded("/a", [Acl::anyone(all_others)]), create("/a/child")]);
        machine.refuses(held, [(operation.clone(), NodeError::NoAuth)]);
        machine.run(operator, [set_acl("/a", [Acl::anyone(needed)])]);
        machine.run(held, [set("/a/child", "nothing is inherited"), operation]);
    }
}

#[test]
fn identities_belong_to_the_connection_and_not_to_the_session() {
    let (mut machine, held) = Machine::new();
    machine.act(held, Action::Authenticate(vec![Identity::digest("ann:secret")]));
    machine.run(held, [guarded("/a", [Acl::creator(Permissions::ALL)]), set("/a", "x")]);
    let moved = Held { attachment: Attachment(1), ..held };
    machine.apply(held.resume(moved.attachment));
    machine.refuses(moved, [(set("/a", "y"), NodeError::NoAuth)]);
}

#[test]
fn an_acl_is_bounded_after_auth_is_expanded() {
    let resolve = |count, subject_bytes| {
        let entries: Vec<_> = (0..count).map(|bits| Acl::creator(Permissions(bits))).collect();
        AccessList::resolve(&entries, &caller(&[Identity::X509("=".repeat(subject_bytes))])).map(drop)
    };
    assert_eq!(resolve(128, 128), Ok(()));
    assert_eq!([resolve(129, 1), resolve(128, 129)], [Err(NodeError::InvalidAcl); 2]);
}
