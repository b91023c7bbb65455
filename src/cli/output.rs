//! Writes results to stdout.

use std::{
    env,
    io::{self, BufWriter, ErrorKind, Write},
};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde::Serialize;

use crate::output::{ChangeBatch, PodReport, Tables};

const MIN_WIDTH: usize = 40;

#[derive(Args)]
pub struct Output {
    /// The format: a row per workload, a row per pod, data, or the pods' names
    #[arg(
        short,
        long = "output",
        value_name = "FORMAT",
        default_value = "table",
        global = true
    )]
    output: Format,
    /// Print only the rows of a table
    #[arg(long, global = true)]
    no_headers: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Name,
}

impl Output {
    pub fn print<T: Serialize + PodReport>(
        &self,
        report: &T,
        write_table: fn(&Tables, &mut dyn Write, &T) -> io::Result<()>,
    ) -> Result<()> {
        match self.output {
            Format::Json => write_data(|out| write_json(out, report)),
            Format::Yaml => write_data(|out| write_yaml(out, report)),
            Format::Name => write_data(|out| {
                report
                    .list_pod_names()
                    .into_iter()
                    .unique()
                    .try_for_each(|(_, name)| writeln!(out, "pod/{name}"))
            }),
            Format::Table | Format::Wide => {
                write_text(|out, width| write_table(&self.get_tables(width), out, report))
            }
        }
    }

    /// Prints one batch of a watch, with a line of JSON or a YAML document for each change.
    /// Returns false if the reader has closed stdout.
    pub fn print_changes(&self, batch: &ChangeBatch) -> Result<bool> {
        let mut changes = batch.changes.iter();
        write_buffered(anstream::stdout().lock(), |out| match self.output {
            Format::Json => {
                changes.try_for_each(|change| writeln!(out, "{}", serde_json::to_string(change)?))
            }
            Format::Yaml => changes
                .try_for_each(|change| writeln!(out, "---").and_then(|()| write_yaml(out, change))),
            Format::Name => {
                changes.try_for_each(|change| writeln!(out, "pod/{}", change.finding.pod))
            }
            Format::Table | Format::Wide => self.get_tables(get_width()).write_changes(out, batch),
        })
    }

    fn get_tables(&self, width: Option<usize>) -> Tables {
        Tables {
            wide: self.output == Format::Wide,
            hides_headers: self.no_headers,
            width,
        }
    }
}

pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

pub fn write_yaml(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    out.write_all(
        serde_saphyr::to_string_with_options(value, options)
            .map_err(io::Error::other)?
            .as_bytes(),
    )
}

pub fn write_data(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_buffered(io::stdout().lock(), write).map(drop)
}

/// Text for people: `write` gets the terminal's width, and its colours reach only a terminal.
pub fn write_text(
    write: impl FnOnce(&mut dyn Write, Option<usize>) -> io::Result<()>,
) -> Result<()> {
    write_buffered(anstream::stdout().lock(), |out| write(out, get_width())).map(drop)
}

fn get_width() -> Option<usize> {
    let requested = env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    let width = requested
        .or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()));
    width.map(|width: usize| width.max(MIN_WIDTH))
}

/// Returns false if the reader has closed the stream, as `head` does. That is no error.
fn write_buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<bool> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to stdout"),
    }
}
