//! `misplaced run`

use std::{env, io, net::SocketAddr, panic, process, time::Duration};

use anyhow::Result;
use clap::{Args, ValueEnum, builder::BoolishValueParser};
use k8s_openapi::jiff::SignedDuration;
use tokio::runtime::Builder;
use tracing::{Level, error};
use tracing_subscriber::{
    Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

use super::{Global, Status, selector};
use crate::{
    client::read_batching,
    controller::{self, LeaderElectionConfig, Options, ResilienceConfig},
    model::{Name, ZONE},
};

const EXAMPLES: &str = "\
Examples:
  misplaced run
  misplaced run --listen 0.0.0.0:8080 --leader-elect --log-format json";

/// Watch the cluster, and report drift and risks as Events and Prometheus metrics
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(
        long,
        env = "MISPLACED_LISTEN",
        value_name = "IP:PORT",
        default_value = "127.0.0.1:8080"
    )]
    listen: SocketAddr,
    /// How long a violation must last to get an Event
    #[arg(long, env = "MISPLACED_EVENT_DELAY", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    event_delay: Duration,
    /// Write Events only while holding a Lease, so that several replicas can run
    #[arg(long, env = "MISPLACED_LEADER_ELECT", value_parser = BoolishValueParser::new())]
    leader_elect: bool,
    /// The Lease's name
    #[arg(
        long,
        env = "MISPLACED_LEASE_NAME",
        value_name = "NAME",
        default_value = "misplaced"
    )]
    lease_name: String,
    /// The Lease's namespace [default: the context's, or the pod's own]
    #[arg(long, env = "MISPLACED_LEASE_NAMESPACE", value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// This replica's name in the Lease and in Events; a random suffix is added [default: $HOSTNAME]
    #[arg(long, env = "MISPLACED_IDENTITY", value_name = "NAME")]
    identity: Option<String>,
    /// The most misplaced_pod_info series to serve
    #[arg(
        long,
        env = "MISPLACED_MAX_POD_SERIES",
        value_name = "COUNT",
        default_value_t = 5000
    )]
    max_pod_series: usize,
    /// Do not simulate node failures, zone failures, drains and rollouts
    #[arg(long, env = "MISPLACED_DISABLE_RESILIENCE", value_parser = BoolishValueParser::new())]
    disable_resilience: bool,
    /// The node label whose values are the zones that fail, such as a rack label
    #[arg(long, env = "MISPLACED_TOPOLOGY_KEY", value_name = "KEY", default_value = &**ZONE, value_parser = selector::parse_key)]
    topology_key: Name,
    /// How many nodes each simulation may add, as an autoscaler would
    #[arg(
        long,
        env = "MISPLACED_MAX_NEW_NODES",
        value_name = "COUNT",
        default_value_t = 0
    )]
    max_new_nodes: u32,
    /// The most misplaced_workload_risk series to serve
    #[arg(
        long,
        env = "MISPLACED_MAX_RISK_SERIES",
        value_name = "COUNT",
        default_value_t = 5000
    )]
    max_risk_series: usize,
    /// How to write the log, which goes to stderr
    #[arg(
        long,
        env = "MISPLACED_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
    /// One of error, warn, info, debug and trace
    #[arg(
        long,
        env = "MISPLACED_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = if text == "0" {
        Some(SignedDuration::ZERO)
    } else {
        text.parse().ok()
    };
    parsed
        .and_then(|duration| duration.try_into().ok())
        .filter(|duration| *duration <= Duration::from_hours(24))
        .ok_or("expected a duration of at most 24h, such as 30s or 2m")
}

impl Run {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        self.start_logging();
        exit_on_panic();
        let hostname = self
            .identity
            .or_else(|| env::var("HOSTNAME").ok())
            .unwrap_or_else(|| "misplaced".into());
        let options = Options {
            listen: self.listen,
            event_delay: self.event_delay,
            max_pod_series: self.max_pod_series,
            identity: format!("{hostname}_{:08x}", fastrand::u32(..)),
            leader_election: self.leader_elect.then_some(LeaderElectionConfig {
                lease_name: self.lease_name,
                lease_namespace: self.lease_namespace,
            }),
            resilience: (!self.disable_resilience).then(|| ResilienceConfig {
                topology_key: self.topology_key,
                max_new_nodes: self.max_new_nodes,
                max_risk_series: self.max_risk_series,
            }),
            policy: global.build_policy(),
        };
        // A second worker would be woken for each chunk of a list. Evaluation has its own thread.
        let runtime = read_batching::build_runtime(Builder::new_multi_thread().worker_threads(1))?;
        let result =
            runtime.block_on(async { controller::run(global.connect().await?, options).await });
        runtime.shutdown_background();
        result.map(|()| Status::Clean)
    }

    fn start_logging(&self) {
        let use_color = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let layer = fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let layer = match self.log_format {
            LogFormat::Text => layer.with_ansi(use_color).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        // Only this crate's lines: kube logs a response that it cannot decode, with its pods' environments.
        let own_target = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        tracing_subscriber::registry()
            .with(layer.with_filter(own_target))
            .init();
    }
}

/// Otherwise a panic ends one task or thread, and the process passes its probes without updating results.
fn exit_on_panic() {
    panic::set_hook(Box::new(|panic| {
        error!("{panic}");
        process::exit(Status::CouldNotAudit as i32);
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_panics_ends_the_process() {
        const CHILD: &str = "MISPLACED_TEST_PANIC";
        if env::var_os(CHILD).is_some() {
            exit_on_panic();
            let runtime = tokio::runtime::Runtime::new().unwrap();
            runtime
                .block_on(runtime.spawn(async { panic!("a detached task") }))
                .unwrap_err();
            return;
        }
        let mut child = process::Command::new(env::current_exe().unwrap());
        let output = child
            .arg("a_task_that_panics_ends_the_process")
            .env(CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
    }
}
