//! The engine's results, compared with the cases and with the brute-force reference.

mod cases;
mod core_imports;
mod random;
mod stranded;
mod synthetic;
mod unread_labels;
mod workloads;

use misplaced::engine::{Engine, Policy};
use misplaced::files;
use misplaced::model::Change;
use misplaced::output::{Report as AuditOutput, Scope};
use serde_json::Value;
use testbed::reference::Report;

fn parse_change(object: &Value) -> Change {
    let mut changes =
        files::parse(object.to_string().as_bytes()).unwrap_or_else(|e| panic!("{e} in {object}"));
    changes.pop().expect("an object is a change")
}

fn load_engine(policy: Policy, changes: impl IntoIterator<Item = Change>) -> Engine {
    let mut engine = Engine::new(policy);
    for change in changes {
        engine.stage(change);
    }
    engine.evaluate_all();
    engine
}

fn serialize_report(engine: &mut Engine) -> Value {
    let mut report = AuditOutput::build(engine);
    report.add_pending_pods(engine, &Scope::default());
    serde_json::to_value(report).unwrap()
}

fn build_report(engine: &mut Engine) -> Report {
    serde_json::from_value(serialize_report(engine)).unwrap()
}
