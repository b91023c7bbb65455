//! The files that are under test.

use std::fs;
use std::path::{Path, PathBuf};

pub fn resolve_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read_file(path: &str) -> String {
    fs::read_to_string(resolve_path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The code in the first cell of each table row of a Markdown text.
pub fn list_table_keys(markdown: &str) -> Vec<&str> {
    let cells = markdown
        .lines()
        .filter_map(|line| line.strip_prefix("| ")?.split(" |").next());
    cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect()
}
