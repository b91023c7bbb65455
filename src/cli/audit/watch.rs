//! `misplaced audit --watch`: prints each finding as it appears and as it is resolved.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use tokio::{
    runtime::Builder,
    time::{MissedTickBehavior, interval},
};

use crate::{
    cli::{Global, Status, output::Output},
    client::{
        cache::Update,
        sync_status::SyncStatus,
        watch::{WatchError, list_and_watch},
    },
    engine::Engine,
    model::{Kind, Kinds, escape_controls},
    output::{FindingChanges, Report, Scope},
};

const PRINT_INTERVAL: Duration = Duration::from_millis(250);

/// Runs until it is interrupted, or until its stdout is closed.
pub fn watch_findings(
    global: &Global,
    kinds: Kinds,
    scope: &Scope,
    output: &Output,
) -> Result<Status> {
    Builder::new_current_thread().enable_all().build()?.block_on(async {
        let cluster = global.connect().await?;
        let statuses: BTreeMap<_, Arc<SyncStatus>> = kinds.iter().map(|kind| (kind, Arc::default())).collect();
        let watches = statuses.iter().map(|(&kind, status)| list_and_watch(cluster.clone(), kind, status.clone()).map(move |update| (kind, update)).boxed());
        let mut updates = stream::select_all(watches);
        let mut ticks = interval(PRINT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let (mut engine, mut changes) = (Engine::new(global.build_policy()), FindingChanges::default());
        let (mut available, mut answered) = (Kinds::empty(), Kinds::empty());
        let (mut printed_revision, mut was_current) = (None, true);
        loop {
            tokio::select! {
                Some((kind, update)) = updates.next() => match update {
                    Ok(Update::Watched(change)) => drop(engine.stage(change)),
                    Ok(Update::Listed(listed)) => {
                        listed.into_iter().for_each(|change| drop(engine.stage(change)));
                        (available, answered) = (available | kind, answered | kind);
                    }
                    Err(WatchError::Unavailable(_)) => (available, answered) = (available - kind, answered | kind),
                    Err(WatchError::Failed(error)) if !answered.contains(kind) => bail!("{}: {}", cluster.server, error.message),
                    Err(WatchError::Failed(_) | WatchError::Expired) => {}
                },
                _ = ticks.tick(), if answered == kinds => {
                    let stale_kind = available.iter().find(|kind| !statuses[kind].is_current(Instant::now()));
                    if std::mem::replace(&mut was_current, stale_kind.is_none()) != stale_kind.is_none() {
                        report_sync_state(&cluster.server, stale_kind)?;
                    }
                    engine.set_available_kinds(available);
                    if was_current && printed_revision.replace(engine.get_revision()) != Some(engine.get_revision()) {
                        engine.evaluate_all();
                        if !output.print_changes(&changes.update(Report::build_in_scope(&engine, scope)))? {
                            return Ok(Status::Clean);
                        }
                    }
                }
            }
        }
    })
}

/// Silence must not look like a cluster in which nothing changes.
fn report_sync_state(server: &str, stale_kind: Option<Kind>) -> io::Result<()> {
    let message = match stale_kind {
        Some(kind) => format!(
            "warning: cannot watch {} on {server}; nothing is printed until the watch recovers",
            kind.get_plural()
        ),
        None => "the watch has recovered".into(),
    };
    writeln!(io::stderr(), "{}", escape_controls(&message))
}
