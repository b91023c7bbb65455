//! PriorityClasses, and what the `Priority` admission plugin derives from them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Name, PodSpec, PriorityClass};

#[derive(Clone, Default)]
pub struct PriorityClasses(pub(super) HashMap<Name, Arc<PriorityClass>>);

impl PriorityClasses {
    /// 0 if the pod names a class that is unknown.
    pub fn resolve_priority(&self, spec: &PodSpec) -> i32 {
        self.find_priority(spec).unwrap_or(0)
    }

    /// `None` if the pod names a class that is unknown.
    pub fn find_priority(&self, spec: &PodSpec) -> Option<i32> {
        let get_class_value = || match (self.find_class(spec), spec.priority_class.as_deref()) {
            (Some(class), _) => Some(class.value),
            (None, None) => Some(0),
            (None, Some("system-cluster-critical")) => Some(2_000_000_000),
            (None, Some("system-node-critical")) => Some(2_000_001_000),
            (None, Some(_)) => None,
        };
        spec.priority.or_else(get_class_value)
    }

    pub fn can_preempt(&self, spec: &PodSpec) -> bool {
        spec.can_preempt
            .unwrap_or_else(|| self.find_class(spec).is_none_or(|class| class.can_preempt))
    }

    fn find_class(&self, spec: &PodSpec) -> Option<&Arc<PriorityClass>> {
        match &spec.priority_class {
            Some(name) => self.0.get(name),
            None => self
                .0
                .values()
                .filter(|class| class.is_global_default)
                .min_by_key(|class| (class.value, &class.name)),
        }
    }
}
