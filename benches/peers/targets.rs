//! The lines of the table, and what Rollcall aims at in each.

use crate::results::Figure::{self, *};
use crate::results::Name::{self, *};
use crate::results::Row::{self, *};

const BOTH_PORTS: &[Name] = &[Native, ZkPort];
/// Against whichever is better.
pub const PEERS: &[Name] = &[Zookeeper, Etcd];

#[derive(Clone, Copy)]
pub enum Target {
    /// At least so many times as good as the best of these.
    Times(f64, &'static [Name]),
    /// In the figure's unit.
    Under(f64),
}

pub struct Line {
    pub row: Row,
    pub figure: Figure,
    /// What the figure is, after the row's title.
    pub detail: &'static str,
    pub ports: &'static [Name],
    /// It must meet all.
    pub targets: &'static [Target],
}

const fn line(
    row: Row,
    figure: Figure,
    detail: &'static str,
    ports: &'static [Name],
    targets: &'static [Target],
) -> Line {
    Line { row, figure, detail, ports, targets }
}

pub const LINES: &[Line] = {
    use Target::{Times, Under};
    &[
        line(Register64x16, PerSecond, "writes/s", BOTH_PORTS, &[Times(4.0, PEERS)]),
        line(Register64x16, P99Seconds, "p99", BOTH_PORTS, &[Times(1.0, PEERS)]),
        line(Register64x1, PerSecond, "writes/s", BOTH_PORTS, &[Times(2.0, PEERS)]),
        line(Register64x1, P99Seconds, "p99", BOTH_PORTS, &[]),
        line(Register1x1, MedianSeconds, "median", BOTH_PORTS, &[Times(1.0, PEERS)]),
        line(Register1x1, P99Seconds, "p99", BOTH_PORTS, &[]),
        line(Get, PerSecond, "reads/s", BOTH_PORTS, &[Times(5.0, PEERS)]),
        line(List, PerSecond, "reads/s", BOTH_PORTS, &[Times(3.0, PEERS)]),
        line(Replace1, Seconds, "until all know", &[Native], &[Times(20.0, &[Zookeeper]), Times(2.0, &[Etcd])]),
        line(Replace1, Seconds, "until all know", &[ZkPort], &[Times(2.5, &[Zookeeper])]),
        line(Replace1, Bytes, "sent to each", &[Native], &[Under(1000.0)]),
        line(Replace200, Seconds, "until all know", &[Native], &[Times(2.0, PEERS)]),
        line(Replace200, Seconds, "until all know", &[ZkPort], &[]),
        line(LeaderKilled, Seconds, "longest stall", BOTH_PORTS, &[Times(4.0, PEERS), Under(0.2)]),
        line(LeaderFrozen, Seconds, "longest stall", BOTH_PORTS, &[Times(20.0, &[Zookeeper]), Times(2.0, &[Etcd])]),
        line(Memory, Bytes, "resident", BOTH_PORTS, &[Times(4.0, &[Zookeeper])]),
        line(Restart, Seconds, "a follower", &[Native], &[Times(2.0, PEERS)]),
        line(Restart, WholeClusterSeconds, "all three", &[Native], &[Times(2.0, PEERS)]),
    ]
};

pub fn title(row: Row) -> &'static str {
    match row {
        Register64x16 => "Register and unregister, 64 × 16",
        Register64x1 => "Register and unregister, 64 × 1",
        Register1x1 => "One write at a time",
        Get => "Get 100 bytes, 64 × 16",
        List => "List 100 providers, 64 × 16",
        Replace1 => "Replace 1 of 1,000 providers under 1,000 consumers",
        Replace200 => "Replace 200 at once, amid churn",
        LeaderKilled => "Leader killed",
        LeaderFrozen => "Leader frozen",
        Memory => "A member with 100,000 providers",
        Restart => "Restart with 1,000,000 nodes",
    }
}

/// Whether the table has a place for this contender in this row.
pub fn needs(row: Row, name: Name) -> bool {
    PEERS.contains(&name) || LINES.iter().any(|line| line.row == row && line.ports.contains(&name))
}
