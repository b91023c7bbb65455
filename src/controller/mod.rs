//! `misplaced run`: watches the cluster, and reports findings as metrics and Events.
//!
//! The informers, the HTTP server, the Event writer and the leader election are tasks on the runtime.
//! The evaluator is a thread that owns the engine. The tasks read only what it has published, so none
//! of them waits for evaluation. The simulator is a thread that computes resilience from its snapshots.

mod cause;
mod context;
mod deduplicating_logger;
mod evaluator;
mod event;
mod event_tracker;
mod event_writer;
mod informers;
mod input_queue;
mod leader_election;
mod metrics;
mod note;
mod optional_kinds;
mod published_results;
mod risk_summary;
mod server;
mod simulator;

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
pub use leader_election::LeaderElectionConfig;
pub use simulator::ResilienceConfig;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing::info;

use self::{context::ControllerContext, evaluator::Evaluator, leader_election::LeaderElector};
use crate::{client::cluster::Cluster, engine::Policy};

pub struct Options {
    pub listen: SocketAddr,
    pub event_delay: Duration,
    pub max_pod_series: usize,
    pub identity: String,
    pub leader_election: Option<LeaderElectionConfig>,
    pub policy: Policy,
    /// `None` disables the resilience series.
    pub resilience: Option<ResilienceConfig>,
}

/// Runs until SIGTERM or SIGINT. Its threads end with the process.
pub async fn run(cluster: Cluster, options: Options) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = TcpListener::bind(options.listen).await.map_err(|error| {
        anyhow!(
            "cannot listen on {}: {error}. Free that address, or choose another with --listen.",
            options.listen
        )
    })?;
    info!(address = %listener.local_addr()?, "listening");
    info!(
        server = cluster.server,
        version = env!("CARGO_PKG_VERSION"),
        identity = options.identity,
        "starting"
    );
    let context = Arc::new(ControllerContext::new(&options)?);
    let elector = options
        .leader_election
        .map(|config| LeaderElector::new(&cluster.client, config, &options.identity));

    let (snapshot_sender, snapshot_receiver) = mpsc::channel();
    let evaluator_context = context.clone();
    spawn_thread("evaluator", move || {
        Evaluator::new(options.policy, snapshot_sender, evaluator_context).run()
    })?;
    if let Some(config) = options.resilience {
        let context = context.clone();
        spawn_thread("simulator", move || {
            simulator::run_simulator(config, snapshot_receiver, context)
        })?;
    }

    let mut tasks = JoinSet::new();
    tasks.spawn(server::serve_http(listener, context.clone()));
    tasks.spawn(informers::run_informers(cluster.clone(), context.clone()));
    tasks.spawn(event_writer::write_events(
        cluster.client,
        options.identity,
        context.clone(),
    ));
    if let Some(elector) = elector.clone() {
        tasks.spawn(elector.run_election(context));
    }
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        Some(result) = tasks.join_next() => {
            result.context("a controller task failed")?;
            bail!("a controller task returned before shutdown");
        }
    }
    info!("stopping");
    tasks.shutdown().await;
    if let Some(elector) = elector {
        elector.release_lease().await;
    }
    Ok(())
}

fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().name(name.into()).spawn(body);
    spawned.with_context(|| format!("cannot start the {name} thread"))?;
    Ok(())
}
