//! Statistics, units and Markdown tables.

use std::fmt::Display;
use std::time::Instant;

/// The seconds that `work` takes.
pub fn measure_seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn compute_quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

pub fn compute_median(values: impl IntoIterator<Item = f64>) -> f64 {
    compute_quantile(values, 0.5)
}

pub fn format_time(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.01.. => format!("{:.0} ms", seconds * 1e3),
        0.001.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.1} µs", seconds * 1e6),
    }
}

pub fn format_size(bytes: f64) -> String {
    format!("{:.0} MiB", bytes / MIB)
}

pub const MIB: f64 = (1 << 20) as f64;

/// A figure, marked if it has missed its target.
pub fn mark_if_missed(figure: String, met: bool) -> String {
    if met {
        figure
    } else {
        format!("**{figure}, missed**")
    }
}

/// How many times `figure` is `base`, which should be at most `limit`.
pub fn format_growth(figure: f64, base: f64, limit: f64) -> String {
    mark_if_missed(format!("{:.2}x", figure / base), figure / base <= limit)
}

pub fn print_table_header(caption: impl Display, header: &[&str]) {
    println!(
        "\n{caption}\n\n| {} |\n{}|",
        header.join(" | "),
        "|---".repeat(header.len())
    );
}

pub fn print_row(name: impl Display, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}
