//! The command line.

mod audit;
mod completion;
mod explain;
mod global;
mod input;
mod lint;
mod output;
mod plan;
mod resilience;
mod run;
mod scope;
pub mod selector;
mod targets;
mod what_if;

use std::{
    env,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use self::global::Global;
use crate::model::escape_controls;

const EXAMPLES: &str = "\
Examples:
  misplaced audit                         Audit the current cluster
  misplaced audit -f dump.yaml            Audit a saved one
  misplaced explain -n shop web-0         See why a pod is, or is not, misplaced
  misplaced what-if delete node/node-1    See what a change would break
  misplaced resilience                    See what a node's or a zone's failure takes down
  misplaced lint app.yaml                 Check manifests, with no cluster

Exit status: 0 clean, 1 something was found, 2 could not audit.";

/// Finds running pods whose own affinity, anti-affinity or spread rules no longer hold.
#[derive(Parser)]
#[command(name = "misplaced", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Audit(audit::Audit),
    Explain(explain::Explain),
    Plan(plan::Plan),
    WhatIf(what_if::WhatIf),
    Resilience(resilience::Resilience),
    Lint(lint::Lint),
    Run(run::Run),
    /// Print the completion script for a shell
    #[command(
        alias = "completions",
        after_help = "Example:\n  source <(misplaced completion bash)"
    )]
    Completion {
        shell: Shell,
    },
    /// Print the version
    Version,
}

/// The exit statuses.
#[derive(Clone, Copy)]
enum Status {
    Clean = 0,
    Found = 1,
    CouldNotAudit = 2,
}

impl Status {
    fn from_has_found(found: bool) -> Self {
        if found { Self::Found } else { Self::Clean }
    }
}

pub fn main() -> ExitCode {
    completion::answer_shell(Cli::command);
    let program = PathBuf::from(env::args_os().next().unwrap_or_default());
    let status = match program.file_name().and_then(|name| name.to_str()) {
        Some("kubectl_complete-misplaced") => completion::answer_kubectl(Cli::command()),
        Some("kubectl-misplaced") => run_command("kubectl misplaced"),
        _ => run_command("misplaced"),
    };
    let status = status.unwrap_or_else(|error| {
        // With stderr closed too, only the exit status reports the error.
        let _ = writeln!(
            io::stderr(),
            "error: {}",
            escape_controls(&format!("{error:#}"))
        );
        Status::CouldNotAudit
    });
    ExitCode::from(status as u8)
}

fn run_command(program: &'static str) -> Result<Status> {
    let command = Cli::command().bin_name(program);
    let args = global::move_global_flags(&command, env::args_os());
    let Cli { command, global } =
        Cli::from_arg_matches(&command.get_matches_from(args)).unwrap_or_else(|error| error.exit());
    match command {
        Command::Audit(audit) => audit.run(&global),
        Command::Explain(explain) => explain.run(&global),
        Command::Plan(plan) => plan.run(&global),
        Command::WhatIf(what_if) => what_if.run(&global),
        Command::Resilience(resilience) => resilience.run(&global),
        Command::Lint(lint) => lint.run(&global),
        Command::Run(run) => run.run(&global),
        Command::Completion { shell } => completion::print_script(shell),
        Command::Version => print_version(),
    }
}

fn print_version() -> Result<Status> {
    output::write_data(|out| out.write_all(Cli::command().render_version().as_bytes()))?;
    Ok(Status::Clean)
}
