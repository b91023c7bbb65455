//! The small clusters in `tests/cases`, and the findings that each expects.

use std::fs;

use serde_json::Value;

use crate::parse_yaml_documents;

pub struct Case {
    pub name: String,
    pub objects: Vec<Value>,
}

impl Case {
    /// Every case, by name.
    pub fn load_all() -> Vec<Self> {
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../cases")).unwrap();
        let read = |file: fs::DirEntry| Self {
            name: file.file_name().display().to_string(),
            objects: parse_yaml_documents(&fs::read_to_string(file.path()).unwrap()),
        };
        let mut cases: Vec<_> = files.map(|file| read(file.unwrap())).collect();
        assert!(!cases.is_empty(), "tests/cases is empty");
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases
    }

    /// The broken hard rules that the pods' `expect` annotations list, like [`crate::list_findings`].
    pub fn get_expected_findings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for metadata in self.objects.iter().map(|object| &object["metadata"]) {
            let Some(checks) = metadata["annotations"]["expect"].as_str() else {
                continue;
            };
            let [namespace, pod] = ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
            lines.extend(
                checks
                    .split(',')
                    .map(|check| format!("{namespace}/{pod} {check}")),
            );
        }
        lines.sort();
        lines
    }
}
