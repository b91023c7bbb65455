//! The runbook's commands, on a real API server that holds the example cluster.

use std::fs;

use itertools::Itertools;
use testbed::{Cluster, CommandOutput, Misplaced, list_findings, wait_until_eq};

use crate::{BINARY, load_shop, run_on_shop};

const PLACEHOLDERS: [(&str, &str); 6] = [
    ("NAMESPACE", "shop"),
    ("WORKLOAD", "deploy/cart"),
    ("POD", "db-0"),
    ("NODE", "node-1"),
    ("KEY=VALUE", "disk=ssd"),
    ("FILE", "examples/shop.yaml"),
];

/// The commands that start with `prefix`, in code blocks and inline, without the program's name.
fn list_commands(prefix: &str) -> Vec<Vec<String>> {
    let mut text = fs::read_to_string("docs/runbook.md").unwrap();
    for (placeholder, value) in PLACEHOLDERS {
        text = text.replace(placeholder, value);
    }
    let spans = text.lines().flat_map(|line| {
        line.split('`')
            .enumerate()
            .filter(|(position, _)| position % 2 == 1)
            .map(|(_, span)| span)
            .chain([line])
    });
    let commands = spans
        .filter(|span| span.starts_with(prefix))
        .map(|span| span.split('#').next().unwrap());
    commands
        .map(|command| {
            command
                .split_whitespace()
                .skip(1)
                .map(String::from)
                .collect()
        })
        .unique()
        .collect()
}

#[test]
fn each_command_of_the_runbook_answers_and_its_annotation_hides_a_finding() {
    let cluster = Cluster::start();
    cluster.api.seed_objects(&load_shop());
    let misplaced = Misplaced::new(BINARY, cluster.write_kubeconfig());
    let findings = list_findings(&run_on_shop("audit -o json").parse_json());
    wait_until_eq(findings.clone(), || list_findings(&misplaced.audit()));

    let commands = list_commands("misplaced ");
    assert!(commands.len() >= 10, "{commands:?}");
    for words in commands {
        let output = misplaced.run_command(&words.iter().map(String::as_str).collect_vec());
        assert!(
            matches!(output.code, Some(0 | 1)) && !output.stdout.is_empty(),
            "{words:?}: {}{}",
            output.stdout,
            output.stderr
        );
    }

    let annotate = list_commands("kubectl -n shop annotate")
        .into_iter()
        .exactly_one()
        .unwrap();
    CommandOutput::capture(
        &mut cluster.build_kubectl_command(&annotate.iter().map(String::as_str).collect_vec()),
    )
    .expect_success();
    let (hidden, kept): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .partition(|finding| finding.contains("cart") && finding.ends_with("SingleDomain"));
    assert_eq!(hidden.len(), 2);
    wait_until_eq(kept, || list_findings(&misplaced.audit()));
}
