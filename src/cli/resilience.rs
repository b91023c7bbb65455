//! `misplaced resilience`

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use k8s_openapi::jiff::Timestamp;

use super::{
    Global, Status,
    input::{Input, with_progress},
    output,
    scope::ScopeFlags,
    selector,
};
use crate::{
    index::Index,
    model::{Name, Outcome, ZONE},
    output::{
        Tables, format_truncated_list,
        resilience::{Detail, Page, ResilienceReport, list_workloads_in_scope, write_csv},
    },
    resources::registry::get_listed_kinds,
    simulation::resilience::Options,
};

const EXAMPLES: &str = "\
Examples:
  misplaced resilience
  misplaced resilience -n shop -o wide --fail-on interrupted
  misplaced resilience --topology-key example.com/rack --max-new-nodes 10
  misplaced resilience -o html > resilience.html

The exit status is 1 if an outcome is as bad as --fail-on. Otherwise it is 2 if a result is unknown.";

/// Show which workloads survive each node's and zone's failure, each drain and their own rollout
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Resilience {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    scope: ScopeFlags,
    /// The node label whose values fail together [default: topology.kubernetes.io/zone]
    #[arg(long, value_name = "KEY", value_parser = selector::parse_key)]
    topology_key: Option<Name>,
    /// Add up to this many nodes in each simulation, as an autoscaler would
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    max_new_nodes: u32,
    /// The least severe outcome that makes the exit status 1
    #[arg(
        long,
        value_name = "OUTCOME",
        default_value = "down",
        ignore_case = true
    )]
    fail_on: FailOn,
    /// The format: the workloads at risk, every workload, data, or a page
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// Print only the rows of a table
    #[arg(long)]
    no_headers: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Down,
    Blocked,
    Interrupted,
    Degraded,
    Unknown,
    Never,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
    Html,
}

impl Resilience {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        let mut loaded = self
            .scope
            .load_cluster(&self.input, global, get_listed_kinds())?;
        let read_at = Timestamp::now();
        let options = self.build_options(loaded.engine.get_index())?;
        let threshold = self.fail_on.get_outcome();
        // The table lists an interrupted single replica only if that decides the exit status.
        let detail = match self.output {
            Format::Table if threshold < Some(Outcome::Interrupted) => Detail::Risks,
            _ => Detail::Everything,
        };
        let (finished_count, total_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let record_progress = |finished, total| {
            finished_count.fetch_max(finished, Relaxed);
            total_count.store(total, Relaxed);
        };
        let describe_progress = || match total_count.load(Relaxed) {
            0 => "simulating".into(),
            total => format!(
                "ran {} of {total} simulations",
                finished_count.load(Relaxed)
            ),
        };
        let report = with_progress(describe_progress, || {
            ResilienceReport::build(&mut loaded.engine, &options, detail, &record_progress)
        });

        match self.output {
            Format::Json => output::write_data(|out| output::write_json(out, &report)),
            Format::Yaml => output::write_data(|out| output::write_yaml(out, &report)),
            Format::Csv => output::write_data(|out| write_csv(out, &report)),
            Format::Html => {
                let provenance = self.describe_provenance(loaded.get_server(), read_at);
                output::write_data(|out| {
                    Page::new(loaded.engine.get_index(), &report, provenance).write_html(out)
                })
            }
            Format::Table | Format::Wide => output::write_text(|out, width| {
                let tables = Tables {
                    wide: self.output == Format::Wide,
                    width,
                    hides_headers: self.no_headers,
                };
                tables.write_resilience(out, &report)
            }),
        }?;
        Ok(
            if threshold.is_some_and(|outcome| report.has_outcome_as_bad_as(outcome)) {
                Status::Found
            } else if report.has_unknown_results() {
                Status::CouldNotAudit
            } else {
                Status::Clean
            },
        )
    }

    /// What was read and when, and the flags that change the outcomes or limit the report.
    fn describe_provenance(&self, server: Option<&str>, read_at: Timestamp) -> String {
        let files = &self.input.files;
        let source = server.map_or_else(
            || format_truncated_list(files.iter().map(|path| path.display()), files.len(), ", "),
            Into::into,
        );
        let mut parts = vec![format!("{source}, read {}", read_at.strftime("%F %R UTC"))];
        let scope = self.scope.to_scope();
        parts.extend(scope.namespace.map(|name| format!("namespace {name}")));
        parts.extend(scope.selector.as_ref().map(ToString::to_string));
        parts.extend(
            (self.max_new_nodes > 0).then(|| format!("--max-new-nodes {}", self.max_new_nodes)),
        );
        parts.join(" · ")
    }

    fn build_options(&self, index: &Index) -> Result<Options> {
        let workloads = list_workloads_in_scope(index, &self.scope.to_scope());
        if let Some(key) = &self.topology_key {
            let is_used = index
                .get_nodes()
                .iter()
                .any(|node| node.labels.get(key).is_some());
            ensure!(is_used, "--topology-key: no node has the label {key}");
        }
        Ok(Options {
            topology_key: self.topology_key.clone().unwrap_or_else(|| ZONE.clone()),
            max_new_nodes: self.max_new_nodes,
            skips_unrelated_nodes: workloads.is_some(),
            workloads,
            records_impacts: self.output == Format::Html,
            ..Options::default()
        })
    }
}

impl FailOn {
    fn get_outcome(self) -> Option<Outcome> {
        match self {
            Self::Down => Some(Outcome::Down),
            Self::Blocked => Some(Outcome::Blocked),
            Self::Interrupted => Some(Outcome::Interrupted),
            Self::Degraded => Some(Outcome::Degraded),
            Self::Unknown => Some(Outcome::Unknown),
            Self::Never => None,
        }
    }
}
