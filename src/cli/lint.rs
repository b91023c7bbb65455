//! `misplaced lint`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::{
    Global, Status,
    output::{write_data, write_json, write_text, write_yaml},
};
use crate::{
    files::{Manifest, ManifestSet, format_paths},
    lint::UNKNOWN_NAMESPACE,
    model::Object,
    output::{LintReport, Tables},
};

const EXAMPLES: &str = "\
Examples:
  misplaced lint manifests/
  helm template shop ./chart | misplaced lint -
  kustomize build overlays/prod | misplaced lint - --fail-on warning
  misplaced lint app.yaml -o sarif > misplaced.sarif

The exit status is 1 for an error, which is wrong in every cluster. A warning depends on the cluster.
Otherwise it is 2 if an object is malformed.";

/// Check manifests for placement mistakes, with no cluster
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Lint {
    /// Manifests in YAML or JSON, or directories of them; - is stdin
    #[arg(value_name = "FILE", required_unless_present = "files")]
    paths: Vec<PathBuf>,
    /// The same as FILE, as kubectl has it
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The namespace of manifests that name none [default: any]
    #[arg(short, long)]
    namespace: Option<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// The least severe result that makes the exit status 1
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Never,
}

impl Lint {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        let paths = [self.paths, self.files].concat();
        let input = ManifestSet::read(
            &paths,
            self.namespace.as_deref().unwrap_or(UNKNOWN_NAMESPACE),
        )?;
        let creates_pods =
            |manifest: &Manifest| matches!(manifest.object, Object::Workload(_) | Object::Pod(_));
        ensure!(
            input.manifests.iter().any(creates_pods),
            "no workload in {}; expected a Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob or Pod",
            format_paths(&paths)
        );
        let report = LintReport::new(&input, global.get_disabled_checks());
        match self.output {
            Format::Table => write_text(|out, width| {
                Tables {
                    width,
                    ..Tables::default()
                }
                .write_lint(out, &report)
            }),
            Format::Json => write_data(|out| write_json(out, &report)),
            Format::Yaml => write_data(|out| write_yaml(out, &report)),
            Format::Sarif => write_data(|out| write_json(out, &report.to_sarif())),
        }?;
        let is_failed = match self.fail_on {
            FailOn::Error => report.summary.errors > 0,
            FailOn::Warning => !report.results.is_empty(),
            FailOn::Never => false,
        };
        Ok(match (is_failed, report.unknown.is_empty()) {
            (true, _) => Status::Found,
            (false, false) => Status::CouldNotAudit,
            (false, true) => Status::Clean,
        })
    }
}
