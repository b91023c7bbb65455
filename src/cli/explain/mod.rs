//! `misplaced explain`

mod subjects;

use anyhow::Result;
use clap::{Args, ValueEnum};

use self::subjects::Query;
use super::{Global, Status, input::Input, output};
use crate::{
    output::{ConnectionFlags, explain::Explanations},
    resources::registry::get_listed_kinds,
};

const EXAMPLES: &str = "\
Examples:
  misplaced explain -n shop web-7d9c6b5f4-x2k8q
  misplaced explain shop/db-0 -f dump.yaml
  misplaced explain -n shop deploy/web
  misplaced explain node/node-1 -o json
  misplaced explain -l app=web";

/// Show the rules of a pod, a workload or a node, whether they hold, and a simulated repair
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    input: Input,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

impl Explain {
    pub(super) fn run(self, global: &Global) -> Result<Status> {
        let fallback = self.query.get_fallback();
        let mut loaded = self
            .input
            .load_with_fallback(global, get_listed_kinds(), fallback)?;
        let subjects = self.query.find_subjects(&loaded)?;
        let flags = ConnectionFlags(global.get_connection_options().to_kubectl_args());
        let all = Explanations::build(&mut loaded.engine, &subjects, &flags);
        match self.output {
            Format::Text => output::write_text(|out, width| all.write_text(out, width)),
            Format::Json => output::write_data(|out| output::write_json(out, &all)),
            Format::Yaml => output::write_data(|out| output::write_yaml(out, &all)),
        }?;
        Ok(match (all.has_violation, all.has_unaudited_pod) {
            (true, _) => Status::Found,
            (false, true) => Status::CouldNotAudit,
            (false, false) => Status::Clean,
        })
    }
}
