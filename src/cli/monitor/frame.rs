//! Lays the view out as lines. Only the rows that are on the screen are looked at.

use std::net::SocketAddr;

use crossterm::style::{ContentStyle, Stylize};
use rollcall_sdk::Category;
use unicode_width::UnicodeWidthStr;

use super::terminal::Line;
use super::view::View;
use crate::cli::catalog::Service;
use crate::cli::events::Event;
use crate::cli::listings::NO_SERVICES;
use crate::cli::record::{self, noun};
use crate::cli::text::{Table, count, fit, printable};

const KEYS: &str = " q quit   ↑↓ move   PgUp PgDn Home End jump   Tab next list";
/// A list's title and its column headings.
const LIST_TRIM: usize = 2;
const SELECTED: &str = "> ";
const UNSELECTED: &str = "  ";

/// Exactly `height` lines of `width` columns. `server` is the member that holds the monitor's session.
pub fn compose(view: &mut View, server: Option<SocketAddr>, width: usize, height: usize) -> Vec<Line> {
    let mut frame = Frame { lines: Vec::new(), width };
    let body = height.saturating_sub(2);
    let services = (body * 2 / 5).min(LIST_TRIM + view.catalog.services.len().max(1));
    let recent = body / 4;
    let consumers = (body - services - recent) / 2;
    let providers = body - services - recent - consumers;

    frame.status(view, server);
    frame.section(services, |frame| frame.services(view, services));
    frame.section(providers, |frame| frame.side(view, Category::Providers, providers));
    frame.section(consumers, |frame| frame.side(view, Category::Consumers, consumers));
    frame.section(recent, |frame| frame.recent(view, recent));
    frame.push(KEYS, plain().dim());
    frame.lines.truncate(height);
    frame.lines
}

fn plain() -> ContentStyle {
    ContentStyle::new()
}

struct Frame {
    lines: Vec<Line>,
    width: usize,
}

impl Frame {
    fn push(&mut self, text: &str, style: ContentStyle) {
        self.lines.push(Line { text: fit(&printable(text), self.width), style });
    }

    /// Takes exactly `height` lines, however many `fill` writes.
    fn section(&mut self, height: usize, fill: impl FnOnce(&mut Frame)) {
        let end = self.lines.len() + height;
        fill(self);
        self.lines.truncate(end);
        (self.lines.len()..end).for_each(|_| self.push("", plain()));
    }

    fn title(&mut self, title: &str, is_focused: bool) {
        let rule = "─".repeat(self.width.saturating_sub(title.width() + 3));
        self.push(&format!("─ {title} {rule}"), if is_focused { plain().bold().cyan() } else { plain().bold() });
    }

    fn remark(&mut self, text: &str) {
        self.push(&format!("{UNSELECTED}{text}"), plain().dim());
    }

    /// Selection shows in the text as well as the style, for terminals without either colour or reverse video.
    fn table(&mut self, table: &Table, selected: Option<usize>, is_focused: bool) {
        for (index, line) in table.lines_within(self.width.saturating_sub(SELECTED.len())).iter().enumerate() {
            let (marker, style) = match index.checked_sub(1) {
                None => (UNSELECTED, plain().dim()),
                row if row != selected => (UNSELECTED, plain()),
                _ => (SELECTED, if is_focused { plain().reverse() } else { plain().bold() }),
            };
            self.push(&format!("{marker}{line}"), style);
        }
    }

    fn status(&mut self, View { catalog, insecure, .. }: &View, server: Option<SocketAddr>) {
        let totals =
            [(catalog.services.len(), "service"), (catalog.providers, "provider"), (catalog.consumers, "consumer")];
        let totals = totals.map(|(number, noun)| count(number, noun)).join(", ");
        let totals = if *insecure { format!("INSECURE  {totals}") } else { totals };
        match server.filter(|_| !catalog.stale) {
            Some(server) => self.push(&format!(" Rollcall  LIVE  {totals}  {server}"), plain().reverse()),
            None => {
                self.push(&format!(" Rollcall  STALE: no quorum in reach  {totals}"), plain().red().bold().reverse())
            }
        }
    }

    fn services(&mut self, view: &mut View, height: usize) {
        let (services, is_focused) = (&view.catalog.services, view.focus.is_none());
        self.title(&format!("Services ({})", services.len()), is_focused);
        if services.is_empty() {
            let unknown = view.only.as_ref().map(|service| format!("{service} has no providers or consumers yet."));
            return self.remark(unknown.as_deref().unwrap_or(NO_SERVICES));
        }
        let (window, row) = view.cursors.service.window(services, height.saturating_sub(LIST_TRIM));
        if is_focused {
            view.page = window.len();
        }
        let rows = window.into_iter().map(|(name, service)| service.cells(name));
        self.table(&Table::new(&Service::HEADINGS, rows), Some(row), is_focused);
    }

    fn side(&mut self, view: &mut View, category: Category, height: usize) {
        let Some((name, service)) = view.cursors.service.selected(&view.catalog.services) else { return };
        let (urls, is_focused) = (service.side(category), view.focus == Some(category));
        self.title(&format!("{} of {name}", count(urls.len(), noun(category))), is_focused);
        if urls.is_empty() {
            return;
        }
        let (window, row) = view.cursors.side(category).window(urls, height.saturating_sub(LIST_TRIM));
        if is_focused {
            view.page = window.len();
        }
        let table = record::table(category, window.into_iter().map(|(url, ())| url));
        self.table(&table, is_focused.then_some(row), is_focused);
    }

    fn recent(&mut self, view: &View, height: usize) {
        self.title("Recent changes (UTC)", false);
        if view.recent.is_empty() {
            self.remark("None since the monitor started.");
        }
        for (time, event) in view.recent.iter().take(height) {
            let style = match event {
                Event::Left(..) => plain().yellow(),
                Event::Stale => plain().red(),
                _ => plain().green(),
            };
            self.push(&format!("{UNSELECTED}{time} {event}"), style);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use crossterm::event::KeyCode;
    use rollcall_sdk::{Entry, ServiceUrl, Update};

    use super::*;
    use crate::cli::catalog::Catalog;

    fn view_of(services: usize, providers_each: usize) -> View {
        let entry = |number: usize| Entry {
            service: format!("库存{:04}", number % services).into(),
            category: Category::Providers,
            url: ServiceUrl::from_node_name(&format!("tri://h{number:06}:1/a")).unwrap(),
        };
        let mut view = View::new(Catalog::default(), None);
        view.apply(Update {
            last_resort: false,
            added: (0..services * providers_each).map(entry).collect(),
            removed: vec![],
            stale: false,
        });
        view
    }

    #[test]
    fn a_frame_fills_a_screen_of_any_size_exactly() {
        for mut view in [view_of(0, 0), view_of(30, 30)] {
            for (width, height) in [0, 1, 2, 9, 80].into_iter().flat_map(|width| (0..30).map(move |rows| (width, rows)))
            {
                view.press(KeyCode::PageDown);
                view.press(KeyCode::Tab);
                let widths: Vec<_> =
                    compose(&mut view, None, width, height).iter().map(|line| line.text.width()).collect();
                assert_eq!(widths, vec![width; height]);
            }
        }
    }

    #[test]
    fn a_frame_costs_no_more_in_a_huge_registry() {
        let cost = |mut view: View| -> Duration {
            [KeyCode::End, KeyCode::Tab, KeyCode::End].into_iter().for_each(|key| view.press(key));
            let time_frame = |_| {
                let started = Instant::now();
                compose(&mut view, None, 100, 40);
                started.elapsed()
            };
            (0..30).map(time_frame).min().unwrap()
        };
        let small = cost(view_of(20, 20));
        for huge in [cost(view_of(5000, 20)), cost(view_of(1, 100_000))] {
            assert!(huge < small * 4, "{huge:?} against {small:?}");
        }
    }
}
