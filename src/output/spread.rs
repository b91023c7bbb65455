//! Words the counts of a spread constraint.

use std::cmp::Reverse;

use itertools::Itertools;

use super::MessageContext;
use crate::{
    index::{CountMode, Index, Peers},
    model::{Name, Spread},
};

const MAX_NAMED_DOMAINS: usize = 6;
/// With more eligible nodes than this, the overview avoids listing every domain.
const MAX_ENUMERATED_NODES: usize = 64;

pub(super) fn describe_constraint(spread: &Spread) -> String {
    let selector = if spread.has_empty_selector() {
        spread.selector.clone()
    } else {
        spread.get_effective_selector()
    };
    format!(
        "spread {selector} over {} with maxSkew {}",
        spread.topology_key, spread.max_skew
    )
}

/// Every eligible domain and its count, fullest first and then by name.
pub(super) fn list_domain_counts<'a>(index: &'a Index, peers: &Peers) -> Vec<(&'a Name, u32)> {
    let key = index.get_topology_key(peers);
    let eligible_nodes = index.select_eligible_nodes(peers);
    let counts = key
        .list_domains()
        .filter(|(_, members)| members.iter().any(|node| eligible_nodes.contains(node)))
        .map(|(value, _)| {
            (
                value,
                index.count_peers(peers, value.get_id(), CountMode::Running),
            )
        });
    counts
        .sorted_unstable_by_key(|(value, count)| (Reverse(*count), *value))
        .collect()
}

/// `(a: 2, b: 1, c: 0); 1 pod would have to move`
pub(super) fn describe_overview(
    index: &Index,
    spread: &Spread,
    peers: &Peers,
    context: &mut MessageContext,
) -> String {
    if let Some(overview) = context.spread_overviews.get(&peers.get_first_counter()) {
        return overview.clone();
    }
    let domain_count = index.count_eligible_domains(peers);
    let counts = list_outer_domain_counts(index, peers, context);
    let format_counts = |counts: &[(Name, u32)]| {
        counts
            .iter()
            .map(|(value, count)| format!("{value}: {count}"))
            .join(", ")
    };
    let mut text = match domain_count {
        0 => "no node is eligible".into(),
        1..=MAX_NAMED_DOMAINS => format_counts(&counts),
        _ => {
            let half = MAX_NAMED_DOMAINS / 2;
            let (first, last) = (
                format_counts(&counts[..half]),
                format_counts(&counts[counts.len() - half..]),
            );
            format!("{first}, {} more domains, {last}", domain_count - 2 * half)
        }
    };
    let has_too_few_domains = domain_count < spread.min_domains as usize;
    if has_too_few_domains && spread.min_domains > 1 {
        text += &format!("; fewer than minDomains {}", spread.min_domains);
    }
    let populated = index
        .list_populated_domains(peers)
        .map(|(_, count)| count)
        .collect_vec();
    let overview = match count_moves(
        &populated,
        domain_count as u32,
        spread.max_skew,
        has_too_few_domains,
    ) {
        0 => format!("({text})"),
        1 => format!("({text}); 1 pod would have to move"),
        moves => format!("({text}); {moves} pods would have to move"),
    };
    context
        .spread_overviews
        .insert(peers.get_first_counter(), overview.clone());
    overview
}

/// [`list_domain_counts`], less some empty domains that are neither among its first nor its last six.
fn list_outer_domain_counts(
    index: &Index,
    peers: &Peers,
    context: &mut MessageContext,
) -> Vec<(Name, u32)> {
    let (key, eligible) = (
        index.get_topology_key(peers),
        index.select_eligible_nodes(peers),
    );
    if eligible.len() <= MAX_ENUMERATED_NODES {
        return list_domain_counts(index, peers)
            .into_iter()
            .map(|(value, count)| (value.clone(), count))
            .collect();
    }
    let sorted = context.sorted_domains.entry(key.get_name().get_id());
    let sorted = sorted.or_insert_with(|| {
        key.list_domains()
            .map(|(value, _)| value.clone())
            .sorted_unstable()
            .collect()
    });
    let mut empty = sorted.iter().filter(|value| {
        let is_eligible = key
            .get_nodes(value.get_id())
            .is_some_and(|nodes| nodes.intersects(&eligible));
        is_eligible && index.count_peers(peers, value.get_id(), CountMode::Running) == 0
    });
    let mut outer = empty.by_ref().take(MAX_NAMED_DOMAINS).collect_vec();
    outer.extend(empty.rev().take(MAX_NAMED_DOMAINS));
    let populated = index
        .list_populated_domains(peers)
        .filter_map(|(domain, count)| Some((key.get_value(domain)?, count)));
    let counts = populated.chain(outer.into_iter().map(|value| (value, 0)));
    counts
        .sorted_unstable_by_key(|(value, count)| (Reverse(*count), *value))
        .map(|(value, count)| (value.clone(), count))
        .collect()
}

/// The fewest pods that must change domain for every count to be within `max_skew` of the lowest.
/// `populated` holds the counts that are not 0, of `domain_count` domains.
fn count_moves(
    populated: &[u32],
    domain_count: u32,
    max_skew: u32,
    is_min_count_zero: bool,
) -> u32 {
    let empty_count = domain_count - populated.len() as u32;
    let sum_excess = |floor: u32| {
        populated
            .iter()
            .map(|count| count.saturating_sub(floor + max_skew))
            .sum::<u32>()
    };
    let sum_deficit = |floor: u32| {
        let deficit = populated
            .iter()
            .map(|count| floor.saturating_sub(*count))
            .fold(0, u32::saturating_add);
        deficit.saturating_add(empty_count.saturating_mul(floor))
    };
    let mean = populated
        .iter()
        .sum::<u32>()
        .checked_div(domain_count)
        .filter(|_| !is_min_count_zero)
        .unwrap_or(0);
    let has_room =
        |floor: &u32| *floor == mean || sum_deficit(floor + max_skew) >= sum_excess(*floor);
    (0..=mean)
        .filter(has_room)
        .map(|floor| sum_excess(floor).max(sum_deficit(floor)))
        .min()
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::count_moves;

    #[test]
    fn the_number_of_moves_is_the_least_that_restores_the_skew() {
        assert_eq!(count_moves(&[2, 1], 3, 1, false), 1);
        assert_eq!(count_moves(&[6], 3, 1, false), 4);
        assert_eq!(count_moves(&[6], 3, 3, false), 2);
        assert_eq!(count_moves(&[5, 5], 3, 1, false), 3);
        assert_eq!(count_moves(&[2, 2, 1], 3, 1, false), 0);
        assert_eq!(count_moves(&[2, 2], 2, 1, true), 2);
    }
}
