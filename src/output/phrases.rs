//! Counts, lists and quantities in words.

use std::fmt::Display;

use itertools::Itertools;

use crate::model::ResourceName;

const MAX_LISTED_ITEMS: usize = 3;

/// `a, b, c and 4 more`, for `count` items in all.
pub fn format_truncated_list(
    items: impl Iterator<Item: Display>,
    count: usize,
    separator: &str,
) -> String {
    let listed = items.take(MAX_LISTED_ITEMS).join(separator);
    if count > MAX_LISTED_ITEMS {
        format!("{listed} and {} more", count - MAX_LISTED_ITEMS)
    } else {
        listed
    }
}

/// `a`, `a and b`, `a, b and c`
pub fn format_conjunction(items: impl Iterator<Item: Display>) -> String {
    match &items.collect_vec()[..] {
        [others @ .., last] if !others.is_empty() => {
            format!("{} and {last}", others.iter().format(", "))
        }
        items => items.iter().join(""),
    }
}

/// `1 pod`, `2 pods`
pub fn format_count(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}

/// As a manifest would have it: `250m`, `2`, `512Mi`. Bytes are rounded down to three digits or more.
pub fn format_quantity(resource: &ResourceName, amount: i64) -> String {
    let is_bytes = match resource {
        ResourceName::Cpu if amount % 1000 == 0 => return (amount / 1000).to_string(),
        ResourceName::Cpu => return format!("{amount}m"),
        ResourceName::Memory | ResourceName::EphemeralStorage => true,
        ResourceName::Scalar(name) => name.starts_with("hugepages-"),
        ResourceName::Pods => false,
    };
    let units = [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    let is_precise = |(_, bits): &(&str, u32)| {
        amount >> bits >= 100 || (amount > 0 && amount.trailing_zeros() >= *bits)
    };
    match units.into_iter().find(is_precise).filter(|_| is_bytes) {
        Some((unit, bits)) => format!("{}{unit}", amount >> bits),
        None => amount.to_string(),
    }
}

/// `2 nodes like n4 and 1 like n7`, from the template of each new node.
pub fn format_new_nodes<'a>(
    templates: impl Iterator<Item = &'a crate::model::Name>,
    adjective: &str,
) -> String {
    let counts = templates
        .sorted()
        .dedup_with_count()
        .sorted_by_key(|(count, _)| std::cmp::Reverse(*count))
        .collect_vec();
    let parts = counts
        .iter()
        .enumerate()
        .map(|(position, (count, template))| match position {
            0 => format!(
                "{} like {template}",
                format_count(*count, &format!("{adjective} node"))
            ),
            _ => format!("{count} like {template}"),
        });
    let parts = parts.collect_vec();
    if parts.len() <= MAX_LISTED_ITEMS {
        return parts.join(if parts.len() == 2 { " and " } else { ", " });
    }
    let other_count: usize = counts[MAX_LISTED_ITEMS..]
        .iter()
        .map(|(count, _)| count)
        .sum();
    format!(
        "{} and {other_count} of other kinds",
        parts[..MAX_LISTED_ITEMS].join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_use_the_largest_unit_that_keeps_them_precise() {
        for (resource, amount, expected) in [
            (ResourceName::Cpu, 2000, "2"),
            (ResourceName::Cpu, 1500, "1500m"),
            (ResourceName::Memory, 2 << 30, "2Gi"),
            (ResourceName::Memory, (3 << 29) + 7, "1536Mi"),
            (ResourceName::Memory, 0, "0"),
            (ResourceName::Scalar("example.com/gpu".into()), 1024, "1024"),
        ] {
            assert_eq!(format_quantity(&resource, amount), expected);
        }
    }
}
