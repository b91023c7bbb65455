//! Aligned plain columns, as kubectl prints them.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSeparator, WordSplitter, core::display_width};

pub const BAD: Style = AnsiColor::Red.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const HEADING: Style = Style::new().bold();

const COLUMN_GAP: usize = 2;
/// The columns that may be shortened, down to `MIN_NAME_WIDTH`.
const NAME_COLUMNS: [&str; 3] = ["NAMESPACE", "WORKLOAD", "POD"];
const MIN_NAME_WIDTH: usize = 9;

/// The options of text output.
#[derive(Clone, Copy, Default)]
pub struct Tables {
    /// A row for each pod instead of each workload, and no line is wrapped.
    pub wide: bool,
    /// The terminal's width, if there is one.
    pub width: Option<usize>,
    pub hides_headers: bool,
}

pub struct Row {
    /// The style of the first cell.
    pub style: Style,
    /// The last cell is prose.
    pub cells: Vec<String>,
}

impl Tables {
    /// Writes nothing if there is no row. Where the rows exceed the width, the prose goes under each
    /// row and names are shortened.
    pub(super) fn write_rows(
        &self,
        out: &mut dyn Write,
        header: &[&str],
        rows: Vec<Row>,
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (header_row, mut widths) = self.measure_columns(header, &rows);
        let folding_width = self
            .width
            .filter(|width| !self.wide && sum_widths(&widths) > *width);
        if let Some(width) = folding_width {
            widths.pop();
            narrow_name_columns(&mut widths, header, width);
        }
        header_row
            .iter()
            .try_for_each(|row| write_cells(out, row, &widths))?;
        for row in &rows {
            write_cells(out, row, &widths)?;
            if folding_width.is_some() && !row.cells[widths.len()].is_empty() {
                write_paragraph(out, "  ", &row.cells[widths.len()], folding_width)?;
            }
        }
        Ok(())
    }

    /// Writes rows that have no prose cell. `list_notes` gives the paragraphs under the row at a position.
    pub(super) fn write_annotated_rows(
        &self,
        out: &mut dyn Write,
        header: &[&str],
        rows: &[Row],
        list_notes: impl Fn(usize) -> Vec<String>,
    ) -> io::Result<()> {
        let (header_row, mut widths) = self.measure_columns(header, rows);
        let width = self.width.filter(|_| !self.wide);
        if let Some(width) = width {
            narrow_name_columns(&mut widths, header, width);
        }
        if let Some(row) = header_row.filter(|_| !rows.is_empty()) {
            write_cells(out, &row, &widths)?;
        }
        for (position, row) in rows.iter().enumerate() {
            write_cells(out, row, &widths)?;
            for note in list_notes(position) {
                write_paragraph(out, "  ", &note, width)?;
            }
        }
        Ok(())
    }

    /// The header's row, unless it is hidden, and the width of each column.
    fn measure_columns(&self, header: &[&str], rows: &[Row]) -> (Option<Row>, Vec<usize>) {
        let header_row = (!self.hides_headers).then(|| Row {
            style: Style::new(),
            cells: header.iter().map(ToString::to_string).collect(),
        });
        let measure_column = |column: usize| {
            rows.iter()
                .chain(&header_row)
                .map(|row| display_width(&row.cells[column]))
                .max()
                .unwrap_or(0)
        };
        let widths = (0..header.len()).map(measure_column).collect();
        (header_row, widths)
    }
}

fn sum_widths(widths: &[usize]) -> usize {
    widths
        .iter()
        .map(|width| width + COLUMN_GAP)
        .sum::<usize>()
        .saturating_sub(COLUMN_GAP)
}

fn narrow_name_columns(widths: &mut [usize], header: &[&str], max_width: usize) {
    while sum_widths(widths) > max_width {
        let narrowable = (0..widths.len()).filter(|column| {
            NAME_COLUMNS.contains(&header[*column]) && widths[*column] > MIN_NAME_WIDTH
        });
        let Some(widest) = narrowable.max_by_key(|column| widths[*column]) else {
            return;
        };
        widths[widest] -= 1;
    }
}

fn write_cells(out: &mut dyn Write, row: &Row, widths: &[usize]) -> io::Result<()> {
    for (column, (cell, width)) in row.cells.iter().zip(widths).enumerate() {
        let (cell, style) = (
            shorten_text(cell, *width),
            if column == 0 { row.style } else { Style::new() },
        );
        let is_last = column + 1 == widths.len();
        let padding = if is_last {
            0
        } else {
            (width + COLUMN_GAP).saturating_sub(display_width(&cell))
        };
        write!(out, "{style}{cell}{style:#}{}", " ".repeat(padding))?;
    }
    writeln!(out)
}

/// Cuts from the middle, since names differ at their ends.
fn shorten_text(text: &str, width: usize) -> String {
    if display_width(text) <= width {
        return text.into();
    }
    let (head, tail) = (
        text.floor_char_boundary(width / 2),
        text.ceil_char_boundary(text.len() - (width - 1) / 2),
    );
    format!("{}…{}", &text[..head], &text[tail..])
}

/// Writes `text` after `prefix`, wrapped at spaces and indented under its own start.
pub fn write_paragraph(
    out: &mut dyn Write,
    prefix: &str,
    text: &str,
    width: Option<usize>,
) -> io::Result<()> {
    let Some(width) = width else {
        return writeln!(out, "{prefix}{text}");
    };
    let indent = " ".repeat(display_width(prefix));
    let options = Options::new(width)
        .initial_indent(prefix)
        .subsequent_indent(&indent);
    let options = options
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    writeln!(out, "{}", textwrap::fill(text, options))
}

/// The groups in the order of their keys, each in the order of `items`.
pub fn group_by_key<'a, T, K: Ord>(
    items: &'a [T],
    get_key: impl Fn(&'a T) -> K,
) -> impl Iterator<Item = Vec<&'a T>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    for item in items {
        groups.entry(get_key(item)).or_default().push(item);
    }
    groups.into_values()
}
