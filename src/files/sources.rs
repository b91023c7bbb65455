//! Finds the streams in files, directories and archives, and decides which of them may be skipped.
//!
//! Archives are streamed, and never extracted.

use std::{
    borrow::Cow,
    fmt,
    fs::File,
    io::{self, BufReader, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Error, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::{
    bundle::{find_bundle_kind, is_named_after_pods_or_nodes},
    size_limit::SizeLimit,
    state::ParseState,
    stream::{parse_stream, peek_head},
};
use crate::progress::Progress;

const JSON_EXTENSIONS: [&str; 3] = [".json", ".jsonl", ".ndjson"];
const YAML_EXTENSIONS: [&str; 2] = [".yaml", ".yml"];
const ARCHIVE_EXTENSIONS: [&str; 3] = [".tar", ".tgz", ".zip"];
/// Each with its format's magic number. Only the first is supported, and the others get an error.
const COMPRESSIONS: [(&str, &[u8]); 4] = [
    (".gz", b"\x1f\x8b"),
    (".xz", b"\xfd7zXZ"),
    (".zst", b"\x28\xb5\x2f\xfd"),
    (".bz2", b"BZh"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct FileCounts {
    pub read: usize,
    pub skipped: usize,
    #[serde(skip)]
    pub has_archive: bool,
}

impl FileCounts {
    /// One plain file needs no counts in the output.
    pub fn is_single_file(self) -> bool {
        self.read + self.skipped == 1 && !self.has_archive
    }
}

impl fmt::Display for FileCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = if self.read == 1 { "file" } else { "files" };
        write!(f, "{} {noun} read, {} skipped", self.read, self.skipped)
    }
}

/// Parses each stream into a fork of `initial_state`, and passes that to `consume` with the stream's name.
pub fn read_sources(
    paths: &[PathBuf],
    initial_state: &ParseState,
    progress: &Progress,
    consume: &mut dyn FnMut(&str, ParseState),
) -> Result<FileCounts> {
    let mut reader = SourceReader {
        initial_state,
        progress,
        consume,
        counts: FileCounts::default(),
    };
    for path in paths {
        if path != Path::new("-") && path.is_dir() {
            reader.read_directory(path)?;
        } else {
            reader
                .read_path(path)
                .with_context(|| format!("cannot read {}", format_path(path)))?;
        }
    }
    Ok(reader.counts)
}

pub fn format_paths(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| format_path(path)).collect();
    names.join(", ")
}

fn format_path(path: &Path) -> Cow<'_, str> {
    if path == Path::new("-") {
        "stdin".into()
    } else {
        path.to_string_lossy()
    }
}

struct SourceReader<'a> {
    initial_state: &'a ParseState,
    progress: &'a Progress,
    consume: &'a mut dyn FnMut(&str, ParseState),
    counts: FileCounts,
}

/// The state of one directory or archive.
#[derive(Default)]
struct Container {
    /// It has the layout of a support bundle, where a malformed file of no interest is normal.
    is_bundle: bool,
    /// The first error that only a support bundle may have.
    deferred_error: Option<Error>,
}

impl Container {
    fn finish(self) -> Result<()> {
        self.deferred_error
            .filter(|_| !self.is_bundle)
            .map_or(Ok(()), Err)
    }
}

impl SourceReader<'_> {
    /// Reads a file or stdin that must be readable: a stream of objects, or an archive.
    fn read_path(&mut self, path: &Path) -> Result<()> {
        let limit = SizeLimit::new(self.progress.clone());
        let file = (path != Path::new("-"))
            .then(|| open_file(path, &limit))
            .transpose()?;
        let input: &mut dyn Read = match &file {
            Some(file) => &mut &*file,
            None => &mut io::stdin().lock(),
        };
        let decompressed_limit = SizeLimit::new(Progress::default());
        let (head, mut input) =
            peek_head(decompress(limit.limit_reader(input), &decompressed_limit)?)?;
        if head.starts_with(b"PK\x03\x04") {
            let seekable = file
                .as_ref()
                .filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file()));
            let file =
                seekable.context("a zip archive cannot be read from a pipe; pass its path")?;
            return self.read_zip(path, BufReader::new(file), &limit);
        }
        if head.get(257..262) == Some(b"ustar") {
            return self.read_tar(path, &mut input, &decompressed_limit);
        }
        let mut state = self.fork_state(path);
        parse_stream(&mut input, &mut state)?;
        self.consume_file(path, state);
        Ok(())
    }

    fn read_directory(&mut self, directory: &Path) -> Result<()> {
        let mut container = Container::default();
        for entry in WalkDir::new(directory)
            .follow_links(true)
            .sort_by_file_name()
        {
            let entry = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry,
                // The link's target is being read.
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(directory).to_owned();
                    let error = error
                        .into_io_error()
                        .map_or_else(|| Error::msg("unknown error"), Error::from);
                    // A directory that cannot be listed can hold anything.
                    let is_needed = !path.is_symlink() || is_expected_to_hold_objects(&path);
                    self.skip_unreadable(&path, error, is_needed, &mut container)?;
                    continue;
                }
            };
            let path = entry.path();
            // A deeper archive is part of a bundle, and holds an earlier state or other data.
            if entry.depth() == 1 && has_extension(path, &ARCHIVE_EXTENSIONS) {
                self.read_path(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                continue;
            }
            let limit = SizeLimit::new(self.progress.clone());
            let open = || Ok(limit.limit_reader(open_file(path, &limit)?));
            self.read_member(
                path,
                open,
                &SizeLimit::new(Progress::default()),
                &mut container,
            )?;
        }
        container.finish()
    }

    fn read_tar(&mut self, path: &Path, input: &mut dyn Read, limit: &SizeLimit) -> Result<()> {
        self.counts.has_archive = true;
        let (mut archive, mut container) = (tar::Archive::new(input), Container::default());
        for entry in archive.entries()? {
            let entry = entry?;
            limit.check_size(entry.size())?;
            if entry.header().entry_type().is_file() {
                let member_path = join_member_path(path, &entry.path()?);
                self.read_member(&member_path, || Ok(entry), limit, &mut container)?;
            }
        }
        // The iterator stops at the first of two final blocks. Reading on also verifies gzip's checksum.
        let trailer_length = io::copy(archive.into_inner(), &mut io::sink())?;
        ensure!(
            trailer_length > 0,
            "the tar archive is truncated: it has no end marker"
        );
        container.finish()
    }

    fn read_zip(&mut self, path: &Path, input: impl Read + Seek, limit: &SizeLimit) -> Result<()> {
        self.counts.has_archive = true;
        let mut archive =
            ZipArchive::new(input).context("the zip archive is truncated or malformed")?;
        let declared_size = archive.decompressed_size().unwrap_or_default();
        limit.check_size(declared_size.try_into().unwrap_or(u64::MAX))?;
        let mut container = Container::default();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index)?;
            let (is_file, member_path) = (
                entry.is_file(),
                join_member_path(path, Path::new(&entry.name()?.replace('\\', "/"))),
            );
            drop(entry);
            if is_file {
                let archive = &mut archive;
                let open = move || Ok(limit.limit_reader({ archive }.by_index(index)?));
                self.read_member(&member_path, open, limit, &mut container)?;
            }
        }
        container.finish()
    }

    /// Reads or skips a file that was found in a directory or an archive.
    fn read_member<R: Read>(
        &mut self,
        path: &Path,
        open: impl FnOnce() -> Result<R>,
        limit: &SizeLimit,
        container: &mut Container,
    ) -> Result<()> {
        let is_json = has_extension(path, &JSON_EXTENSIONS);
        if !is_json && !has_extension(path, &YAML_EXTENSIONS) {
            self.counts.skipped += 1;
            return Ok(());
        }
        let mut state = self.fork_state(path);
        container.is_bundle |= state.path_kind.is_some();
        let result =
            open().and_then(|input| parse_stream(&mut decompress(input, limit)?, &mut state));
        let Err(error) = result else {
            self.consume_file(path, state);
            return Ok(());
        };
        let is_needed = is_expected_to_hold_objects(path)
            || !state.objects.is_empty()
            || !state.listed_kinds.is_empty();
        // Plain text in a JSON file is the error message of the command that should have filled it.
        if !is_needed && state.is_other_data() && (state.starts_with_bracket || !is_json) {
            self.counts.skipped += 1;
            return Ok(());
        }
        self.skip_unreadable(path, error, is_needed, container)
    }

    fn skip_unreadable(
        &mut self,
        path: &Path,
        error: Error,
        is_needed: bool,
        container: &mut Container,
    ) -> Result<()> {
        let error = error.context(format!("cannot read {}", path.display()));
        if is_needed {
            return Err(error);
        }
        self.counts.skipped += 1;
        container.deferred_error.get_or_insert(error);
        Ok(())
    }

    fn fork_state(&self, path: &Path) -> ParseState {
        let mut state = self.initial_state.fork();
        state.path_kind = find_bundle_kind(path);
        state
    }

    fn consume_file(&mut self, path: &Path, state: ParseState) {
        self.counts.read += 1;
        (self.consume)(&format_path(path), state);
    }
}

fn is_expected_to_hold_objects(path: &Path) -> bool {
    find_bundle_kind(path).is_some() || is_named_after_pods_or_nodes(path)
}

fn open_file(path: &Path, limit: &SizeLimit) -> Result<File> {
    let file = File::open(path)?;
    limit.check_size(file.metadata()?.len())?;
    Ok(file)
}

/// `input`, or its content if it is gzip.
fn decompress<'a>(input: impl Read + 'a, limit: &'a SizeLimit) -> Result<Box<dyn Read + 'a>> {
    let (head, input) = peek_head(input)?;
    match COMPRESSIONS
        .iter()
        .find(|(_, magic)| head.starts_with(magic))
    {
        None => Ok(Box::new(input)),
        Some((".gz", _)) => Ok(Box::new(limit.limit_reader(MultiGzDecoder::new(input)))),
        Some((extension, _)) => {
            bail!("{extension} compression is not supported; decompress it, or use gzip")
        }
    }
}

/// Ignores case and a compression's extension. macOS writes a file's attributes to `._NAME`.
fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let uncompressed = COMPRESSIONS
        .iter()
        .find_map(|(extension, _)| name.strip_suffix(extension))
        .unwrap_or(&name);
    !name.starts_with("._")
        && extensions
            .iter()
            .any(|extension| uncompressed.ends_with(extension))
}

/// The name of an archive's member in messages. Nothing is opened by this path.
fn join_member_path(archive: &Path, member: &Path) -> PathBuf {
    let components = member
        .iter()
        .filter(|component| *component != "/" && *component != ".");
    let mut path = PathBuf::from(&*format_path(archive));
    path.extend(components);
    path
}
