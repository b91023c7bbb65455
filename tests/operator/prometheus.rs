//! A real Prometheus and Alertmanager on loopback, set up as the Prometheus Operator would.

use std::fs;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{Controller, Process, find_program, http_get, reserve_port};

use crate::chart::{Manifests, get_array, get_string};
use crate::webhook::Webhook;

struct Server {
    address: String,
    _process: Process,
    _directory: TempDir,
}

impl Server {
    /// Runs `command` in a directory that holds `files`, one of them `config.json`.
    fn start(command: &mut Command, files: &[(&str, Value)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        for (name, content) in files {
            fs::write(directory.path().join(name), content.to_string()).unwrap();
        }
        let address = format!("127.0.0.1:{}", reserve_port());
        command.current_dir(&directory).args([
            "--config.file=config.json",
            "--web.listen-address",
            &address,
        ]);
        let mut process = Process::spawn(command);
        let ready = format!("http://{address}/-/ready");
        process.wait_until("the server is ready", |_| {
            matches!(http_get(&ready), Ok((200, _)))
        });
        Self {
            address,
            _process: process,
            _directory: directory,
        }
    }
}

pub struct Prometheus {
    server: Server,
    _alertmanager: Server,
    /// Receives every alert.
    pub webhook: Webhook,
}

impl Prometheus {
    /// Scrapes `(cluster, replica)` by the chart's ServiceMonitor, and evaluates its PrometheusRule.
    pub fn start(manifests: &Manifests, targets: &[(&str, &Controller)]) -> Self {
        let webhook = Webhook::start();
        let routing = json!({
            "route": {"receiver": "test", "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "test", "webhook_configs": [{"url": webhook.url}]}],
        });
        let alertmanager = Server::start(
            find_program("prometheus-alertmanager")
                .args(["--storage.path=data", "--cluster.listen-address="]),
            &[("config.json", routing)],
        );

        let endpoint = &manifests.get_object("ServiceMonitor")["spec"]["endpoints"][0];
        let target = |(cluster, replica): &(&str, &Controller)| {
            let pod = format!("misplaced-{}", replica.process.id());
            json!({"targets": [replica.address], "labels": {"cluster": cluster, "namespace": "misplaced", "pod": pod}})
        };
        let config = json!({
            "rule_files": ["rules.json"],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]},
            "scrape_configs": [{
                "job_name": "misplaced",
                "metrics_path": endpoint["path"],
                "scrape_interval": endpoint["interval"],
                "honor_labels": endpoint["honorLabels"],
                "static_configs": targets.iter().map(target).collect::<Vec<_>>(),
            }],
        });
        let server = Server::start(
            find_program("prometheus")
                .args(["--storage.tsdb.path=data", "--rules.alert.resend-delay=1s"]),
            &[
                ("config.json", config),
                ("rules.json", manifests.get_rules()),
            ],
        );
        Self {
            server,
            _alertmanager: alertmanager,
            webhook,
        }
    }

    /// The result of a panel's query as sorted lines: label values by label name, then the number.
    /// Of a range, that is each series' last number.
    pub fn query_lines(&self, query: &str, is_range: bool) -> Vec<String> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        let (start, end) = ((now - 2).to_string(), now.to_string());
        let data = match is_range {
            true => self.get_api_data(
                "query_range",
                &[
                    ("query", query),
                    ("start", &start),
                    ("end", &end),
                    ("step", "1"),
                ],
            ),
            false => self.get_api_data("query", &[("query", query)]),
        };
        let line = |series: &Value| {
            let point = if is_range {
                get_array(&series["values"]).last().unwrap()
            } else {
                &series["value"]
            };
            let mut labels: Vec<_> = series["metric"].as_object().unwrap().iter().collect();
            labels.sort_by_key(|label| label.0);
            let words: Vec<_> = labels
                .into_iter()
                .map(|label| label.1)
                .chain([&point[1]])
                .map(get_string)
                .collect();
            words.join(" ")
        };
        let mut lines: Vec<_> = get_array(&data["result"]).iter().map(line).collect();
        lines.sort();
        lines
    }

    /// Answers Grafana's `label_values(SERIES, LABEL)`.
    pub fn list_label_values(&self, query: &str) -> Value {
        let arguments = query
            .strip_prefix("label_values(")
            .and_then(|rest| rest.strip_suffix(')'));
        let (series, label) = arguments
            .and_then(|both| both.rsplit_once(", "))
            .expect(query);
        self.get_api_data(&format!("label/{label}/values"), &[("match[]", series)])
    }

    fn get_api_data(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameters)
            .finish();
        let (status, body) = http_get(&format!(
            "http://{}/api/v1/{path}?{query}",
            self.server.address
        ))
        .unwrap();
        assert_eq!(status, 200, "{parameters:?}: {body}");
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }
}
