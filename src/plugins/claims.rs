//! Resolves a pod's claims to their volumes or classes, for the four volume plugins.

use super::{UnboundReason, UnknownCause};
use crate::{
    index::{Index, PodId},
    model::{ClaimTemplate, Kind, Name, PodClaim, StorageClass, Strategy, Volume},
};

/// The provisioner of a class whose volumes are created by hand.
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

pub(super) struct ResolvedClaim<'a> {
    pub name: &'a Name,
    pub volume: Option<&'a Volume>,
    /// The class that would provision the volume, while the claim is not bound.
    pub class: Option<&'a StorageClass>,
    pub selected_node: Option<&'a Name>,
    pub driver: Option<&'a Name>,
    /// It is `ReadWriteOncePod`, and outlives the pod.
    pub is_exclusive: bool,
    pub is_ephemeral: bool,
    pub is_unusable: bool,
    pub unknown: Option<UnknownCause>,
}

pub(super) fn resolve_claim<'a>(
    index: &'a Index,
    pod: PodId,
    claim: &'a PodClaim,
) -> ResolvedClaim<'a> {
    let mut resolved = ResolvedClaim {
        name: &claim.name,
        volume: None,
        class: None,
        selected_node: None,
        driver: None,
        is_exclusive: false,
        is_ephemeral: claim.ephemeral.is_some(),
        is_unusable: false,
        unknown: None,
    };
    resolved.unknown = resolved.resolve(index, pod, claim).err();
    resolved
}

pub fn explain_missing_object(index: &Index, kind: Kind, name: &Name) -> UnknownCause {
    if index.is_available(kind) {
        UnknownCause::MissingObject(kind, name.clone())
    } else {
        UnknownCause::UnavailableKind(kind)
    }
}

impl<'a> ResolvedClaim<'a> {
    fn resolve(
        &mut self,
        index: &'a Index,
        pod: PodId,
        reference: &'a PodClaim,
    ) -> Result<(), UnknownCause> {
        if let Some(template) = &reference.ephemeral {
            return self.resolve_unbound(index, template);
        }
        let Some(claim) = index
            .get_storage()
            .find_claim(&index.get_pod(pod).key.namespace, self.name)
        else {
            let template = find_claim_template(index, pod, self.name);
            return self.resolve_unbound(
                index,
                template.ok_or_else(|| {
                    explain_missing_object(index, Kind::PersistentVolumeClaim, self.name)
                })?,
            );
        };
        self.is_exclusive = claim.spec.read_write_once_pod;
        self.is_unusable = claim.is_unusable;
        let Some(name) = &claim.volume else {
            self.selected_node = claim.selected_node.as_ref();
            return self.resolve_unbound(index, &claim.spec);
        };
        let volume = index
            .get_storage()
            .find_volume(name)
            .ok_or_else(|| explain_missing_object(index, Kind::PersistentVolume, name))?;
        self.driver = volume.driver.as_ref();
        if let Some(problem) = &volume.unreadable {
            return Err(UnknownCause::Unreadable {
                kind: Kind::PersistentVolume,
                name: name.clone(),
                problem: problem.clone(),
            });
        }
        self.volume = Some(volume);
        Ok(())
    }

    fn resolve_unbound(
        &mut self,
        index: &'a Index,
        spec: &ClaimTemplate,
    ) -> Result<(), UnknownCause> {
        let storage = index.get_storage();
        let require_kind = |kind| {
            if index.is_available(kind) {
                Ok(())
            } else {
                Err(UnknownCause::UnavailableKind(kind))
            }
        };
        let claim = self.name;
        let report_unbound = |reason| Err(UnknownCause::UnboundClaim(claim.clone(), reason));
        require_kind(Kind::StorageClass)?;
        let class = match &spec.storage_class {
            Some(name) if name.is_empty() => None,
            Some(name) => Some(
                storage
                    .find_class(name)
                    .ok_or_else(|| explain_missing_object(index, Kind::StorageClass, name))?,
            ),
            None => storage.find_default_class(),
        };
        let Some(class) = class else {
            return report_unbound(UnboundReason::StaticBinding);
        };
        self.driver = Some(&class.provisioner);
        require_kind(Kind::PersistentVolume)?;
        if &*class.provisioner == NO_PROVISIONER || storage.has_available_volume(&class.name) {
            return report_unbound(UnboundReason::StaticBinding);
        }
        self.class = Some(class);
        if !class.waits_for_consumer {
            return report_unbound(UnboundReason::ImmediateBinding);
        }
        require_kind(Kind::CsiDriver)?;
        if storage
            .find_csi_driver(&class.provisioner)
            .is_some_and(|driver| driver.tracks_capacity)
        {
            return report_unbound(UnboundReason::StorageCapacity);
        }
        Ok(())
    }
}

/// The template from which a StatefulSet would create the claim `name` for a pod that does not exist yet.
fn find_claim_template<'a>(index: &'a Index, pod: PodId, name: &Name) -> Option<&'a ClaimTemplate> {
    let key = &index.get_pod(pod).key;
    if !index.is_available(Kind::PersistentVolumeClaim) || index.find_pod(key).is_some() {
        return None;
    }
    let Strategy::StatefulSet(policy) = &index.find_controller_spec(pod)?.strategy else {
        return None;
    };
    let prefix = name.strip_suffix(&*key.name)?.strip_suffix('-')?;
    policy
        .claim_templates
        .iter()
        .find(|(name, _)| &**name == prefix)
        .map(|(_, template)| template)
}
