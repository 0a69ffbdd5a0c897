//! Every later release must open what is in `tests/fixtures`.

use std::fs;
use std::time::Duration;

use rollcall::security::Role;
use rollcall_sdk::{Acl, HistoryQuery, Permissions, Provider, Registry, TokenRole};

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A cluster of one whose clients are operators. Only a secured server has tokens.
fn plan(authority: &Authority) -> Cluster {
    let (mut cluster, ca) = (Cluster::plan(1, &[]), authority.ca.clone());
    let name = format!("port-{}", cluster.nodes[0].port.number);
    secure(&mut cluster.nodes[0], &ca, &authority.issue(Role::Member, &name));
    let operator = authority.issue(Role::Operator, &format!("operator-of-{name}"));
    cluster.configure = Box::new(move |config| holding(config.ca(&ca), &operator));
    cluster
}

async fn connect(cluster: &Cluster) -> Registry {
    Registry::connect(cluster.config().digest("ann", "secret").session_timeout(Duration::from_secs(40))).await.unwrap()
}

/// The persistent nodes, the tokens and then the history, which a server may add to.
async fn contents(registry: &Registry) -> String {
    let tree = tree_of(registry.client()).await.into_values().filter(|(stat, _)| stat.ephemeral_owner.is_none());
    let tokens = registry.tokens().await.unwrap().into_iter().map(|token| format!("{} {}", token.name, token.role));
    let history = registry.history(HistoryQuery::default()).await.unwrap().into_iter().map(|event| {
        serde_json::to_string(&(event.number, event.time, event.happening, event.subject.address, event.by)).unwrap()
    });
    tree.map(|(_, line)| line).chain(tokens).chain(history).map(|line| line + "\n").collect()
}

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for (path, mut bytes) in files_in(from) {
        // A segment needs only some of the zeros at its end.
        bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).unwrap_or_default() + 1024);
        fs::write(to.join(path.file_name().unwrap()), bytes).unwrap();
    }
}

#[tokio::test]
async fn stored_data_of_every_format_still_opens() {
    let sets = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let sets: Vec<_> = sets.collect();
    assert!(sets.contains(&current_set()), "today's format has no fixtures; see tests/fixtures/README.md");
    let authority = Authority::new();
    for set in sets {
        let (reopened, restored) = (plan(&authority), plan(&authority));
        copy_files(&set.join("data"), &reopened.nodes[0].data_dir());
        let facts = json(inspect(&reopened.nodes[0].data_dir())).await;
        let recorded: BTreeMap<String, Value> =
            serde_json::from_slice(&fs::read(set.join("data.json")).unwrap()).unwrap();
        recorded.iter().for_each(|(name, value)| assert_eq!(&facts[name], value, "{name}"));
        seed(&restored, &set.join("backup")).await;

        let expected = fs::read_to_string(set.join("contents.txt")).unwrap();
        for mut cluster in [reopened, restored] {
            cluster.start_all().await;
            let registry = connect(&cluster).await;
            let found = contents(&registry).await;
            assert_eq!(
                found.lines().take(expected.lines().count()).collect::<Vec<_>>(),
                Vec::from_iter(expected.lines())
            );
            for part in ["snapshot", "log"] {
                let next = registry.client().create(format!("/{part}/queue/n")).sequential().await.unwrap();
                assert_eq!(next.path.name(), "n0000000002");
            }
        }
    }
}

fn current_set() -> PathBuf {
    Path::new(FIXTURES).join(format!("format-{}", rollcall::storage::FORMAT_VERSION))
}

/// Stores every kind of node, operation and order.
async fn populate(registry: &Registry, part: &str, number: usize) -> Provider {
    let (client, at) = (registry.client(), |name| format!("/{part}/{name}"));
    client.create(at("data")).data(vec![0, 255, b'\n']).parents().await.unwrap();
    client.set_acl(at("data"), [Acl::creator(Permissions::ALL), Acl::anyone(Permissions::READ)]).await.unwrap();
    client.create(at("库存")).ttl(Duration::from_millis((1 << 40) - 1)).await.unwrap();
    client.create(at("queue")).container().await.unwrap();
    let first = client.create(at("queue/n")).sequential().await.unwrap().path;
    let multi = client.multi().check(at("data"), 0).then(client.create(at("queue/n")).sequential());
    multi.then(client.delete(first)).then(client.set(at("queue"), "set")).await.unwrap();
    client.create(at("ephemeral")).ephemeral().await.unwrap();
    client.add_digest(part, "secret").await.unwrap();

    let (provider, address) = (provide_stock(registry, number).await, stock_url(number).address());
    registry.disable(STOCK, &address).await.unwrap();
    registry.set_weight(STOCK, &address, Some(7)).await.unwrap();
    registry.pause_expiry(Duration::from_secs(60)).await.unwrap();
    registry.pause_expiry(Duration::ZERO).await.unwrap();
    registry.issue_token(part, TokenRole::Operator).await.unwrap();
    registry.issue_token("revoked", TokenRole::Viewer).await.unwrap();
    registry.revoke_token("revoked").await.unwrap();
    provider
}

#[tokio::test]
#[ignore = "it rewrites the fixtures of today's format"]
async fn regenerate() {
    let authority = Authority::new();
    let (mut cluster, set) = (plan(&authority), current_set());
    cluster.nodes[0].arguments.push("--snapshot-after=1KiB".into());
    cluster.start_all().await;
    let (registry, directory) = (connect(&cluster).await, cluster.nodes[0].data_dir());
    let _first = populate(&registry, "snapshot", 1).await;
    compact(registry.client(), "/snapshot", &directory).await;
    cluster.nodes[0].stop().await;
    cluster.nodes[0].arguments.pop();
    cluster.start_all().await;
    let _second = populate(&registry, "log", 2).await;

    drop(fs::remove_dir_all(&set));
    fs::create_dir_all(&set).unwrap();
    download(Backup::take(cluster.config()).await.unwrap(), &set.join("backup")).await;
    fs::write(set.join("contents.txt"), contents(&registry).await).unwrap();
    cluster.nodes[0].stop().await;
    copy_files(&directory, &set.join("data"));
    fs::write(set.join("data.json"), output(inspect(&set.join("data"))).await).unwrap();
}
