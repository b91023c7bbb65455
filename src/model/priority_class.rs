//! A PriorityClass.

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriorityClass {
    pub name: Name,
    pub value: i32,
    pub is_global_default: bool,
    /// `preemptionPolicy` is not `Never`.
    pub can_preempt: bool,
}
