//! Who gets into the monitor.

use rollcall::security::Role;
use rollcall_sdk::{Acl, Permissions, Registry, TokenRole};

use crate::cli::{client, output};
use crate::support::*;

const DISABLE: &str = "/api/v1/services/com.acme.Stock/providers/10.0.0.1:20880/disable";

#[tokio::test]
async fn another_web_site_can_neither_read_nor_act_on_loopback() {
    let cluster = Cluster::start_with(1, &["--http-hosts=monitor.example"]).await;
    let _provider = provide_stock(&cluster.registry().await, 1).await;
    let (http, own) = (Http::to(&cluster.nodes[0]), cluster.nodes[0].http_port.address());
    for (name, value) in [
        ("host", "rebound.example:7180"),
        ("host", "127.0.0.1.rebound.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        let foreign = http.with(name, value);
        let replies =
            [foreign.get("/api/v1/services").await, foreign.get("/metrics").await, foreign.post(DISABLE, "").await];
        assert_eq!(replies.map(|reply| reply.status), [403; 3], "{name}: {value}");
        assert_eq!(foreign.get("/healthz").await.status, 200);
    }
    assert_eq!(http.get(DISABLE).await.status, 405);
    assert_eq!(http.api("services").await[0]["disabled"], 0);

    let page = http.with("sec-fetch-site", "cross-site").get("/").await;
    assert!(
        page.status == 200
            && page.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'")
    );
    for host in ["localhost:9", "[::1]:7180", "Monitor.Example"] {
        http.with("host", host).api("status").await;
    }
    assert_eq!(http.with("origin", &format!("http://{own}")).post(DISABLE, "").await.status, 200);
    let refusal = Process::spawn(client(&cluster, "token issue early --role operator")).failure().await;
    assert!(refusal.contains("issues none"), "{refusal}");
}

#[tokio::test]
async fn a_secured_server_asks_for_a_token_over_tls() {
    let authority = Authority::new();
    let mut cluster = authority.cluster(1).await;
    let (registry, files) = (cluster.registry().await, authority.issue(Role::Operator, "ops"));
    let _provider = provide_stock(&registry, 1).await;
    let flags = format!(
        "--tls-ca {} --tls-cert {} --tls-key {}",
        authority.ca.display(),
        files.certificate.display(),
        files.key.display()
    );
    let token = |cluster: &Cluster, words: &str| client(cluster, &format!("token {words} {flags}"));
    let viewer = format!("Bearer {}", output(token(&cluster, "issue bob")).await.trim());
    let operator = format!("Bearer {}", output(token(&cluster, "issue ann --role operator")).await.trim());
    assert!(Process::spawn(token(&cluster, "issue ann")).failure().await.contains("already"));
    assert!(registry.issue_token("mine", TokenRole::Operator).await.is_err() && registry.tokens().await.is_err());
    assert!(registry.revoke_token("ann").await.is_err());
    cluster.nodes[0].stop().await;
    cluster.start_all().await;
    assert_eq!(output(token(&cluster, "list")).await, "NAME  ROLE\nann   operator\nbob   viewer\n");

    let plain = Http::to(&cluster.nodes[0]).with("authorization", &operator);
    let statuses = [plain.get("/readyz").await, plain.get("/").await, plain.get("/api/v1/services").await]
        .map(|reply| reply.status);
    assert_eq!(statuses, [200, 307, 403]);
    let anonymous = Http::to(&cluster.nodes[0]).trusting(&authority.ca);
    let document = anonymous.api("openapi.json").await;
    for (route, methods) in
        document["paths"].as_object().unwrap().iter().chain([(&"/metrics".into(), &serde_json::json!({}))])
    {
        let route = route.replace("{name}", STOCK).replace("{address}", "10.0.0.1:20880");
        for stranger in [anonymous.clone(), anonymous.with("authorization", "Bearer rollcall_0")] {
            let reply =
                if methods["post"].is_object() { stranger.post(&route, "").await } else { stranger.get(&route).await };
            assert_eq!(reply.status, 401, "{route}");
        }
    }

    let (viewer, operator) = (anonymous.with("authorization", &viewer), anonymous.with("authorization", &operator));
    assert_eq!(viewer.api("services").await[0]["providers"], 1);
    assert_eq!([viewer.post(DISABLE, "").await.status, operator.post(DISABLE, "").await.status], [403, 200]);
    assert_eq!(viewer.api("history?limit=1").await[0]["by"], "token ann");
    registry.client().create("/private").acl([Acl::creator(Permissions::ALL)]).await.unwrap();
    assert_eq!(
        [
            viewer.get("/api/v1/tree?path=/private").await.status,
            operator.get("/api/v1/tree?path=/private").await.status
        ],
        [403, 200]
    );

    let mut events = viewer.events().await;
    assert_eq!(events.next("status").await.unwrap()["may_act"], false);
    output(token(&cluster, "revoke bob")).await;
    assert!(events.next("history").await.is_none(), "the stream outlived its token");
    assert_eq!(viewer.get("/api/v1/status").await.status, 401);
    assert!(Process::spawn(token(&cluster, "revoke bob")).failure().await.contains("no token named bob"));
    assert!(registry.history(Default::default()).await.unwrap().iter().all(|event| event.subject.name.is_none()));
    let last = Registry::from(authority.client(&cluster, Role::Operator, "eve").await)
        .history(Default::default())
        .await
        .unwrap()
        .pop()
        .unwrap();
    assert_eq!((last.subject.name.as_deref(), last.happening.to_string().as_str()), (Some("bob"), "token revoked"));
}
