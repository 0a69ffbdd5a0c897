//! The full-screen monitor, in a real pseudo-terminal whose screen an emulator keeps.

use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use pty_process::Size;
use pty_process::blocking::{Command, Pty};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use crate::cli::{HOSTILE, STOCK, plant};
use crate::support::{Cluster, dubbo_url, eventually, until};

fn spawn_in_terminal(cluster: &Cluster, service: Option<&str>) -> (Child, Pty) {
    let (pty, pts) = pty_process::blocking::open().unwrap();
    pty.resize(Size::new(24, 80)).unwrap();
    let command = Command::new(env!("CARGO_BIN_EXE_rollcall")).env_clear().env("TERM", "xterm");
    let child = command.args(["--servers", &cluster.servers(), "monitor"]).args(service).spawn(pts).unwrap();
    (child, pty)
}

struct Monitor {
    child: Child,
    pty: Arc<Pty>,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl Monitor {
    async fn start(cluster: &Cluster, service: Option<&str>) -> Monitor {
        let (child, pty) = spawn_in_terminal(cluster, service);
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0)));
        let monitor = Monitor { child, pty: Arc::new(pty), emulator };
        let (pty, emulator) = (monitor.pty.clone(), monitor.emulator.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = (&*pty).read(&mut bytes) {
                emulator.lock().process(&bytes[..length]);
            }
        });
        monitor.shows("q quit").await;
        monitor
    }

    /// Its rows, with each run of spaces as one.
    fn rows(&self) -> Vec<String> {
        let squeeze = |row: String| row.split_whitespace().collect::<Vec<_>>().join(" ");
        self.emulator.lock().screen().rows(0, u16::MAX).map(squeeze).collect()
    }

    async fn shows(&self, text: &str) {
        until(&format!("the screen to show {text:?}"), || self.rows().iter().any(|row| row.contains(text))).await;
    }

    fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    fn resize(&self, rows: u16, columns: u16) {
        self.emulator.lock().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.pty.resize(Size::new(rows, columns)).unwrap();
    }

    /// Whether the terminal has its normal screen, a cursor, and line editing with echo.
    fn is_normal(&self) -> [bool; 3] {
        let emulator = self.emulator.lock();
        let is_cooked = tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO);
        [!emulator.screen().alternate_screen(), !emulator.screen().hide_cursor(), is_cooked]
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("---- the screen\n{}", self.rows().join("\n"));
        }
    }
}

#[tokio::test]
async fn the_monitor_follows_the_registry_and_the_keys() {
    let mut cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let monitor = Monitor::start(&cluster, None).await;
    monitor.shows("No services yet").await;

    let _cart = registry.provider("com.acme.Cart", "10.0.0.5:80").await.unwrap();
    let stock = registry.provider(STOCK, "10.0.0.7:80").application("stock").weight(25).await.unwrap();
    let _consumer = registry.subscribe(STOCK).application("cart").await.unwrap();
    monitor.shows("LIVE 2 services, 2 providers, 1 consumer").await;
    monitor.shows("> com.acme.Cart 1 0 0").await;
    monitor.press("\x1b[B");
    monitor.shows("> com.acme.Stock 1 0 1").await;
    monitor.shows("10.0.0.7:80 stock - - http 25 enabled").await;
    monitor.press("\t\t");
    monitor.shows("> 127.0.0.1 cart").await;

    stock.unregister().await.unwrap();
    monitor.shows("- com.acme.Stock provider 10.0.0.7:80 left: unregistered").await;
    monitor.shows("0 providers of com.acme.Stock").await;
    plant(registry.client(), HOSTILE).await;
    monitor.shows("]0;title").await;

    for (rows, columns) in [(40, 120), (10, 30), (24, 80)] {
        monitor.resize(rows, columns);
        until("the keys on the last row", || monitor.rows()[usize::from(rows) - 1].starts_with("q quit")).await;
    }

    cluster.nodes[0].stop().await;
    monitor.shows("STALE: no quorum in reach 3 services").await;
    cluster.start_all().await;
    monitor.shows("LIVE 3 services").await;
}

#[tokio::test]
async fn a_long_list_scrolls_and_one_service_can_be_shown_alone() {
    let cluster = Cluster::start(1).await;
    let registry = cluster.registry().await;
    let services = (0..300).map(|number| format!("s{number:03}")).chain(std::iter::repeat_n("z".into(), 100));
    let urls = services.zip(100..).map(|(service, number)| dubbo_url(&service, number));
    let _providers = try_join_all(urls.map(|url| registry.register(url))).await.unwrap();

    let all = Monitor::start(&cluster, None).await;
    all.shows("301 services, 400 providers").await;
    all.press("\x1b[6~");
    all.shows("> s006").await;
    all.press("G");
    all.shows("100 providers of z").await;

    let one = Monitor::start(&cluster, Some("z")).await;
    one.shows("1 service, 100 providers").await;
    one.press("Gk");
    one.shows("> 10.0.1.242:20880").await;
}

#[tokio::test]
async fn every_way_out_restores_the_terminal_and_closes_the_session() {
    let cluster = Cluster::start(1).await;
    let keys = ["q", "\x03", "\x1b"].map(Ok);
    for way_out in keys.into_iter().chain([Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT].map(Err)) {
        let mut monitor = Monitor::start(&cluster, None).await;
        assert_eq!(monitor.is_normal(), [false; 3]);
        match way_out {
            Ok(key) => monitor.press(key),
            Err(signal) => kill_process(Pid::from_child(&monitor.child), signal).unwrap(),
        }
        let status = eventually("the monitor to end", async || monitor.child.try_wait().unwrap()).await;
        assert!(status.success(), "{way_out:?}");
        until("the terminal to be restored", || monitor.is_normal() == [true; 3]).await;
        assert_eq!(cluster.report(0).await.unwrap().sessions, 0, "{way_out:?}");
    }
}

#[tokio::test]
async fn closing_the_terminal_ends_the_monitor_and_its_session() {
    let cluster = Cluster::start(1).await;
    let (mut child, mut pty) = spawn_in_terminal(&cluster, None);
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("q quit") {
        let mut byte = [0];
        pty.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    drop(pty);
    eventually("the monitor to end", async || child.try_wait().unwrap()).await;
    assert_eq!(cluster.report(0).await.unwrap().sessions, 0);
}

#[tokio::test]
async fn it_says_that_a_server_is_insecure() {
    let cluster = Cluster::start_with(1, &["--insecure"]).await;
    Monitor::start(&cluster, None).await.shows("LIVE INSECURE").await;
}
