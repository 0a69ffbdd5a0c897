//! The results as Markdown.

use clap::ValueEnum;

use crate::results::{Figure, Name, Record, Results, Row};
use crate::targets::{LINES, Line, PEERS, Target, title};

const NOT_RUN: &str = "–";

pub fn print(results: &Results) {
    if results.is_trial {
        println!("**These figures mean nothing: they come from `--quick` or from a debug build.**\n");
    }
    print_comparison(results);
    print_cpu(results);
    Name::value_variants().iter().for_each(|name| print_notes(results, *name));
}

fn print_comparison(results: &Results) {
    println!("Medians, with the lowest and highest in brackets. A ratio above 1 is in Rollcall's favour.\n");
    let peers = PEERS.iter().map(|peer| {
        let version = results.of(*peer).find_map(|(_, record)| record.version.as_ref());
        version.map_or(label(*peer).into(), |version| format!("{} {version}", label(*peer)))
    });
    println!("| Work | Port | Rollcall | {} | Ratio | Target | Met |", joined(peers, " | "));
    println!("{}|", "|---".repeat(8));
    for (line, &port) in LINES.iter().flat_map(|line| line.ports.iter().map(move |port| (line, port))) {
        let names = [&[port], PEERS].concat();
        if names.iter().any(|name| results.get(*name, line.row).is_some()) {
            let cells = joined(names.iter().map(|name| spread(results, line, *name)), " | ");
            let port_label = if port == Name::Native { "native" } else { "ZooKeeper" };
            println!(
                "| {}: {} | {port_label} | {cells} | {} |",
                title(line.row),
                line.detail,
                verdict(results, line, port)
            );
        }
    }
}

fn print_cpu(results: &Results) {
    let names = Name::value_variants();
    println!("\nCPU time for one operation or replacement: the three servers together + the load.\n");
    println!("| Work | {} |", joined(names.iter().map(|name| label(*name).into()), " | "));
    println!("{}|", "|---".repeat(5));
    for &row in Row::value_variants() {
        let cell = |name: &Name| {
            let record = results.get(*name, row)?;
            let measured = record.outcome.as_ref().ok().filter(|measured| measured.operations > 0)?;
            let each = |seconds| amount(Figure::Seconds, seconds / measured.operations as f64);
            Some(format!("{} + {}{}", each(measured.cpu.servers), each(measured.cpu.load), age(results, record)))
        };
        if names.iter().any(|name| cell(name).is_some()) {
            let cells = names.iter().map(|name| cell(name).unwrap_or(NOT_RUN.into()));
            println!("| {} | {} |", title(row), joined(cells, " | "));
        }
    }
    println!();
}

fn print_notes(results: &Results, name: Name) {
    let earlier = || results.of(name).filter(|(_, record)| !record.is_new).map(|(_, record)| &record.time);
    if let Some((first, last)) = earlier().min().zip(earlier().max()) {
        let mark = if results.new_records().next().is_some() { "† " } else { "" };
        println!("- {mark}{}: measured earlier, between {first} and {last}.", label(name));
    }
    for (row, record) in results.of(name) {
        let (who, work) = (label(name), title(row));
        match &record.outcome {
            Err(cause) => println!("- {who} failed \"{work}\": `` {} ``", cause.replace('\n', " ")),
            Ok(measured) if measured.needless_election => println!("- {who} changed its leader during \"{work}\"."),
            Ok(_) => {}
        }
    }
}

fn label(name: Name) -> &'static str {
    match name {
        Name::Native => "Rollcall, native",
        Name::ZkPort => "Rollcall, ZooKeeper port",
        Name::Zookeeper => "ZooKeeper",
        Name::Etcd => "etcd",
    }
}

/// Marks an earlier run's figure among this run's.
fn age(results: &Results, record: &Record) -> &'static str {
    if !record.is_new && results.new_records().next().is_some() { " †" } else { "" }
}

/// The lowest, the median and the highest.
fn summary(results: &Results, line: &Line, name: Name) -> Option<[f64; 3]> {
    let mut samples = results.get(name, line.row)?.outcome.as_ref().ok()?.samples.get(&line.figure)?.clone();
    samples.sort_by(f64::total_cmp);
    let last = samples.len() - 1;
    Some([samples[0], samples[last / 2].midpoint(samples[last.div_ceil(2)]), samples[last]])
}

fn spread(results: &Results, line: &Line, name: Name) -> String {
    let Some(record) = results.get(name, line.row) else { return NOT_RUN.into() };
    let text = summary(results, line, name).map_or("failed".into(), |[low, median, high]| {
        let (size, _) = unit(line.figure, median);
        format!("{} ({}–{})", amount(line.figure, median), number(low / size), number(high / size))
    });
    text + age(results, record)
}

/// The cells for the ratio, the target and whether it is met.
fn verdict(results: &Results, line: &Line, port: Name) -> String {
    let median = |name| summary(results, line, name).map(|[_, median, _]| median);
    // Against the best of the rivals, which is known only if all have a figure.
    let ratio = |rivals: &[Name]| {
        let against = |rival: &Name| {
            let (ours, theirs) = (median(port)?, median(*rival)?);
            Some((if line.figure == Figure::PerSecond { ours / theirs } else { theirs / ours }, *rival))
        };
        rivals.iter().map(against).collect::<Option<Vec<_>>>()?.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let (mut ratios, mut targets, mut met) = (Vec::new(), Vec::new(), Vec::new());
    for target in line.targets {
        match *target {
            Target::Times(times, rivals) => {
                ratios.push(ratio(rivals));
                targets.push(if let [only] = rivals {
                    format!("{times}× {}", label(*only))
                } else {
                    format!("{times}×")
                });
                met.push(ratio(rivals).map(|(ratio, _)| ratio >= times));
            }
            Target::Under(limit) => {
                targets.push(format!("under {}", amount(line.figure, limit)));
                met.push(median(port).map(|ours| ours < limit));
            }
        }
    }
    if ratios.is_empty() {
        ratios.push(ratio(PEERS));
    }
    let show = |(ratio, rival)| format!("{}× {}", number(ratio), label(rival));
    let ratios = ratios.into_iter().map(|ratio| ratio.map_or(NOT_RUN.into(), show));
    let met = met.iter().map(|met| met.map_or("unknown", |met| if met { "yes" } else { "**no**" }).into());
    format!("{} | {} | {}", joined(ratios, "; "), targets.join("; "), joined(met, "; "))
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

fn amount(figure: Figure, value: f64) -> String {
    let (size, suffix) = unit(figure, value);
    number(value / size) + suffix
}

fn unit(figure: Figure, value: f64) -> (f64, &'static str) {
    let units: &[_] = match figure {
        Figure::PerSecond => &[(1.0, "")],
        Figure::Bytes => &[(1.0, " B"), (1e3, " KB"), (1e6, " MB")],
        _ => &[(1e-6, " µs"), (1e-3, " ms"), (1.0, " s")],
    };
    *units.iter().rfind(|(size, _)| value >= *size).unwrap_or(&units[0])
}

/// To three significant digits, with commas between thousands.
fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap();
    let mut text = rounded.to_string();
    if rounded >= 1000.0 {
        (1..text.len()).rev().skip(2).step_by(3).for_each(|place| text.insert(place, ','));
    }
    text
}
