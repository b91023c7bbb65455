//! The line numbers of an object in a manifest.

use compact_str::CompactString;
use serde::de::MapAccess;
use serde_saphyr::Spanned;

/// Lines count from 1. Only YAML gives those of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lines {
    /// Where the object starts. In JSON, an item of a nested list has that list's line.
    pub object: usize,
    /// Of `affinity` in the pod's spec or the template's.
    pub affinity: Option<usize>,
    /// Of `topologySpreadConstraints` there.
    pub topology_spread: Option<usize>,
}

/// The next key of `map`. With `line_offset`, which only YAML supports, also the key's line.
pub fn read_key<'de, A: MapAccess<'de>>(
    map: &mut A,
    line_offset: Option<usize>,
) -> Result<Option<(CompactString, Option<usize>)>, A::Error> {
    let Some(line_offset) = line_offset else {
        return Ok(map.next_key()?.map(|key| (key, None)));
    };
    let key = map.next_key::<Spanned<CompactString>>()?;
    Ok(key.map(|key| {
        (
            key.value,
            Some(line_offset + key.referenced.line() as usize),
        )
    }))
}
