//! Converts a synthetic cluster into engine input, and checks the resulting findings.

use std::fs::File;
use std::io::BufWriter;
use std::process::Command;

use misplaced::engine::{Engine, Policy};
use misplaced::model::{Change, Kind};
use misplaced::output::Report;
use misplaced::resources::get_descriptor;
use serde_json::Value;
use tempfile::NamedTempFile;
use testbed::Misplaced;
use testbed::synthetic::{SIMULATION_CASES, Size, SyntheticCluster};

use crate::BINARY;
use crate::meter::{ProcessUsage, measure_command};

pub fn convert_object(object: Value) -> Change {
    let kind = Kind::from_name(object["kind"].as_str().unwrap()).unwrap();
    get_descriptor(kind)
        .decode_json(object.to_string().as_bytes())
        .unwrap()
        .change
}

pub fn convert_objects(synthetic: &SyntheticCluster) -> Vec<Change> {
    synthetic
        .generate_objects(Size::Minimal)
        .map(convert_object)
        .collect()
}

pub fn load_engine(changes: impl IntoIterator<Item = Change>) -> Engine {
    let mut engine = Engine::new(Policy::default());
    changes
        .into_iter()
        .for_each(|change| drop(engine.stage(change)));
    engine.evaluate_all();
    engine
}

pub fn assert_expected_findings(synthetic: &SyntheticCluster, engine: &Engine) {
    let report = serde_json::to_vec(&Report::build(engine)).unwrap();
    synthetic.assert_report_matches(&serde_json::from_slice(&report).unwrap());
}

/// Runs `audit` with `-o json`, and checks its findings.
pub fn measure_audit(synthetic: &SyntheticCluster, mut command: Command) -> ProcessUsage {
    let (usage, output) = measure_command(command.args(["-o", "json"]));
    synthetic.assert_report_matches(&serde_json::from_str(&output.stdout).unwrap());
    usage
}

/// The arguments of an `explain` and a `what-if` for a pod that has a finding.
pub fn build_query_arguments(synthetic: &SyntheticCluster) -> [Vec<&str>; 2] {
    let finding = synthetic.get_expected_findings().first().unwrap();
    [
        vec!["explain", "-n", &finding.name.namespace, &finding.name.pod],
        vec!["what-if", "drain", &finding.node],
    ]
}

/// A synthetic cluster in a temporary file.
pub struct Dump(pub NamedTempFile);

impl Dump {
    pub fn new(write: impl FnOnce(BufWriter<&File>) -> std::io::Result<()>) -> Self {
        let file = NamedTempFile::new().unwrap();
        write(BufWriter::new(file.as_file())).unwrap();
        // Otherwise writeback would overlap a measurement.
        file.as_file().sync_all().unwrap();
        Self(file)
    }

    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Misplaced::new(BINARY, "/dev/null").build_command(arguments);
        command.arg("-f").arg(self.0.path());
        command
    }
}

pub fn print_dump(seed: u64, pods: usize, case: Option<usize>) {
    let mut synthetic = SyntheticCluster::generate_mixed(seed, pods);
    case.into_iter()
        .for_each(|position| (SIMULATION_CASES[position].apply)(&mut synthetic));
    let size = if case.is_some() {
        Size::Minimal
    } else {
        Size::Full
    };
    synthetic
        .write_json(size, BufWriter::new(std::io::stdout().lock()))
        .unwrap();
}
