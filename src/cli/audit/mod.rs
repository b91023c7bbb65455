//! `misplaced audit`

mod watch;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{
    Global, Status, global::build_check_parser, input::Input, output::Output, scope::ScopeFlags,
};
use crate::{
    model::{Check, Checks, Kind},
    output::{Report, Scope, Tables},
    resources::registry::get_listed_kinds,
};

const EXAMPLES: &str = "\
Examples:
  misplaced audit
  misplaced audit -n shop -l app=web -o wide
  misplaced audit --check SingleDomain --fail-on advisory
  misplaced audit --watch
  misplaced audit -f dump.json";

/// Check every running pod once
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Audit {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    scope: ScopeFlags,
    /// Report these checks only
    #[arg(long, value_delimiter = ',', value_parser = build_check_parser(), ignore_case = true)]
    check: Vec<Check>,
    #[command(flatten)]
    output: Output,
    /// The least severe finding that makes the exit status 1
    #[arg(long, value_name = "LEVEL", default_value = "violation")]
    fail_on: FailOn,
    /// Keep running, and print each finding as it appears and as it is resolved
    #[arg(short, long, conflicts_with_all = ["files", "fail_on"])]
    watch: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Violation,
    Advisory,
    Never,
}

impl Audit {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        let checks = if self.check.is_empty() {
            Checks::all()
        } else {
            self.check.into_iter().collect()
        };
        let scope = Scope {
            checks,
            ..self.scope.to_scope()
        };
        let kinds = get_listed_kinds() - Kind::PodDisruptionBudget;
        if self.watch {
            return watch::watch_findings(global, kinds, &scope, &self.output);
        }
        let loaded = self.scope.load_cluster(&self.input, global, kinds)?;
        let mut engine = loaded.engine;
        let mut report = Report::build_in_scope(&engine, &scope);
        report.add_pending_pods(&mut engine, &scope);
        report.summary.files = loaded.file_counts.filter(|counts| !counts.is_single_file());
        self.output.print(&report, Tables::write_report)?;
        Ok(Status::from_has_found(match self.fail_on {
            FailOn::Violation => report.summary.violations > 0,
            FailOn::Advisory => !report.findings.is_empty(),
            FailOn::Never => false,
        }))
    }
}
