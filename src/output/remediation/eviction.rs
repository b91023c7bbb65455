//! Words a plan as advice.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{Advice, ConnectionFlags, quote_word};
use crate::output::{
    layout::group_by_key,
    phrases::{format_conjunction, format_count},
    plan::{PlanReport, StepRow},
};

const MAX_LISTED_STEPS: usize = 10;
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// Only the first step has a command, because each later one has to wait for a replacement.
pub fn list_plan_advice(plan: &PlanReport, flags: &ConnectionFlags) -> Vec<Advice> {
    let mut advice = Vec::new();
    for (position, step) in plan.steps.iter().enumerate().take(MAX_LISTED_STEPS) {
        advice.push(Advice {
            command: (position == 0).then(|| format_eviction_command(step, flags)),
            ..Advice::from_text(format!(
                "{} {} from {}. Its replacement goes to {}, which {}.",
                if position == 0 { "Evict" } else { "Then evict" },
                step.pod,
                step.from,
                step.describe_destination(),
                step.describe_effect(),
            ))
        });
    }
    if plan.steps.len() > 1 {
        let namespace = plan.steps.iter().map(|it| &it.namespace).all_equal_value();
        let namespace_flag = namespace.ok().map(|it| format!("--namespace={it}"));
        let args = ["plan"].into_iter().chain(namespace_flag.as_deref());
        let args = args.chain(["-o", "shell"]).collect_vec();
        advice.push(Advice {
            command: Some(flags.format_command("misplaced", &args)),
            ..Advice::from_text(format!(
                "Each of the {} must wait for the last replacement to be Ready. A plan's script does that.",
                format_count(plan.steps.len(), "step")
            ))
        });
    }
    let groups = group_by_key(&plan.unrepaired, |row| (&row.problem.workload, row.cause));
    for rows in groups.sorted_by_key(|rows| rows[0].problem.severity) {
        let checks = rows.iter().map(|row| row.problem.check).unique();
        advice.push(Advice::from_text(format!(
            "No eviction safely repairs {}: {}.",
            format_conjunction(checks),
            rows[0].reason
        )));
    }
    advice
}

/// kubectl has no verb for the Eviction API, and `kubectl delete` ignores budgets.
fn format_eviction_command(step: &StepRow, flags: &ConnectionFlags) -> String {
    let mut eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": step.pod}});
    if !step.uid.is_empty() {
        eviction["deleteOptions"] = json!({"preconditions": {"uid": step.uid}});
    }
    let [namespace, pod] =
        [&*step.namespace, &step.pod].map(|it| utf8_percent_encode(it, PATH_SEGMENT));
    let path = format!("/api/v1/namespaces/{namespace}/pods/{pod}/eviction");
    format!(
        "printf %s {} | {}",
        quote_word(&eviction.to_string()),
        flags.format_command("kubectl", &["create", "--raw", &path, "-f", "-"])
    )
}
