//! A real pseudo-terminal whose screen an emulator keeps.

use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;

use parking_lot::Mutex;
use pty_process::Size;
use pty_process::blocking::{Command, Pty};
use rustix::termios::{LocalModes, tcgetattr};

use super::{Cluster, until};

/// A client of the cluster, with nothing in its environment but a terminal type.
pub fn terminal_command(cluster: &Cluster) -> Command {
    let command = Command::new(env!("CARGO_BIN_EXE_rollcall")).env_clear().env("TERM", "xterm");
    command.args(["--servers", &cluster.servers()])
}

pub fn spawn_in_terminal(command: Command) -> (Child, Pty) {
    let (pty, pts) = pty_process::blocking::open().unwrap();
    pty.resize(Size::new(24, 80)).unwrap();
    (command.spawn(pts).unwrap(), pty)
}

/// `rollcall` in a terminal of 24 rows and 80 columns. Dropping it kills the process.
pub struct Terminal {
    pub child: Child,
    pty: Arc<Pty>,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    pub fn start(command: Command) -> Terminal {
        let (child, pty) = spawn_in_terminal(command);
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0)));
        let terminal = Terminal { child, pty: Arc::new(pty), emulator };
        let (pty, emulator) = (terminal.pty.clone(), terminal.emulator.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = (&*pty).read(&mut bytes) {
                emulator.lock().process(&bytes[..length]);
            }
        });
        terminal
    }

    /// Its rows, with each run of spaces as one.
    pub fn rows(&self) -> Vec<String> {
        let squeeze = |row: String| row.split_whitespace().collect::<Vec<_>>().join(" ");
        self.emulator.lock().screen().rows(0, u16::MAX).map(squeeze).collect()
    }

    pub async fn shows(&self, text: &str) {
        until(&format!("the screen to show {text:?}"), || self.rows().iter().any(|row| row.contains(text))).await;
    }

    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.emulator.lock().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.pty.resize(Size::new(rows, columns)).unwrap();
    }

    /// Whether the terminal has its normal screen, a cursor, and line editing with echo.
    pub fn is_normal(&self) -> [bool; 3] {
        let emulator = self.emulator.lock();
        let is_cooked = tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO);
        [!emulator.screen().alternate_screen(), !emulator.screen().hide_cursor(), is_cooked]
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("---- the screen\n{}", self.rows().join("\n"));
        }
    }
}
