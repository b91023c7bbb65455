//! What a platform team installs: the chart, the image, the alerts and the dashboard.

mod alerts;
mod chart;
mod dashboard;
mod exposition;
mod grafana;
mod healthy_cluster;
mod image;
mod install;
mod monitoring;
mod pending_alerts;
mod prometheus;
mod rendering;
mod repository;
mod risk_alerts;
mod timeline;
mod webhook;

const BINARY: &str = env!("CARGO_BIN_EXE_misplaced");
