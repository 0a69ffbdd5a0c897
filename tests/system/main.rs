//! Tests of the whole: real server processes, disks and QUIC, driven through the SDK and the command line.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test fails by panicking")]

mod applications;
mod backup;
mod balancing;
mod cli;
mod cli_failures;
mod cli_monitor;
mod cli_program;
mod cli_running;
mod credentials;
mod discovery;
mod drain;
mod embedded;
mod failover;
mod feeds;
mod grpc;
mod guarantees_page;
mod health;
mod history;
mod http_access;
mod http_api;
mod layouts;
mod limits;
mod limits_page;
mod membership;
mod membership_changes;
mod membership_learning;
mod membership_observers;
mod membership_returns;
mod migration;
mod probes;
mod protection;
mod protocol;
mod recipes;
mod rules;
mod security;
mod sessions;
mod shell;
mod shop;
mod statistics;
mod support;
mod tree;
mod watches;
mod zookeeper;
mod zookeeper_access;
