//! The time from a node's new label to the scrape that shows its effect.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::{Value, json};
use testbed::synthetic::{POOL, Size, SyntheticCluster};
use testbed::{Api, Controller, DEFAULT_TIMEOUT};

use crate::figures::{
    MIB, compute_median, compute_quantile, format_size, format_time, mark_if_missed,
    measure_seconds, print_row, print_table_header,
};
use crate::meter::{ProcessUsage, read_peak_bytes};

const UPDATE_INTERVAL: Duration = Duration::from_millis(10);
const RISK_SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// An update can take longer than the interval.
const UPDATERS: usize = 3;

/// A task that a thread repeats while changes are timed.
type BackgroundTask<'a> = &'a (dyn Fn() + Sync);

pub struct Latencies {
    conditions: String,
    /// For each change, the API server's write alone, and the whole.
    samples: Vec<(f64, f64)>,
    target: Option<f64>,
}

/// Prints what pod updates cost the controller. Amid them, it makes `count` changes and undoes each.
pub fn measure_under_updates(
    api: &Api,
    controller: &Controller,
    synthetic: &SyntheticCluster,
    count: usize,
) -> Latencies {
    let mut pods: Vec<_> = synthetic.generate_pods(Size::Minimal).step_by(7).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut pods);
    let (updates, started) = (AtomicU32::new(0), Instant::now());
    let changes_readiness = AtomicBool::new(false);
    let update = || {
        let number = updates.fetch_add(1, Relaxed);
        sleep((started + UPDATE_INTERVAL * number).saturating_duration_since(Instant::now()));
        let pod = &pods[number as usize % pods.len()];
        if number % 10 == 0 && changes_readiness.load(Relaxed) {
            let status = if number % 20 == 0 { "False" } else { "True" };
            api.patch_status(
                &pods[0],
                &json!({"conditions": [{"type": "Ready", "status": status}]}),
            );
        } else if number % 2 == 0 {
            api.patch_status(pod, &json!({"message": format!("update {number}")}));
        } else {
            api.set_label(pod, "revision", Some(&number.to_string()));
        }
    };
    let cpu = || ProcessUsage::read_from_proc(controller.process.id(), 0.0).cpu_seconds;
    let [unread_load, load] = [false, true].map(|is_relevant| {
        changes_readiness.store(is_relevant, Relaxed);
        let before = cpu();
        let seconds =
            measure_seconds(|| api.for_each_parallel(&vec![(); count * 6], |_, ()| update()));
        let load = (cpu() - before) / seconds * 100.0;
        mark_if_missed(format!("{load:.1}%"), load <= 10.0)
    });
    let risk_ages = Mutex::new(Vec::new());
    let sample_risk_age = || {
        sleep(RISK_SAMPLE_INTERVAL);
        risk_ages.lock().unwrap().push(scrape_risk_age(controller));
    };
    let mut tasks = vec![&update as BackgroundTask; UPDATERS];
    tasks.push(&sample_risk_age);
    let samples = sample_latencies(api, controller, synthetic, count, &tasks);
    let risk_age = compute_quantile(risk_ages.into_inner().unwrap(), 1.0);
    let risk_age = mark_if_missed(format_time(risk_age), risk_age <= 5.0);
    let rate = f64::from(updates.into_inner()) / started.elapsed().as_secs_f64();
    let peak_bytes = read_peak_bytes(controller.process.id());
    let memory = mark_if_missed(format_size(peak_bytes), peak_bytes <= 64.0 * MIB);
    print_table_header(
        format_args!("`run` with resilience on, amid {rate:.0} pod updates a second:"),
        &["", "figure", "target"],
    );
    for (name, figure, target) in [
        (
            "CPU, if no simulation reads the updates",
            unread_load,
            "10% of a core",
        ),
        (
            "CPU, if a tenth of them change a pod's readiness",
            load,
            "10% of a core",
        ),
        ("peak memory", memory, "64 MiB"),
        ("greatest age of the risk series", risk_age, "5 s"),
    ] {
        print_row(name, [figure, target.into()]);
    }
    Latencies {
        conditions: "amid those updates and repeated sweeps".into(),
        samples,
        target: Some(0.05),
    }
}

pub fn measure_under_scrapes(
    api: &Api,
    controller: &Controller,
    synthetic: &SyntheticCluster,
    count: usize,
) -> Latencies {
    let samples = sample_latencies(
        api,
        controller,
        synthetic,
        count,
        &[&|| drop(controller.get("/metrics"))],
    );
    Latencies {
        conditions: "while another client scrapes without pause".into(),
        samples,
        target: None,
    }
}

fn sample_latencies(
    api: &Api,
    controller: &Controller,
    synthetic: &SyntheticCluster,
    count: usize,
    background_tasks: &[BackgroundTask],
) -> Vec<(f64, f64)> {
    let changes: Vec<_> = synthetic.generate_pool_changes().take(count).collect();
    let (baseline, done) = (scrape_violation_series(controller), AtomicBool::new(false));
    let relabel = |node: &Value, pool: Option<&str>, is_baseline: bool| {
        let started = Instant::now();
        let write = measure_seconds(|| api.set_label(node, POOL, pool));
        while (scrape_violation_series(controller) == baseline) != is_baseline {
            assert!(
                started.elapsed() < DEFAULT_TIMEOUT,
                "misplaced_findings did not change within {DEFAULT_TIMEOUT:?} of the label update"
            );
            sleep(Duration::from_millis(1));
        }
        (write, started.elapsed().as_secs_f64())
    };
    scope(|scope| {
        let timing = scope.spawn(|| {
            let one = |(node, pool): &(Value, String)| {
                let sample = relabel(node, Some(pool), false);
                relabel(node, node["metadata"]["labels"][POOL].as_str(), true);
                sleep(UPDATE_INTERVAL * 8);
                sample
            };
            changes.iter().cycle().take(count).map(one).collect()
        });
        for task in background_tasks {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    task();
                }
            });
        }
        let samples = timing.join();
        done.store(true, Relaxed);
        samples.unwrap()
    })
}

/// The seconds since the state behind the risk series was current.
fn scrape_risk_age(controller: &Controller) -> f64 {
    let timestamp = controller
        .scrape()
        .sum_values("misplaced_resilience_timestamp_seconds", &[]);
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64() - timestamp.unwrap()
}

fn scrape_violation_series(controller: &Controller) -> String {
    let (_, text) = controller.get("/metrics");
    text.lines()
        .find(|line| line.starts_with(r#"misplaced_findings{check="NodeAffinity""#))
        .unwrap()
        .into()
}

impl Latencies {
    pub fn print(&self) {
        let p99 = self.target.map_or("p99".into(), |target| {
            format!("p99 (target {})", format_time(target))
        });
        print_table_header(
            format_args!("A node's label changes, {}:", self.conditions),
            &["", "median", &p99],
        );
        let (writes, totals): (Vec<_>, Vec<_>) = self.samples.iter().copied().unzip();
        let p99_total = compute_quantile(totals.clone(), 0.99);
        let met = self.target.is_none_or(|target| p99_total < target);
        print_row(
            "until `/metrics` shows it",
            [
                format_time(compute_median(totals)),
                mark_if_missed(format_time(p99_total), met),
            ],
        );
        print_row(
            "of which the API server's write",
            [
                compute_median(writes.clone()),
                compute_quantile(writes, 0.99),
            ]
            .map(format_time),
        );
        let rest = || self.samples.iter().map(|(write, whole)| whole - write);
        print_row(
            "of which after that write",
            [compute_median(rest()), compute_quantile(rest(), 0.99)].map(format_time),
        );
    }
}
