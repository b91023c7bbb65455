//! Rollouts that keep every old pod until a new one is Ready, where the two exclude each other.

use super::{Level, LintResult, Linter, PodSource, Problem};
use crate::model::{HostPort, Kind, Name, RollingUpdate, Strategy};

/// What keeps a new pod away from an old one.
#[derive(Clone, Copy)]
pub enum Exclusion<'a> {
    /// A required term, by its `topologyKey`.
    AntiAffinity(&'a Name),
    HostPort(HostPort),
    /// A `ReadWriteOncePod` claim, by its name.
    ExclusiveClaim(&'a Name),
}

pub struct SurgeConflict<'a> {
    pub kind: Kind,
    pub replicas: Option<u32>,
    pub limits: RollingUpdate,
    pub exclusion: Exclusion<'a>,
}

impl Linter<'_> {
    pub(super) fn check_rollout<'a>(&'a self, source: &'a PodSource) -> Option<LintResult<'a>> {
        let spec = source.spec.filter(|_| source.replicas != Some(0))?;
        let limits = match spec.strategy {
            Strategy::Deployment { rolling_update, .. } => rolling_update.filter(|limits| {
                // An unknown count must leave no pod unavailable, however large it is.
                let (_, unavailable) =
                    limits.resolve_for_deployment(source.replicas.unwrap_or(100));
                unavailable == 0
            }),
            Strategy::DaemonSet { rolling_update } => {
                rolling_update.filter(|limits| limits.max_surge.scale_up(1) > 0)
            }
            _ => None,
        }?;
        let exclusion = self.find_exclusion(source)?;
        // A DaemonSet's new pod must run on the node of the old one.
        let is_certain =
            spec.kind == Kind::DaemonSet || matches!(exclusion, Exclusion::ExclusiveClaim(_));
        Some(LintResult {
            manifest: source.manifest,
            level: Level::new(is_certain),
            problem: Problem::Surge(SurgeConflict {
                kind: spec.kind,
                replicas: source.replicas,
                limits,
                exclusion,
            }),
            exemptions: source.exemptions,
        })
    }

    fn find_exclusion(&self, source: &PodSource) -> Option<Exclusion<'_>> {
        let pod = self.index.get_context(source.pod);
        let is_exclusive = |name: &Name| {
            let claim = self
                .index
                .get_storage()
                .find_claim(&pod.pod.key.namespace, name);
            claim.is_some_and(|claim| claim.spec.read_write_once_pod)
        };
        let mut claims = pod
            .pod
            .claims
            .iter()
            .filter(|claim| claim.ephemeral.is_none());
        let claim = claims.find(|claim| is_exclusive(&claim.name));
        let term = pod
            .list_anti_affinity()
            .find(|(_, peers)| self.index.is_peer(peers, source.previous_pod));
        let port = pod.pod.spec.host_ports.first();
        claim
            .map(|claim| Exclusion::ExclusiveClaim(&claim.name))
            .or(term.map(|(term, _)| Exclusion::AntiAffinity(&term.topology_key)))
            .or(port.map(|port| Exclusion::HostPort(*port)))
    }
}
