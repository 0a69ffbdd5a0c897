//! Keeps `docs/guarantees.md` from citing a test that has been renamed or removed.

use std::process::Command;

const CROWDS: [&str; 4] = [
    include_str!("../load/churn.rs"),
    include_str!("../load/greed.rs"),
    include_str!("../load/reconnection.rs"),
    include_str!("../load/restart.rs"),
];

#[test]
fn every_promise_names_tests_that_exist() {
    let listing = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap().stdout;
    let listing = String::from_utf8(listing).unwrap();
    let promises: Vec<_> = include_str!("../../docs/guarantees.md")
        .lines()
        .filter_map(|line| line.strip_suffix("` |")?.rsplit_once("| `"))
        .collect();
    assert!(!promises.is_empty());
    for name in promises.into_iter().flat_map(|(_, tests)| tests.split("`, `")) {
        let is_run_as_root = include_str!("../deploy/faults.sh").lines().any(|line| line == format!("scene {name}"));
        let is_a_crowd = CROWDS.iter().any(|source| source.contains(&format!("async fn {name}()")));
        assert!(
            is_run_as_root || is_a_crowd || listing.contains(&format!("::{name}: test")),
            "there is no test {name}"
        );
    }
}
