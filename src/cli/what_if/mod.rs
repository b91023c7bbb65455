//! `misplaced what-if`

mod apply;
mod edits;
mod request;

use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use clap::{Args, Subcommand, value_parser};
use itertools::Itertools;

use self::{
    edits::{Edit, split_words},
    request::Request,
};
use super::{Global, Status, input::Input, output::Output, targets::Selection};
use crate::{
    model::{Kind, Kinds},
    output::{Tables, WhatIfReport},
    resources::registry::get_listed_kinds,
    simulation::MAX_REPLICAS,
};

const EXAMPLES: &str = "\
Examples:
  misplaced what-if drain node-3 && kubectl drain node-3 --ignore-daemonsets --delete-emptydir-data
  misplaced what-if drain -l pool=general --rolling --surge 1
  misplaced what-if fail nodes -l topology.kubernetes.io/zone=a
  misplaced what-if restart -n shop deployment/web
  misplaced what-if scale -n shop deployment/web --replicas=12 --max-new-nodes 3
  helm template shop ./chart | misplaced what-if apply -n shop -
  misplaced what-if label node/node-1 pool=general gpu-
  misplaced what-if taint node node-1 dedicated=db:NoSchedule

The exit status is 1 if the change would add a violation, block an eviction, or strand or lose a pod.
Otherwise it is 2 if a result is unknown.";

/// Simulate a change as the scheduler and the controllers would run it, without making it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct WhatIf {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    /// Add up to this many nodes for pods that fit nowhere, as an autoscaler would
    #[arg(long, global = true, value_name = "COUNT", default_value_t = 0)]
    max_new_nodes: u32,
    /// Accepted for kubectl's sake: labels and taints are always overwritten
    #[arg(long, global = true, hide = true)]
    overwrite: bool,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Verb(Verb),
    /// Create or update objects from manifests, as kubectl apply does
    #[command(after_help = EXAMPLES)]
    Apply {
        /// Manifests in YAML or JSON, or directories of them; - is stdin
        #[arg(value_name = "FILE")]
        manifests: Vec<PathBuf>,
    },
}

#[derive(Subcommand)]
enum Verb {
    /// Cordon nodes and evict their pods, as kubectl drain does
    #[command(after_help = EXAMPLES)]
    Drain {
        #[command(flatten)]
        objects: Objects,
        /// Also evict pods that have no controller
        #[arg(long)]
        force: bool,
        /// Drain one node after another and replace each by a new one, as an upgrade does
        #[arg(long)]
        rolling: bool,
        /// With --rolling, add this many new nodes first
        #[arg(long, value_name = "COUNT", default_value_t = 0, requires = "rolling")]
        surge: usize,
        /// Accepted for kubectl's sake: DaemonSet pods always stay
        #[arg(long, hide = true)]
        ignore_daemonsets: bool,
        /// Accepted for kubectl's sake: pods with emptyDir volumes are always evicted
        #[arg(long, hide = true)]
        delete_emptydir_data: bool,
    },
    /// Make nodes unreachable, as an outage does
    #[command(after_help = EXAMPLES)]
    Fail(Objects),
    /// Mark nodes unschedulable
    #[command(after_help = EXAMPLES)]
    Cordon(Objects),
    /// Mark nodes schedulable
    #[command(after_help = EXAMPLES)]
    Uncordon(Objects),
    /// Delete nodes or pods
    #[command(after_help = EXAMPLES)]
    Delete(Objects),
    /// Set (KEY=VALUE) or remove (KEY-) labels of nodes, pods or namespaces
    #[command(after_help = EXAMPLES)]
    Label(Objects),
    /// Set (KEY[=VALUE]:EFFECT) or remove (KEY[:EFFECT]-) taints of nodes
    #[command(after_help = EXAMPLES)]
    Taint(Objects),
    /// Roll out Deployments, StatefulSets or DaemonSets, as kubectl rollout restart does
    #[command(after_help = EXAMPLES)]
    Restart(Objects),
    /// Set the replica count of Deployments or StatefulSets
    #[command(after_help = EXAMPLES)]
    Scale {
        #[command(flatten)]
        objects: Objects,
        /// The new replica count
        #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(..=i64::from(MAX_REPLICAS)))]
        replicas: u32,
    },
}

#[derive(Args)]
struct Objects {
    /// KIND/NAME... or KIND NAME..., and for label and taint then the changes
    #[arg(value_name = "ARG")]
    words: Vec<String>,
}

impl WhatIf {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        let report = match &self.command {
            Command::Verb(verb) => self.predict_verb(global, verb)?,
            Command::Apply { manifests } => self.predict_apply(global, manifests)?,
        };
        self.output.print(&report, Tables::write_what_if)?;
        Ok(match (report.is_harmful(), report.has_unknown_results()) {
            (true, _) => Status::Found,
            (false, true) => Status::CouldNotAudit,
            (false, false) => Status::Clean,
        })
    }

    fn predict_verb(&self, global: &Global, verb: &Verb) -> Result<WhatIfReport> {
        let (words, edits) = verb.parse_words()?;
        let targets = self
            .selection
            .parse_targets(words, verb.get_target_kinds())?;
        let mut loaded = self.input.load(global, get_listed_kinds())?;
        let objects = self.selection.find_objects(&loaded, &targets)?;
        let Request {
            action,
            edits,
            operation,
        } = Request::new(loaded.engine.get_index(), verb, objects, &edits)?;
        Ok(WhatIfReport::predict(
            &mut loaded.engine,
            action,
            edits,
            |_| operation,
            self.max_new_nodes,
        ))
    }
}

impl Verb {
    fn get_target_kinds(&self) -> Kinds {
        match self {
            Self::Drain { .. }
            | Self::Fail(_)
            | Self::Cordon(_)
            | Self::Uncordon(_)
            | Self::Taint(_) => Kind::Node.into(),
            Self::Delete(_) => Kind::Node | Kind::Pod,
            Self::Label(_) => Kind::REQUIRED,
            Self::Restart(_) => Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet,
            Self::Scale { .. } => Kind::Deployment | Kind::StatefulSet,
        }
    }

    /// The words that name objects, and the edits that the other words describe.
    fn parse_words(&self) -> Result<(&[String], Vec<Edit>)> {
        let (words, parse_edit, syntax): (_, fn(&str) -> _, _) = match self {
            Self::Label(objects) => (&objects.words, Edit::parse_label, "KEY=VALUE or KEY-"),
            Self::Taint(objects) => (
                &objects.words,
                Edit::parse_taint,
                "KEY[=VALUE]:EFFECT or KEY[:EFFECT]-",
            ),
            Self::Drain { objects, .. }
            | Self::Scale { objects, .. }
            | Self::Fail(objects)
            | Self::Cordon(objects)
            | Self::Uncordon(objects)
            | Self::Delete(objects)
            | Self::Restart(objects) => return Ok((&objects.words, Vec::new())),
        };
        let (names, edits) = split_words(words);
        ensure!(!edits.is_empty(), "give at least one {syntax}");
        Ok((
            names,
            edits
                .iter()
                .map(|word| parse_edit(word))
                .try_collect()
                .map_err(Error::msg)?,
        ))
    }
}
