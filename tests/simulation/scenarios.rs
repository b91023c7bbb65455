//! The clusters in `tests/scenarios`. The header of each has a command and its expected result.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use crate::{parse_report, run_on_file};

fn group_by_workload(rows: &Value) -> BTreeMap<&str, Vec<&Value>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row in rows.as_array().unwrap() {
        groups
            .entry(row["workload"]["name"].as_str().unwrap())
            .or_default()
            .push(row);
    }
    groups
}

/// The value of one key of a header's `expected`.
fn extract_fact(key: &str, report: &Value, exit_code: i32) -> Value {
    let summarize = |rows: &Value, summarize_group: &dyn Fn(&[&Value]) -> Value| {
        let groups = group_by_workload(rows).into_iter();
        Value::Object(
            groups
                .map(|(name, rows)| (name.to_owned(), summarize_group(&rows)))
                .collect(),
        )
    };
    match key {
        "exit" => json!(exit_code),
        "stranded" | "blocked" => summarize(&report[key], &|rows| json!(rows.len())),
        "fixedByNewNode" => json!(
            report["stranded"]
                .as_array()
                .unwrap()
                .iter()
                .all(|row| row[key] == true)
        ),
        "checks" => summarize(&report["findings"], &|rows| {
            json!(std::collections::BTreeSet::from_iter(
                rows.iter().map(|row| row["check"].as_str())
            ))
        }),
        "outcomes" => summarize(&report["workloads"], &|rows| {
            let scenarios = rows[0]["scenarios"].as_object().unwrap().iter();
            Value::Object(
                scenarios
                    .map(|(name, result)| (name.clone(), result["outcome"].clone()))
                    .collect(),
            )
        }),
        other => panic!("unknown expectation {other}"),
    }
}

#[test]
fn each_scenario_gives_its_expected_result() {
    let paths: Vec<_> = fs::read_dir("tests/scenarios")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!paths.is_empty());
    let mut differences = Vec::new();
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let get_header = |name| {
            text.lines()
                .find_map(|line| line.strip_prefix(name))
                .unwrap()
        };
        let expected: Value = serde_json::from_str(get_header("# expected: ")).unwrap();
        let output = run_on_file(
            path.to_str().unwrap(),
            &format!("{} -o json", get_header("# command: ")),
        );
        let report = parse_report(&output);
        for (key, expected) in expected.as_object().unwrap() {
            let actual = extract_fact(key, &report, output.code.unwrap());
            if actual != *expected {
                differences.push(format!(
                    "{}: {key} is {actual}, expected {expected}",
                    path.display()
                ));
            }
        }
    }
    assert_eq!(differences, Vec::<String>::new());
}
