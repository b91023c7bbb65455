//! Reading the dashboard as Grafana does, and checking it against Grafana's schema.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;
use testbed::{CommandOutput, find_program};

use crate::chart::{get_array, get_string};
use crate::repository;

pub struct Dashboard {
    pub model: Value,
    selections: Vec<(&'static str, &'static str)>,
}

impl Dashboard {
    pub fn parse(json: &str) -> Self {
        Self {
            model: serde_json::from_str(json).unwrap(),
            selections: Vec::new(),
        }
    }

    pub fn load_plain() -> Self {
        Self::parse(&repository::read_file("manifests/dashboard.json"))
    }

    /// Selects a value of a variable. The others stay at "All".
    pub fn with_variable(mut self, variable: &'static str, value: &'static str) -> Self {
        self.selections.push((variable, value));
        self
    }

    /// The panels that are not rows.
    pub fn list_panels(&self) -> impl Iterator<Item = &Value> {
        get_array(&self.model["panels"])
            .iter()
            .filter(|panel| panel["type"] != "row")
    }

    /// The variables that Prometheus fills.
    pub fn list_variables(&self) -> impl Iterator<Item = &Value> {
        get_array(&self.model["templating"]["list"])
            .iter()
            .filter(|variable| variable["type"] == "query")
    }

    /// The query of the panel with this title, as Prometheus receives it.
    pub fn get_query(&self, title: &str) -> String {
        let panel = self
            .list_panels()
            .find(|panel| panel["title"] == title)
            .expect(title);
        let [target] = get_array(&panel["targets"]) else {
            panic!("{title} does not have exactly one query")
        };
        self.interpolate_variables(get_string(&target["expr"]))
    }

    pub fn interpolate_variables(&self, query: &str) -> String {
        self.list_variables()
            .fold(query.to_owned(), |query, variable| {
                let name = get_string(&variable["name"]);
                let selection = self.selections.iter().find(|selection| selection.0 == name);
                query.replace(
                    &format!("${name}"),
                    selection.map_or(get_string(&variable["allValue"]), |selection| selection.1),
                )
            })
    }

    /// Grafana publishes its schema as the TypeScript types of `@grafana/schema`, so the validator
    /// is the TypeScript compiler. It refuses unknown fields too.
    pub fn validate(&self) -> CommandOutput {
        let package =
            env::var("GRAFANA_SCHEMA_DIR").expect("scripts/test installs @grafana/schema");
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir_all(directory.path().join("node_modules/@grafana")).unwrap();
        std::os::unix::fs::symlink(
            Path::new(&package),
            directory.path().join("node_modules/@grafana/schema"),
        )
        .unwrap();

        // In JSON, a member of a string enum is its string.
        let mut source = format!(
            "type Json<T> = T extends string ? `${{T}}` : T extends object ? {{[K in keyof T]: Json<T[K]>}} : T;\n\
             ({:#}) satisfies Json<import('@grafana/schema').Dashboard>;\n",
            self.model
        );
        for panel in self.list_panels() {
            let (plugin, name) = match get_string(&panel["type"]) {
                "stat" => ("stat", "Stat"),
                "table" => ("table", "Table"),
                "timeseries" => ("timeseries", "TimeSeries"),
                other => panic!("no schema is known for a {other} panel"),
            };
            let types = format!(
                "import('@grafana/schema/dist/esm/raw/composable/{plugin}/panelcfg/x/{name}PanelCfg_types.gen')"
            );
            source += &format!("({}) satisfies Json<{types}.Options>;\n", panel["options"]);
            if let Some(custom) = panel.pointer("/fieldConfig/defaults/custom") {
                source += &format!("({custom}) satisfies Json<{types}.FieldConfig>;\n");
            }
        }
        fs::write(directory.path().join("dashboard.ts"), source).unwrap();
        let flags = [
            "--noEmit",
            "--strict",
            "--skipLibCheck",
            "--module",
            "preserve",
            "dashboard.ts",
        ];
        CommandOutput::capture(find_program("tsc").current_dir(&directory).args(flags))
    }
}
