//! The benchmark. docs/benchmark.md has its method, and `scripts/bench` runs it.

mod engine;
mod figures;
mod files;
mod latency;
mod live;
mod memory;
mod meter;
mod peer;
mod records;
mod scrape;
mod simulation;
mod worst_cases;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

const BINARY: &str = env!("CARGO_BIN_EXE_misplaced");

/// Measures misplaced, and prints Markdown tables of figures and targets.
#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
struct Options {
    /// The sections to run [default: all]
    sections: Vec<Section>,
    /// Chooses the clusters
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Divides the size of every cluster
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=20))]
    scale: u8,
    /// The descheduler's binary, to be run on the same cluster
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// The binary of cluster-capacity, to be run on the same cluster
    #[arg(long, value_name = "PATH")]
    cluster_capacity: Option<PathBuf>,
    /// The binary of an earlier release, whose `audit` is run on the same cluster
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// cargo passes this.
    #[arg(long, hide = true, global = true)]
    bench: bool,
    #[command(subcommand)]
    child: Option<Child>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    Live,
    Scrape,
    Engine,
    Files,
    Simulation,
    Shapes,
    Soak,
}

/// Measurements that run in a child process, because peak memory is known only per process.
#[derive(Subcommand)]
enum Child {
    #[command(hide = true)]
    Meter {
        report: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    #[command(hide = true)]
    Relist { seed: u64, pods: usize },
    /// Writes the mixed cluster of this many pods to stdout as JSON, for a profiler
    Dump {
        pods: usize,
        /// The position of a simulation case to apply, from 0
        #[arg(long)]
        case: Option<usize>,
    },
    /// Writes a worst case to stdout as JSON, for a profiler
    DumpShape {
        /// Its position in the table, from 0
        position: usize,
    },
    #[command(hide = true)]
    Churn { seed: u64, pods: usize },
}

impl Options {
    fn scale_size(&self, size: usize) -> usize {
        size / usize::from(self.scale)
    }
}

fn main() {
    let options = Options::parse();
    match &options.child {
        Some(Child::Meter { report, command }) => return meter::run_meter_child(report, command),
        Some(Child::Relist { seed, pods }) => return memory::run_relist_child(*seed, *pods),
        Some(Child::Churn { seed, pods }) => return memory::run_churn_child(*seed, *pods),
        Some(Child::Dump { pods, case }) => return records::print_dump(options.seed, *pods, *case),
        Some(Child::DumpShape { position }) => return worst_cases::print_dump(&options, *position),
        None => {}
    }
    let is_selected =
        |section: &&Section| options.sections.is_empty() || options.sections.contains(section);
    for section in Section::value_variants().iter().filter(is_selected) {
        match section {
            Section::Live => live::run(&options),
            Section::Scrape => scrape::run(&options),
            Section::Engine => engine::run(&options),
            Section::Files => files::run(&options),
            Section::Simulation => simulation::run(&options),
            Section::Shapes => worst_cases::run(&options),
            Section::Soak => memory::run_soak(&options),
        }
    }
}
