//! Builds the text of a scrape, one family of gauges at a time.

use std::collections::BTreeMap;

use prometheus::{
    Result, TextEncoder,
    proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType},
};

/// A family takes several times the memory of its text, so each is encoded and dropped before the next.
#[derive(Default)]
pub struct Exposition {
    pub text: String,
}

impl Exposition {
    pub fn write_families(&mut self, families: &[MetricFamily]) -> Result<()> {
        TextEncoder::new().encode_utf8(families, &mut self.text)
    }

    /// Writes `misplaced_NAME` without labels.
    pub fn write_gauge(&mut self, name: &str, help: &str, value: f64) -> Result<()> {
        self.write_metrics(name, help, vec![build_metric([], [], value)])
    }

    /// Writes `misplaced_NAME` with one series for each item of `series`, or nothing if it is empty.
    pub fn write_counts<'a, const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        label_names: [&str; N],
        series: impl IntoIterator<Item = ([&'a str; N], usize)>,
    ) -> Result<()> {
        let metrics = series
            .into_iter()
            .map(|(label_values, count)| build_metric(label_names, label_values, count as f64));
        self.write_metrics(name, help, metrics.collect())
    }

    fn write_metrics(&mut self, name: &str, help: &str, metrics: Vec<Metric>) -> Result<()> {
        if metrics.is_empty() {
            return Ok(());
        }
        let mut family = MetricFamily::default();
        family.set_name(format!("misplaced_{name}"));
        family.set_help(help.into());
        family.set_field_type(MetricType::GAUGE);
        family.set_metric(metrics);
        self.write_families(&[family])
    }
}

fn build_metric<const N: usize>(names: [&str; N], values: [&str; N], value: f64) -> Metric {
    let build_label = |(name, value): (&str, &str)| {
        let mut label = LabelPair::default();
        label.set_name(name.into());
        label.set_value(value.into());
        label
    };
    let mut metric = Metric::from_label(names.into_iter().zip(values).map(build_label).collect());
    let mut gauge = Gauge::default();
    gauge.set_value(value);
    metric.set_gauge(gauge);
    metric
}

/// The number of occurrences of each key, sorted by key.
pub fn count_by_key<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}
