//! `rollcall monitor`

mod cursor;
mod frame;
mod terminal;
mod view;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::time::Duration;

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers};
use futures_util::FutureExt;
use rollcall_sdk::{Category, Config, ConnectionState, Entry, Update, cluster_status};
use tokio::time::{Instant, sleep_until};

use super::arguments::Format;
use super::catalog::Catalog;
use super::connection::Observer;
use super::{CliError, Result, listings, signals, watch};
use terminal::Terminal;
use view::View;

/// However fast changes come, the screen is drawn no more often than this.
const FRAME_INTERVAL: Duration = Duration::from_millis(40);

pub async fn run(config: Config, service: Option<&str>, format: Format) -> Result<()> {
    let has_screen = io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
    if has_screen && !format.json {
        return Observer::follow(config.clone(), service, async |observer| show(observer, service, config).await).await;
    }
    watch::run(config, service, format, |_| true, |first| list_text(first, service)).await
}

fn list_text(first: &Update<Entry>, service: Option<&str>) -> String {
    let catalog = Catalog::of(first);
    let Some(service) = service else { return listings::services_text(&catalog) };
    [Category::Providers, Category::Consumers].map(|side| listings::side_text(&catalog, service, side)).join("\n")
}

async fn show(mut observer: Observer, service: Option<&str>, config: Config) -> Result<()> {
    let mut status = pin!(cluster_status(config).fuse());
    let mut view = View::new(Catalog::of(&observer.next().await?), service);
    let mut states = observer.registry.client().states();
    let mut cut_off = pin!(signals::hang_up_or_quit()?);
    let mut terminal = Terminal::take_over().map_err(CliError::Terminal)?;
    let mut inputs = terminal.inputs().map_err(CliError::Terminal)?;
    let (mut is_drawn, mut next_frame) = (false, Instant::now());
    loop {
        tokio::select! {
            () = sleep_until(next_frame), if !is_drawn => {
                let server = match *states.borrow() {
                    ConnectionState::Connected { server, .. } => Some(server),
                    _ => None,
                };
                let (width, height) = terminal.size().map_err(CliError::Terminal)?;
                terminal.draw(frame::compose(&mut view, server, width, height)).map_err(CliError::Terminal)?;
                (is_drawn, next_frame) = (true, Instant::now() + FRAME_INTERVAL);
                continue;
            }
            update = observer.next() => view.apply(update?),
            Ok(status) = &mut status => {
                view.insecure = status.members.iter().filter_map(|member| member.report.as_ref()).any(|report| report.insecure);
            }
            Ok(()) = states.changed() => {}
            input = inputs.recv() => match input.transpose().map_err(CliError::Terminal)? {
                None => return Ok(()),
                Some(Input::Key(key)) if quits(key) => return Ok(()),
                Some(Input::Key(key)) => view.press(key.code),
                Some(_) => terminal.forget_contents(),
            },
            () = &mut cut_off => return Ok(()),
        }
        is_drawn = false;
    }
}

/// In raw mode Ctrl-C is a key, not a signal.
fn quits(key: KeyEvent) -> bool {
    let is_ctrl_c = key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL);
    is_ctrl_c || matches!(key.code, KeyCode::Char('q' | 'Q') | KeyCode::Esc)
}
