//! Fetching and reading Prometheus' text format.

use std::collections::BTreeMap;

use ureq::{Agent, Error};

use crate::DEFAULT_TIMEOUT;

/// The status and body of a plain HTTP GET.
pub fn http_get(url: &str) -> Result<(u16, String), Error> {
    let config = Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .timeout_global(Some(DEFAULT_TIMEOUT));
    let mut response = config.build().new_agent().get(url).call()?;
    Ok((
        response.status().as_u16(),
        response
            .body_mut()
            .with_config()
            .limit(u64::MAX)
            .read_to_string()?,
    ))
}

/// One line of a scrape.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Sample {
    /// Label values here are names from Kubernetes, which hold no comma or quote.
    fn parse(line: &str) -> Option<Self> {
        let (series, value) = line.rsplit_once(' ')?;
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        let pairs = labels
            .trim_end_matches('}')
            .split(',')
            .filter_map(|pair| pair.split_once('='));
        let labels = pairs
            .map(|(key, value)| (key.into(), value.trim_matches('"').into()))
            .collect();
        Some(Self {
            name: name.into(),
            labels,
            value: value.parse().ok()?,
        })
    }

    fn has_labels(&self, labels: &[(&str, &str)]) -> bool {
        labels
            .iter()
            .all(|&(key, value)| self.labels.get(key).is_some_and(|own| own == value))
    }
}

/// A parsed response of `/metrics`.
#[derive(Debug)]
pub struct Scrape {
    pub text: String,
    pub samples: Vec<Sample>,
}

impl Scrape {
    pub fn parse(text: String) -> Self {
        let lines = text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let samples =
            lines.map(|line| Sample::parse(line).unwrap_or_else(|| panic!("not a sample: {line}")));
        Self {
            samples: samples.collect(),
            text,
        }
    }

    pub fn get_samples(&self, name: &str) -> impl Iterator<Item = &Sample> {
        self.samples
            .iter()
            .filter(move |sample| sample.name == name)
    }

    /// The sum of the series `name` that have these labels, or `None` if there is none.
    pub fn sum_values(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        self.get_samples(name)
            .filter(|sample| sample.has_labels(labels))
            .map(|sample| sample.value)
            .reduce(|a, b| a + b)
    }

    /// `misplaced_pod_info` as sorted `namespace/pod Check` lines, like [`crate::list_findings`].
    pub fn list_findings(&self) -> Vec<String> {
        let line = |Sample { labels, .. }: &Sample| {
            format!(
                "{}/{} {}",
                labels["namespace"], labels["pod"], labels["check"]
            )
        };
        let mut lines: Vec<_> = self.get_samples("misplaced_pod_info").map(line).collect();
        lines.sort();
        lines
    }
}
