//! CronJobs.

use crate::{
    model::{Change, Kind, Name},
    resources::{
        kinds::job::JobSpec,
        metadata::Outline,
        registry::Resource,
        template::convert_partial_workload,
        wire::{Boolean, messages, resource},
    },
};

resource! {
    CronJob {
        2 => spec: CronJobSpec,
    }
}

messages! {
    CronJobSpec {
        4 => suspend: Boolean,
        5 => job_template: JobTemplate,
    }
    JobTemplate {
        2 => spec: JobSpec,
    }
}

impl Resource for CronJob {
    const KIND: Kind = Kind::CronJob;
    const GROUP: &str = "batch";
    const IS_NAMESPACED: bool = true;

    fn convert(&self) -> Option<Change> {
        let job = &self.spec.job_template.spec;
        let mut policy = job.convert_policy(0);
        policy.is_suspended |= self.spec.suspend.0;
        Some(
            job.to_parts(&self.metadata, policy)
                .convert(Self::KIND)
                .into(),
        )
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        convert_partial_workload::<Self>(outline, reason)
    }
}
