//! Any bytes are refused, or give a report and an engine that can be emptied.
#![no_main]

use misplaced::{
    engine::{Engine, Policy},
    files,
    output::{Report, Tables},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(changes) = files::parse(bytes) else {
        return;
    };
    let mut engine = Engine::new(Policy::default());
    changes
        .iter()
        .for_each(|change| drop(engine.apply(change.clone())));
    engine.evaluate_all();
    let mut table = Vec::new();
    Tables {
        width: Some(60),
        ..Tables::default()
    }
    .write_report(&mut table, &Report::build(&engine))
    .unwrap();
    changes
        .iter()
        .for_each(|change| drop(engine.apply(change.to_deletion())));
    assert!(engine.is_empty());
});
