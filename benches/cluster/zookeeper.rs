//! The same load, in ZooKeeper's protocol, on Rollcall and on ZooKeeper in turn.

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tempfile::TempDir;
use tokio::io::{AsyncWriteExt, BufStream};
use tokio::net::TcpStream;

use crate::percentile;
use crate::support::*;

/// Written by `tests/interop/run lint`.
const CLASSPATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/interop/zookeeper.classpath");
const WARM_UP: Duration = Duration::from_secs(30);
const ROUND: Duration = Duration::from_secs(2);
const ROUNDS: usize = 3;
const EPHEMERAL: i32 = 1;

pub async fn on_rollcall() {
    let cluster = Cluster::start(3).await;
    measure(&cluster.nodes.iter().map(|node| node.zk_port.address()).collect::<Vec<_>>(), ROUND).await;
}

pub async fn on_zookeeper() {
    with_zookeeper(async |servers| measure(servers, WARM_UP).await).await;
}

/// Starts three ZooKeeper servers, and gives `work` their addresses.
pub async fn with_zookeeper(work: impl AsyncFnOnce(&[String])) {
    let Ok(classpath) = std::fs::read_to_string(CLASSPATH) else {
        return println!("  not run: `tests/interop/run lint` fetches ZooKeeper");
    };
    let (home, ports) = (TempDir::new().unwrap(), [(); 3].map(|()| [(); 3].map(|()| Port::reserve())));
    let line = |([_, quorum, election], id): (&[Port; 3], _)| {
        format!("server.{id}={}:{}\n", quorum.address(), election.number)
    };
    let members: String = ports.iter().zip(1..).map(line).collect();
    let start = |([clients, ..], id): (&[Port; 3], usize)| {
        let data = home.path().join(id.to_string());
        std::fs::create_dir(&data).unwrap();
        std::fs::write(data.join("myid"), id.to_string()).unwrap();
        let settings = format!(
            "tickTime=2000\ninitLimit=10\nsyncLimit=5\nmaxClientCnxns=0\nadmin.enableServer=false\n\
             clientPortAddress=127.0.0.1\nclientPort={}\ndataDir={}\n{members}",
            clients.number,
            data.display()
        );
        std::fs::write(data.join("zoo.cfg"), settings).unwrap();
        let mut java = Command::new("java");
        java.args(["-Xmx1g", "-cp", classpath.trim(), "org.apache.zookeeper.server.quorum.QuorumPeerMain"]);
        java.arg(data.join("zoo.cfg"));
        Process::spawn(java)
    };
    let _processes: Vec<_> = ports.iter().zip(1..).map(start).collect();
    work(&ports.each_ref().map(|[clients, ..]| clients.address())).await;
}

pub async fn connect(servers: &[String], count: usize) -> Vec<ZkClient> {
    let mut clients = Vec::new();
    for server in servers.iter().cycle().take(count) {
        let attempt = async || {
            let socket = TcpStream::connect(server).await.ok()?;
            socket.set_nodelay(true).unwrap();
            ZkClient::having_seen(0, BufStream::new(socket), 0, &[0; 16]).await
        };
        clients.push(eventually("a session", attempt).await);
    }
    clients
}

fn directory(service: usize) -> String {
    format!("/dubbo/com.acme.Service{service}/providers")
}

fn provider(service: usize, number: usize) -> String {
    format!("{}/{}", directory(service), dubbo_url(&format!("com.acme.Service{service}"), number).node_name())
}

async fn measure(servers: &[String], warm_up: Duration) {
    let mut admin = connect(servers, 1).await.remove(0);
    admin.ok(Fields::create("/dubbo", b"", 0)).await;
    for path in (0..=101).map(directory) {
        admin.ok(Fields::create(path.trim_end_matches("/providers"), b"", 0)).await;
        admin.ok(Fields::create(&path, &[7; 100], 0)).await;
    }
    for (service, count) in [(100, 100), (101, 1000)] {
        for number in 0..count {
            admin.ok(Fields::create(&provider(service, number), b"", 0)).await;
        }
    }

    let churn = |client: usize| -> Vec<_> {
        let paths = (client * 16..(client + 1) * 16).map(|number| provider(number % 100, number));
        paths.flat_map(|path| [Fields::create(&path, b"", EPHEMERAL), Fields::delete(&path)]).collect()
    };
    let (get, list) = (|_| vec![Fields::get(&directory(0), false)], |_| vec![Fields::children(&directory(100), false)]);
    let loads: [(_, _, _, &dyn Fn(usize) -> Vec<Fields>); _] = [
        ("register and unregister, 64 x 16", 64, 16, &churn),
        ("register and unregister, 64 x 1", 64, 1, &churn),
        ("register and unregister, 1 x 1", 1, 1, &churn),
        ("get a node, 64 x 16", 64, 16, &get),
        ("list 100 providers, 64 x 16", 64, 16, &list),
    ];
    for (_, sessions, in_flight, script) in loads {
        run(connect(servers, sessions).await, in_flight, script, warm_up / loads.len() as u32).await;
    }
    for (name, sessions, in_flight, script) in loads {
        let (mut rates, mut latencies) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (rate, round) = run(connect(servers, sessions).await, in_flight, script, ROUND).await;
            rates.push(rate);
            latencies.extend(round);
        }
        rates.sort_unstable();
        let (median, p99) = (percentile(&mut latencies, 50), percentile(&mut latencies, 99));
        let (low, middle, high) = (rates[0], rates[ROUNDS / 2], rates[ROUNDS - 1]);
        println!("  {name}: {middle}/s ({low} to {high}); median {median:.2?}, p99 {p99:.2?}");
    }
    fan_out(servers).await;
}

/// Each client repeats its script, and then closes its session. Returns the rate and the latencies.
async fn run(
    clients: Vec<ZkClient>,
    in_flight: usize,
    script: &dyn Fn(usize) -> Vec<Fields>,
    duration: Duration,
) -> (u64, Vec<Duration>) {
    let started = Instant::now();
    let tasks = clients.into_iter().enumerate().map(|(number, mut client)| {
        let frames: Vec<_> = script(number).iter().map(Fields::framed).collect();
        tokio::spawn(async move {
            let (mut frames, mut latencies) = (frames.iter().cycle(), Vec::new());
            while started.elapsed() < duration {
                let sent = Instant::now();
                for frame in frames.by_ref().take(in_flight) {
                    client.wire.write_all(frame).await.unwrap();
                }
                client.wire.flush().await.unwrap();
                for _ in 0..in_flight {
                    assert_eq!(client.receive().await.unwrap().error, 0);
                    latencies.push(sent.elapsed());
                }
            }
            client.ok(Fields::op(-11)).await;
            latencies
        })
    });
    let latencies = try_join_all(tasks).await.unwrap().concat();
    ((latencies.len() as f64 / started.elapsed().as_secs_f64()) as u64, latencies)
}

/// Replaces one of 1,000 providers in a multi, until 1,000 watchers have each fetched the list again.
async fn fan_out(servers: &[String]) {
    let (mut consumers, mut writer) = (connect(servers, 1000).await, connect(servers, 1).await.remove(0));
    let watch = || Fields::children(&directory(101), true);
    for consumer in &mut consumers {
        consumer.ok(watch()).await;
    }
    let mut times = Vec::new();
    for round in 0..11 {
        let entry = |request: Fields| [&request.0[4..8], &[0, 255, 255, 255, 255], &request.0[8..]].concat();
        let (delete, create) =
            (Fields::delete(&provider(101, round)), Fields::create(&provider(101, 1000 + round), b"", 0));
        let replace = Fields([Fields::op(14).0, entry(delete), entry(create)].concat()).int(-1).flag(true).int(-1);
        let started = Instant::now();
        writer.ok(replace).await;
        let told = consumers.into_iter().map(|mut consumer| {
            let request = watch();
            tokio::spawn(async move {
                assert_eq!(consumer.event().await.0, 4);
                assert_eq!(consumer.ok(request).await.body[..4], 1000i32.to_be_bytes());
                consumer
            })
        });
        consumers = try_join_all(told).await.unwrap();
        times.push(started.elapsed());
    }
    let (median, worst) = (percentile(&mut times, 50), percentile(&mut times, 100));
    println!("  replace 1 of 1,000 providers, until 1,000 consumers know: {median:.0?} (worst {worst:.0?})");
}
