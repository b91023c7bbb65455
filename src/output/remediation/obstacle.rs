//! Words what stands in the way of a change.

use crate::{
    index::Index,
    model::{Kind, Scenario},
    output::{diagnosis::describe_missing_object, phrases::format_count, unplaced::RowBuilder},
    simulation::{
        SimulationResult,
        plan::{MAX_STEPS, Obstacle, Problem},
    },
};

/// The planner's [`crate::simulation::plan::DescribeFailure`].
pub fn describe_failure(index: &Index, result: &SimulationResult) -> String {
    let mut rows = RowBuilder::new(index);
    let (row, consequence) = if let Some(blocked) = result.blocked.first() {
        (rows.build_blocked_row(blocked).row, "cannot be replaced")
    } else if let Some(lost) = result.lost.first() {
        (rows.build_lost_row(lost), "would be lost")
    } else if let Some(stranded) = result.stranded.first() {
        let row = rows.build_stranded_row(stranded).row;
        let subject = match row.node {
            Some(_) => format!("the replacement of {}", row.pod),
            None => format!("a new pod of {}", row.workload),
        };
        return format!("{subject} would stay Pending: {}", row.reason);
    } else if let Some(unknown) = result.unknown.first() {
        (rows.build_unknown_row(unknown), "has an unknown result")
    } else {
        return String::new();
    };
    format!("{} {consequence}: {}", row.pod, row.reason)
}

/// The obstacle's `cause` in JSON, and its reason for people.
pub fn describe_obstacle(obstacle: &Obstacle) -> (&'static str, String) {
    match obstacle {
        Obstacle::TiedToNode => (
            "NotMovable",
            "it belongs to its node, and is never placed on another".into(),
        ),
        Obstacle::Fargate => (
            "Unknown",
            "Fargate chooses the node of its replacement".into(),
        ),
        Obstacle::IneffectiveRule => (
            "NotMovable",
            "the rule has no effect, so correct it in the template".into(),
        ),
        Obstacle::NodeFailed(node) => (
            "NodeFailed",
            format!("{node} has failed, so an eviction from it would not finish"),
        ),
        Obstacle::RolloutInProgress((_, workload)) => (
            "RolloutInProgress",
            format!("{workload} is rolling out, and replaces its pods itself"),
        ),
        Obstacle::JobPod => (
            "NotMovable",
            "it is a Job's pod, whose work an advisory does not justify losing".into(),
        ),
        Obstacle::JobMissing(name) => (
            "Unknown",
            format!(
                "an eviction may fail its Job: {}",
                describe_missing_object(Kind::Job, name)
            ),
        ),
        Obstacle::Blocked(reason) => ("Blocked", reason.clone()),
        Obstacle::Lost(reason) => ("Lost", reason.clone()),
        Obstacle::Stranded(reason) => ("Stranded", reason.clone()),
        Obstacle::Unknown(reason) => ("Unknown", reason.clone()),
        Obstacle::Preempts(victim) => ("Preempts", format!("the scheduler may preempt {victim}")),
        Obstacle::BelowMinimum {
            workload: (_, workload),
            surviving,
            minimum,
        } => (
            "BelowMinimum",
            format!(
                "{workload} would be left with {}, below its minimum of {minimum}",
                format_count(*surviving as usize, "Ready pod")
            ),
        ),
        Obstacle::NotReady => ("NotReady", "its replacement would not become Ready".into()),
        Obstacle::Contested(pod) => (
            "Contested",
            format!("{pod} is Pending, and could take the only room for the replacement"),
        ),
        Obstacle::WrongNode {
            node,
            is_expected,
            added,
        } => {
            let verb = if *is_expected { "would" } else { "may" };
            let choice = format!("the scheduler {verb} put the replacement on {node}");
            match added {
                Some(problem) => (
                    "AddsProblem",
                    format!("{choice}, which adds {}", describe_problem(problem)),
                ),
                None => ("NotRepaired", format!("{choice}, which does not repair it")),
            }
        }
        Obstacle::AddsViolation(problem) => (
            "AddsProblem",
            format!("it would add {}", describe_problem(problem)),
        ),
        Obstacle::Strands(pod) => ("Stranded", format!("it would strand {pod}")),
        Obstacle::NoEffect => ("NotRepaired", "it would not help".into()),
        Obstacle::DependsOnEarlierSteps => (
            "DependsOnSteps",
            "it depends on the nodes that the steps end on; plan again after them".into(),
        ),
        Obstacle::TooFewDomains {
            scenario,
            domain_count,
            ready,
            minimum,
        } => (
            "TooFewDomains",
            format!(
                "no placement of {} in {} keeps its minimum of {minimum} when one fails",
                format_count(*ready as usize, "Ready pod"),
                format_count(*domain_count, scenario.get_name())
            ),
        ),
        Obstacle::OtherNamespaces => (
            "Unknown",
            "the pods of other namespaces were not read".into(),
        ),
        Obstacle::OutOfScope => (
            "NotMovable",
            "the pod to evict is outside the selection".into(),
        ),
        Obstacle::StepLimit => (
            "StepLimit",
            format!("a plan has at most {MAX_STEPS} steps; plan again after them"),
        ),
    }
}

/// The check's name, or `SingleNode` or `SingleZone`.
pub fn get_problem_name(problem: &Problem) -> &'static str {
    match problem {
        Problem::Violation(_, check) | Problem::Advisory(_, check) => check.get_name(),
        Problem::SinglePoint(Scenario::Zone, _) => "SingleZone",
        Problem::SinglePoint(..) => "SingleNode",
    }
}

fn describe_problem(problem: &Problem) -> String {
    match problem {
        Problem::Violation(pod, check) => format!("a {check} violation to {pod}"),
        Problem::Advisory(pod, check) => format!("a {check} advisory to {pod}"),
        Problem::SinglePoint(scenario, (_, workload)) => format!(
            "a {} whose failure takes {workload} below its minimum",
            scenario.get_name()
        ),
    }
}
