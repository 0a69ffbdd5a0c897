//! Borrows the terminal, paints lines on it, and gives it back.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::style::{ContentStyle, PrintStyledContent};
use crossterm::terminal::{self, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{event, execute, queue};
use tokio::sync::mpsc;

/// One row of the screen, as wide as the screen.
#[derive(PartialEq)]
pub struct Line {
    pub text: String,
    pub style: ContentStyle,
}

/// Dropping it restores the terminal.
pub struct Terminal {
    shown: Vec<Line>,
}

impl Terminal {
    pub fn take_over() -> io::Result<Terminal> {
        terminal::enable_raw_mode()?;
        let terminal = Terminal { shown: Vec::new() };
        // Without wrapping, a terminal that disagrees about a character's width spoils only that line.
        execute!(io::stdout(), EnterAlternateScreen, DisableLineWrap, Hide)?;
        Ok(terminal)
    }

    /// Keys and resizes. They are read on a thread of their own: crossterm's reader never returns once the terminal
    /// has been closed, and its `EventStream` could do that on the thread that handles signals.
    pub fn inputs(&self) -> io::Result<mpsc::Receiver<io::Result<event::Event>>> {
        let (sender, inputs) = mpsc::channel(64);
        std::thread::Builder::new().spawn(move || while sender.blocking_send(event::read()).is_ok() {})?;
        Ok(inputs)
    }

    /// Columns and rows.
    pub fn size(&self) -> io::Result<(usize, usize)> {
        terminal::size().map(|(columns, rows)| (columns.into(), rows.into()))
    }

    /// Writes only the lines that differ from those on the screen.
    pub fn draw(&mut self, lines: Vec<Line>) -> io::Result<()> {
        let mut bytes = Vec::new();
        for (line, row) in lines.iter().zip(0..=u16::MAX) {
            if self.shown.get(usize::from(row)) != Some(line) {
                queue!(bytes, MoveTo(0, row), PrintStyledContent(line.style.apply(&line.text)))?;
            }
        }
        self.shown = lines;
        io::stdout().write_all(&bytes)?;
        io::stdout().flush()
    }

    /// After a resize, what is on the screen is anyone's guess.
    pub fn forget_contents(&mut self) {
        self.shown.clear();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), Show, EnableLineWrap, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
