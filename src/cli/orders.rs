//! `rollcall disable`, `enable`, `weight`, `drain` and `expiry`.

use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use rollcall_sdk::{Config, Consumer, DrainReport, Registry};

use super::Result;
use super::connection::visit;
use super::output::print;
use super::text::printable;
use crate::settings;

#[derive(Subcommand)]
pub enum OrderCommand {
    /// Keep calls away from a provider, by a rule that outlasts its restarts
    Disable(Target),
    /// Undo disable
    Enable(Target),
    /// Override a provider's weight, by a rule that outlasts its restarts
    Weight {
        #[command(flatten)]
        target: Target,
        /// Its share of calls, where 100 is usual; or reset, for the weight that it has registered
        #[arg(value_parser = weight, allow_negative_numbers = true)]
        weight: Weight,
    },
    /// Remove a provider until its session ends, and wait until no consumer can call it; fails if one still may
    Drain {
        #[command(flatten)]
        target: Target,
        /// How long to wait for consumers
        #[arg(long, value_name = "TIME", default_value = "30s", value_parser = settings::duration)]
        deadline: Duration,
    },
    /// Keep sessions from expiring, as during work on the network
    #[command(subcommand)]
    Expiry(ExpiryCommand),
}

#[derive(Args)]
pub struct Target {
    /// The service's name, such as com.acme.Stock
    service: String,
    /// The provider's HOST:PORT, as `rollcall providers` shows it
    address: String,
}

#[derive(Subcommand)]
pub enum ExpiryCommand {
    /// Let no session expire for a while. Dead providers stay listed, and dead clients keep their locks
    Pause {
        /// How long, up to 24h
        #[arg(long = "for", value_name = "TIME", value_parser = settings::duration)]
        time: Duration,
    },
    /// End a pause early
    Resume,
}

/// The alias keeps clap from taking it for an optional argument.
type Weight = Option<u32>;

fn weight(text: &str) -> std::result::Result<Weight, String> {
    let number = || text.parse::<i32>().ok().and_then(|number| number.try_into().ok());
    let expected = || format!("expected a whole number from 0 to {}, or reset", i32::MAX);
    (text != "reset").then(|| number().ok_or_else(expected)).transpose()
}

pub async fn run(config: Config, command: OrderCommand) -> Result<ExitCode> {
    let (lines, code) = visit(config, async |registry| carry_out(&registry, command).await).await?;
    print(lines.iter().map(|line| printable(line) + "\n").collect::<String>()).await?;
    Ok(code)
}

async fn carry_out(registry: &Registry, command: OrderCommand) -> Result<(Vec<String>, ExitCode)> {
    let outcome = |Target { service, address }: &Target, changed: bool, state: &str| {
        format!("{address} of {service} {} {state}", if changed { "is now" } else { "was already" })
    };
    let line = match command {
        OrderCommand::Disable(it) => outcome(&it, registry.disable(&it.service, &it.address).await?, "disabled"),
        OrderCommand::Enable(it) => outcome(&it, registry.enable(&it.service, &it.address).await?, "enabled"),
        OrderCommand::Weight { target: it, weight } => {
            let state = weight.map_or("at its own weight".into(), |weight| format!("at weight {weight}"));
            outcome(&it, registry.set_weight(&it.service, &it.address, weight).await?, &state)
        }
        OrderCommand::Drain { target, deadline } => {
            let report = registry.drain(&target.service, &target.address, deadline).await?;
            let code = if report.stragglers.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
            return Ok((drained(&report), code));
        }
        OrderCommand::Expiry(ExpiryCommand::Pause { time }) => {
            registry.pause_expiry(time).await?;
            format!(
                "No session expires for {}; `rollcall expiry resume` ends that early",
                humantime::format_duration(time)
            )
        }
        OrderCommand::Expiry(ExpiryCommand::Resume) => {
            if registry.pause_expiry(Duration::ZERO).await? { "Sessions expire again" } else { "Expiry was not paused" }
                .into()
        }
    };
    Ok((vec![line], ExitCode::SUCCESS))
}

/// Who confirmed, who could not, and who may still call.
pub fn drained(report: &DrainReport) -> Vec<String> {
    let name = |consumer: &Consumer| {
        let application = consumer.application.as_deref().unwrap_or("a consumer");
        format!("{application} at {} (session {})", consumer.address, consumer.session)
    };
    let outcome = if report.stragglers.is_empty() { "Drained" } else { "The drain reached its deadline" };
    let plural = if report.confirmed == 1 { "" } else { "s" };
    let mut lines = vec![format!("{outcome}: {} consumer{plural} confirmed", report.confirmed)];
    lines.extend(report.unconfirmed.iter().map(|consumer| format!("Told, but cannot confirm: {}", name(consumer))));
    lines.extend(report.stragglers.iter().map(|consumer| format!("Straggler, may still call: {}", name(consumer))));
    lines
}
