//! `misplaced plan`

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::{Global, Status, input::Input, output, scope::ScopeFlags};
use crate::{
    output::{ConnectionFlags, PlanReport, Tables},
    resources::registry::get_listed_kinds,
};

const EXAMPLES: &str = "\
Examples:
  misplaced plan
  misplaced plan -n shop -l app=web -o json
  misplaced plan -n shop -o shell > repair.sh

misplaced evicts nothing. The exit status is 1 if the plan leaves a violation.";

/// List the evictions that repair findings and single points of failure, each one simulated
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    scope: ScopeFlags,
    /// The format: tables, data, or a Bash script that runs the steps
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
    Shell,
}

impl Plan {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        let mut loaded = self
            .scope
            .load_cluster(&self.input, global, get_listed_kinds())?;
        let scope = self.scope.to_scope();
        let report = PlanReport::build(&mut loaded.engine, &scope);
        let flags = ConnectionFlags(global.get_connection_options().to_kubectl_args());
        match self.output {
            Format::Json => output::write_data(|out| output::write_json(out, &report)),
            Format::Yaml => output::write_data(|out| output::write_yaml(out, &report)),
            Format::Shell => output::write_data(|out| report.write_script(out, &flags)),
            Format::Table => output::write_text(|out, width| {
                let tables = Tables {
                    width,
                    ..Tables::default()
                };
                tables.write_plan(out, &report)
            }),
        }?;
        Ok(Status::from_has_found(report.leaves_violation()))
    }
}
