//! The shell on a terminal. The line editor blocks, so it runs on another thread.

use std::convert::Infallible;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::Signal;
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, ExternalPrinter};
use tokio::task::spawn_blocking;

use super::completion::Completion;
use super::history::{self, HistoryFile};
use super::interpreter::{Interpreter, Step};
use crate::cli::signals::Signals;
use crate::cli::tree::{Session, Style, TreeError};
use crate::cli::{CliError, Result, output};

const PROMPT: &str = "rollcall> ";
const HISTORY_LINES: usize = 1000;
const END_BRACKETED_PASTE: &str = "\x1b[?2004l";

type Editor = rustyline::Editor<Completion, FileHistory>;
/// Prints above the line that is being typed. Only a capable terminal has one.
type Printer = Option<Arc<Mutex<dyn ExternalPrinter + Send>>>;

pub async fn run(session: &mut Session, interpreter: Interpreter) -> Result<()> {
    let mut stop = Signals::catch(&[Signal::TERM, Signal::HUP, Signal::QUIT])?;
    let modes = tcgetattr(io::stdin()).map_err(|error| CliError::Terminal(error.into()))?;
    tokio::select! {
        result = converse(session, interpreter) => result,
        _ = stop.next() => {
            // The editor cannot be told to stop reading, so it will not restore the terminal itself.
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &modes);
            if io::stdout().is_terminal() {
                let _ = writeln!(io::stdout(), "{END_BRACKETED_PASTE}");
            }
            Ok(())
        }
    }
}

async fn converse(session: &mut Session, mut interpreter: Interpreter) -> Result<()> {
    let mut interrupts = Signals::catch(&[Signal::INT])?;
    let mut editor = editor(session, &interpreter).map_err(unusable)?;
    let printer: Printer = editor.create_external_printer().ok().map(|printer| Arc::new(Mutex::new(printer)) as _);
    let mut history_file = HistoryFile::load(editor.history_mut());
    output::note("connected; `help` lists the verbs, and Ctrl-D leaves");
    loop {
        let reading = spawn_blocking(move || (editor.readline(PROMPT), editor));
        let typed;
        (typed, editor) = tokio::select! {
            read = reading => read.map_err(|failure| CliError::Terminal(failure.into()))?,
            Err(error) = announce(session, interpreter.style(), &printer) => return Err(error),
        };
        let typed = match typed {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            typed => typed.map_err(unusable)?,
        };
        // What is pasted may be several lines. As in a script, the first failure drops the rest.
        for line in typed.lines() {
            history_file.remember(editor.history_mut(), line);
            let step = tokio::select! {
                step = interpreter.run(session, line) => step,
                _ = interrupts.next() => Err(TreeError::Interrupted),
            };
            let text = match step {
                Ok(Step::Print(text)) => text,
                Ok(Step::ShowHistory) => history::listing(editor.history()),
                Ok(Step::Quit) => return Ok(()),
                Err(error) => {
                    output::note(error);
                    break;
                }
            };
            output::print(text + &interpreter.style().news(&session.take_news())).await?;
        }
        // A Ctrl-C that came during the printing must not cancel the next line.
        interrupts = Signals::catch(&[Signal::INT])?;
    }
}

fn editor(session: &Session, interpreter: &Interpreter) -> rustyline::Result<Editor> {
    let config = rustyline::Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_LINES)?;
    let mut editor = Editor::with_config(config.build())?;
    let (client, runtime) = (session.client().clone(), tokio::runtime::Handle::current());
    editor.set_helper(Some(Completion { verbs: interpreter.verbs(), client, runtime }));
    Ok(editor)
}

/// Prints news as it comes. Safe to cancel: what has been taken is printed all the same.
async fn announce(session: &mut Session, style: Style, printer: &Printer) -> Result<Infallible> {
    loop {
        let text = style.news(&session.next_news().await);
        match printer.clone() {
            Some(printer) => drop(spawn_blocking(move || printer.lock().print(text)).await),
            None => output::print(text).await?,
        }
    }
}

fn unusable(error: ReadlineError) -> CliError {
    CliError::Terminal(io::Error::other(error))
}
