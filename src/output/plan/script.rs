//! A plan as a Bash script.

use std::io::{self, Write};

use itertools::Itertools;

use super::PlanReport;
use crate::output::remediation::{ConnectionFlags, quote_word};

const FUNCTIONS: &str = include_str!("functions.sh");

impl PlanReport {
    /// Names hold no control character, so one in a comment cannot end the line.
    pub fn write_script(&self, out: &mut dyn Write, flags: &ConnectionFlags) -> io::Result<()> {
        writeln!(out, "#!/usr/bin/env bash")?;
        writeln!(
            out,
            "# Written by misplaced plan. Review it before you run it."
        )?;
        writeln!(out, "# {}", self.summarize())?;
        for rows in self.group_unrepaired() {
            let problem = &rows[0].problem;
            writeln!(
                out,
                "# Not repaired: {} of {} in {}: {}",
                problem.check, problem.workload, problem.namespace, rows[0].reason
            )?;
        }
        if self.steps.is_empty() {
            return Ok(());
        }
        writeln!(out, "set -euo pipefail\n")?;
        let kubectl = flags.format_command("kubectl", &[]);
        writeln!(out, "run_kubectl() {{\n    {kubectl} \"$@\"\n}}\n")?;
        out.write_all(
            FUNCTIONS
                .trim_start_matches("# shellcheck shell=bash\n")
                .as_bytes(),
        )?;
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(
                out,
                "\n# Step {number}: {} from {} to {}; {}",
                step.workload,
                step.from,
                step.describe_destination(),
                step.describe_effect()
            )?;
            let labels = step.sibling_labels.iter();
            let selector = labels
                .map(|(key, value)| format!("{key}={value}"))
                .join(",");
            let ready_count = step.ready_count.to_string();
            let args = [
                &*step.namespace,
                &step.pod,
                &step.uid,
                &selector,
                &ready_count,
            ];
            let nodes = step.possible_nodes.iter().flatten().map(|node| &**node);
            let args = args.into_iter().chain(nodes).map(quote_word);
            writeln!(out, "move_pod {}", args.format(" "))?;
        }
        writeln!(out, "\necho 'Done. Run misplaced plan again to confirm.'")
    }
}
