//! Loads the cluster, live or from files, into a fully evaluated engine.

use std::{
    io::{self, IsTerminal, Write},
    mem::ManuallyDrop,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use clap::Args;
use tokio::runtime::{Builder, Runtime};

use super::Global;
use crate::{
    client::{cluster::Cluster, listing::ListError, read_batching},
    engine::Engine,
    files,
    model::{Kind, Kinds, Name},
    progress::Progress,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Input {
    /// Read a JSON or YAML dump, or a directory of them, instead of the cluster; - is stdin
    #[arg(short = 'f', long = "filename", value_name = "FILE", global = true)]
    pub files: Vec<PathBuf>,
}

/// The namespace to read if the user may not read them all.
#[derive(Clone, Copy)]
pub enum Fallback<'a> {
    None,
    Namespace(&'a str),
    ContextNamespace,
}

pub struct Loaded {
    /// The process is about to end, and freeing a large index would only keep the user waiting.
    pub engine: ManuallyDrop<Engine>,
    /// The namespace that kubectl would assume.
    pub namespace: Name,
    /// `None` for a live cluster.
    pub file_counts: Option<files::FileCounts>,
    /// `None` for files.
    connection: Option<Connection>,
}

struct Connection {
    cluster: Cluster,
    runtime: Runtime,
    /// The kinds that were requested so far, and those of them that could be listed.
    requested_kinds: Kinds,
    available_kinds: Kinds,
    /// The only namespace that the user may read, if they may not read all.
    visible_namespace: Option<String>,
}

impl Input {
    /// Lists `kinds` from the cluster. Files are read whole, regardless of `kinds`.
    pub fn load(&self, global: &Global, kinds: Kinds) -> Result<Loaded> {
        self.load_with_fallback(global, kinds, Fallback::None)
    }

    /// As `load`, but reads only the `fallback` namespace if the user may not read them all.
    pub fn load_with_fallback(
        &self,
        global: &Global,
        kinds: Kinds,
        fallback: Fallback,
    ) -> Result<Loaded> {
        let mut engine = ManuallyDrop::new(Engine::new(global.build_policy()));
        if self.files.is_empty() {
            return Loaded::from_cluster(engine, global, kinds, fallback);
        }
        let progress = Progress::default();
        let status = || format!("read {} MiB", progress.get() >> 20);
        let file_counts = with_progress(status, || {
            let dump = files::read(&self.files, &progress)?;
            for change in dump.changes {
                engine.stage(change);
            }
            engine.set_available_kinds(dump.kinds);
            engine.evaluate_all();
            anyhow::Ok(dump.file_counts)
        })?;
        Ok(Loaded {
            engine,
            namespace: "default".into(),
            file_counts: Some(file_counts),
            connection: None,
        })
    }
}

impl Loaded {
    /// The API server's URL. `None` for files.
    pub fn get_server(&self) -> Option<&str> {
        self.connection
            .as_ref()
            .map(|connection| &*connection.cluster.server)
    }

    fn from_cluster(
        engine: ManuallyDrop<Engine>,
        global: &Global,
        kinds: Kinds,
        fallback: Fallback,
    ) -> Result<Self> {
        let runtime = read_batching::build_runtime(&mut Builder::new_current_thread())?;
        let cluster = runtime.block_on(global.connect())?;
        let mut loaded = Self {
            engine,
            namespace: cluster.client.default_namespace().into(),
            file_counts: None,
            connection: Some(Connection {
                cluster,
                runtime,
                requested_kinds: Kinds::empty(),
                available_kinds: Kinds::empty(),
                visible_namespace: None,
            }),
        };
        let Err(error) = loaded.load_kinds(kinds) else {
            return Ok(loaded);
        };
        let Some(ListError::Forbidden {
            kinds: forbidden, ..
        }) = error.downcast_ref()
        else {
            return Err(error);
        };
        let namespace = match fallback {
            _ if *forbidden == Kind::Node => return Err(error),
            Fallback::None => bail!(
                "{error:#} With rights in one namespace, use audit -n, explain or resilience -n."
            ),
            Fallback::Namespace(name) => name.into(),
            Fallback::ContextNamespace => loaded.namespace.to_string(),
        };
        loaded.engine.limit_to_one_namespace();
        loaded
            .connection
            .iter_mut()
            .for_each(|connection| connection.visible_namespace = Some(namespace.clone()));
        loaded.load_kinds(kinds)?;
        Ok(loaded)
    }

    /// Lists those of `kinds` that were not requested before, on the same connection, and evaluates again.
    /// It does nothing for files. A failed list is a `ListError`.
    pub fn load_kinds(&mut self, kinds: Kinds) -> Result<()> {
        let Some(connection) = &mut self.connection else {
            return Ok(());
        };
        let (cluster, progress) = (&connection.cluster, Progress::default());
        let status = || format!("read {} objects", progress.get());
        with_progress(status, || {
            let lists = cluster.list_kinds(
                kinds - connection.requested_kinds,
                connection.visible_namespace.as_deref(),
                &progress,
            );
            let listing = connection
                .runtime
                .block_on(lists)
                .context(cluster.server.clone())?;
            connection.requested_kinds |= kinds;
            connection.available_kinds |= listing.available;
            self.engine.set_available_kinds(connection.available_kinds);
            for change in listing.into_changes() {
                self.engine.stage(change);
            }
            self.engine.evaluate_all();
            Ok(())
        })
    }
}

/// On a terminal, shows `status` for as long as `work` takes, unless that is only a moment.
pub fn with_progress<T>(status: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut shown = String::new();
            while done.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                shown = format!("misplaced: {}", status());
                let _ = write!(io::stderr(), "\r{shown}");
            }
            if !shown.is_empty() {
                let _ = write!(io::stderr(), "\r{}\r", " ".repeat(shown.len()));
            }
        });
        work()
    })
}
