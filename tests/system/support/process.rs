use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{eventually, until};

/// The `rollcall` command, with none of the caller's `ROLLCALL_*` settings but the log level.
pub fn rollcall(arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollcall"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("ROLLCALL_") && name != "ROLLCALL_LOG") {
        command.env_remove(name);
    }
    // A test that wants these ports names its own; the default ones may be in use.
    command.env("ROLLCALL_ZK_LISTEN", "off").env("ROLLCALL_HTTP_LISTEN", "off").args(arguments);
    command
}

/// A child process. Dropping it kills it, and shows its output if the test is failing.
pub struct Process {
    child: Child,
    outputs: TempDir,
}

impl Process {
    pub fn spawn(command: Command) -> Process {
        Process::spawn_reading(command, Stdio::null())
    }

    pub fn spawn_reading(mut command: Command, input: impl Into<Stdio>) -> Process {
        let outputs = TempDir::new().unwrap();
        let file = |name| std::fs::File::create(outputs.path().join(name)).unwrap();
        let child = command.stdin(input).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Process { child, outputs }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        read(self.outputs.path().join("stdout"))
    }

    pub fn stdout_bytes(&self) -> Vec<u8> {
        std::fs::read(self.outputs.path().join("stdout")).unwrap()
    }

    pub fn stderr(&self) -> String {
        read(self.outputs.path().join("stderr"))
    }

    /// Waits until it has written this on either stream.
    pub async fn says(&self, text: &str) {
        until(&format!("the output {text:?}"), || self.stdout().contains(text) || self.stderr().contains(text)).await;
    }

    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the process to end", async || self.child.try_wait().unwrap()).await
    }

    /// Waits for it to fail, and returns the last line that it wrote to standard error.
    pub async fn failure(&mut self) -> String {
        assert!(self.exit().await.code().is_some_and(|code| code != 0 && code != 101), "it did not fail cleanly");
        self.stderr().lines().last().unwrap_or_default().into()
    }
}

fn read(path: PathBuf) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap()).into()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("---- process {}\n{}{}", self.id(), self.stdout(), self.stderr());
        }
    }
}
