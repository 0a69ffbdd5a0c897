//! `/metrics`, in Prometheus's text format.

use std::fmt::{Display, Write};

use axum::http::header;
use axum::response::IntoResponse;
use rollcall_sdk::wire::List;
use rollcall_sdk::{Category, MemberRole};

use super::gate::Visitor;
use super::reply::Reply;
use crate::monitor::services::{ServiceSummary, Sorting};
use crate::monitor::{Look, Page};
use crate::text::is_unprintable;

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = write!(self.0, "# HELP rollcall_{name} {help}.\n# TYPE rollcall_{name} {kind}\n");
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        let _ = match labels {
            "" => writeln!(self.0, "rollcall_{name} {value}"),
            _ => writeln!(self.0, "rollcall_{name}{{{labels}}} {value}"),
        };
    }

    fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, "gauge", help);
        self.sample(name, "", value);
    }
}

/// Distinct texts give distinct values, or two services could make one series and spoil the whole scrape.
fn label(name: &str, text: &str) -> String {
    let escape = |c: char| match c {
        '\\' => r"\\\\".into(),
        '"' => "\\\"".into(),
        _ if is_unprintable(c) => format!("\\{}", c.escape_unicode()),
        _ => c.to_string(),
    };
    format!("{name}=\"{}\"", text.chars().map(escape).collect::<String>())
}

fn service_labels(root: &rollcall_sdk::dubbo::Root, service: &str) -> String {
    [label("root", root.as_str()), label("service", service)].join(",")
}

pub(super) async fn all(visitor: Visitor) -> Reply {
    let (report, load, mut text) = (visitor.member.report(), visitor.member.load(), Exposition::default());
    text.family("build_info", "gauge", "The release that this member runs");
    text.sample("build_info", &label("version", &report.version), 1);
    text.gauge("serving", "Whether this member is in touch with a quorum", u8::from(report.serving));
    text.gauge("leader", "Whether this member leads", u8::from(report.role == MemberRole::Leader));
    text.gauge("term", "The Raft term", report.term);
    text.gauge("zxid", "The last transaction that this member has applied", report.zxid.0);
    text.gauge("nodes", "Nodes in the tree", report.nodes);
    text.gauge("ephemeral_nodes", "Nodes that a session owns", load.ephemerals);
    text.gauge("tree_bytes", "The size of all paths and data", load.tree_bytes);
    text.gauge("tree_size_bytes", "The size of the tree, as --max-tree-size counts it", load.tree_size);
    text.gauge("sessions", "Sessions in the cluster", report.sessions);
    text.gauge("connections", "Sessions on this member", report.connections);
    text.gauge("watches", "Watches on this member", load.watches);
    text.gauge("tasks", "Tasks alive on this member", tokio::runtime::Handle::current().metrics().num_alive_tasks());
    text.gauge("data_bytes", "The size of the log and snapshots", report.data_bytes);
    text.gauge("disk_free_bytes", "Space left on the data directory's disk", report.free_bytes);
    if let Some(health) = visitor.port.tls.health() {
        text.gauge("certificate_expiry_timestamp_seconds", "When this member's certificate expires", health.expiry);
        text.gauge(
            "authority_expiry_timestamp_seconds",
            "When the first trusted authority expires",
            health.authority_expiry,
        );
        text.gauge(
            "certificate_reload_failing",
            "Whether the TLS files are unusable, so that older ones are in force",
            u8::from(health.is_failing),
        );
    }
    let work = move |mut look: Look| {
        let state = &look.catalog.state;
        text.gauge(
            "expiry_paused",
            "Whether an operator has paused expiry",
            u8::from(state.expiry_paused_until().is_some()),
        );
        text.family("history_events_total", "counter", "Arrivals, departures and rule changes");
        text.sample("history_events_total", "", state.history().last_number());
        services(&mut look, &mut text);
        calls(&look, &mut text);
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0).into_response())
    };
    visitor.reply(work).await
}

fn services(look: &mut Look, text: &mut Exposition) {
    let mut services = Vec::new();
    for root in look.roots() {
        look.root = root;
        let summaries = look.services(&Page::default(), &Sorting::default()).services.into_iter();
        services.extend(summaries.map(|summary| (service_labels(&look.root, &summary.service), summary)));
    }
    let mut family = |name, help, count: fn(&ServiceSummary) -> usize| {
        text.family(name, "gauge", help);
        services.iter().for_each(|(labels, summary)| text.sample(name, labels, count(summary)));
    };
    family("providers", "Providers of a service", |summary| summary.providers);
    family("disabled_providers", "Providers that take no calls", |summary| summary.disabled);
    family("consumers", "Consumers of a service", |summary| summary.consumers);
    family("unserved_consumers", "Consumers that match no enabled provider", |summary| summary.unserved);
}

fn calls(look: &Look, text: &mut Exposition) {
    let readable = look.registry.totals().into_iter().filter(|(root, service, _)| {
        look.catalog.list(root, service, List::Side(Category::Providers), &look.caller).is_ok()
    });
    let totals: Vec<_> = readable.map(|(root, service, totals)| (service_labels(&root, &service), totals)).collect();
    text.family("call_failures_total", "counter", "Failed calls that clients of the whole cluster have reported");
    totals.iter().for_each(|(labels, totals)| text.sample("call_failures_total", labels, totals.failures));
    text.family("call_duration_seconds", "histogram", "Calls that clients of the whole cluster have reported");
    for (labels, totals) in &totals {
        let finite = totals.latency_buckets.iter().filter(|(bound, _)| bound.is_finite());
        for (bound, count) in
            finite.map(|(bound, count)| (bound.to_string(), *count)).chain([("+Inf".into(), totals.calls)])
        {
            text.sample("call_duration_seconds_bucket", &format!("{labels},le=\"{bound}\""), count);
        }
        text.sample("call_duration_seconds_sum", labels, totals.latency_sum_seconds);
        text.sample("call_duration_seconds_count", labels, totals.calls);
    }
}
