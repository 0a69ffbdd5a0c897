//! Runs the lines of standard input as they come, and stops at the first failure.

use std::io::{self, BufRead, Read};

use futures_util::FutureExt;
use rollcall_sdk::Error;
use tokio::sync::mpsc;

use super::interpreter::{Interpreter, Step};
use crate::cli::tree::{News, Session, TreeError};
use crate::cli::{CliError, Result, output, signals};

/// Room for a node's largest data with every character escaped.
const MAX_LINE_BYTES: usize = 4 << 20;

type Line = std::result::Result<String, TreeError>;

pub async fn run(session: &mut Session, interpreter: Interpreter) -> Result<()> {
    let stop = signals::stop_requested()?;
    let mut number = 1;
    let result = tokio::select! {
        result = run_lines(session, interpreter, &mut number) => result,
        () = stop => Err(TreeError::Interrupted.into()),
    };
    result.map_err(|error| match error {
        CliError::Tree(error) => TreeError::AtLine(number, Box::new(error)).into(),
        // The rest of the script has not run, so this is no success.
        CliError::ReaderLeft => CliError::Output(io::ErrorKind::BrokenPipe.into()),
        other => other,
    })
}

async fn run_lines(session: &mut Session, mut interpreter: Interpreter, number: &mut usize) -> Result<()> {
    let (sender, mut lines) = mpsc::channel(1);
    let read = move || std::iter::from_fn(read_line).try_for_each(|line| sender.blocking_send(line).ok());
    std::thread::Builder::new().spawn(read).map_err(CliError::Start)?;
    loop {
        let line = tokio::select! {
            biased;
            news = session.next_news() => {
                output::print(interpreter.style().news(&news)).await?;
                // Later lines may rely on the ephemeral nodes of earlier ones.
                if news.iter().any(|news| matches!(news, News::Expired)) {
                    return Err(TreeError::from(Error::SessionExpired).into());
                }
                // A busy watch must not keep the script from going on.
                let Some(line) = lines.recv().now_or_never() else { continue };
                line
            }
            line = lines.recv() => line,
        };
        let Some(line) = line.transpose()? else { return Ok(()) };
        match interpreter.run(session, line.trim_start_matches('\u{feff}')).await? {
            Step::Print(text) => output::print(text).await?,
            Step::ShowHistory => {}
            Step::Quit => return Ok(()),
        }
        *number += 1;
    }
}

fn read_line() -> Option<Line> {
    let mut line = Vec::new();
    Some(match io::stdin().lock().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
        Ok(0) => return None,
        // Such a file would be read as one line, and do nothing at all if that starts with a comment.
        Ok(_) if line.trim_ascii().contains(&b'\r') => {
            Err(TreeError::usage("a line ends in CR alone; save the script with LF or CRLF"))
        }
        Ok(..=MAX_LINE_BYTES) => String::from_utf8(line).map_err(|_| TreeError::usage("the script is not UTF-8")),
        Ok(_) => Err(TreeError::usage(format!("a line has at most {MAX_LINE_BYTES} bytes"))),
        Err(error) => Err(TreeError::Unreadable { name: "standard input".into(), error }),
    })
}
