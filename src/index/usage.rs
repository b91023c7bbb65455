//! What the pods of one node hold. Terminating pods hold nothing.

use smallvec::SmallVec;

use crate::model::{HostPort, Name, Node, Pod, Resources};

/// Amounts are capped here, so that sums and percentages of them fit in an `i64`.
const MAX_AMOUNT: i64 = 1 << 52;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub allocatable: Resources,
    pub requested: Resources,
    /// The node has no `status.allocatable`, so `allocatable` is `MAX_AMOUNT` of everything.
    pub is_unlimited: bool,
    pub scoring_milli_cpu: i64,
    pub scoring_memory: i64,
    pub host_ports: Vec<HostPort>,
    /// An upper bound of the number of attached volumes.
    pub claim_count: u32,
    /// Pods with a malformed request or port.
    pub unreadable_pod_count: u32,
    /// Sorted by priority.
    pub priorities: SmallVec<PriorityUsage, 2>,
}

/// What the pods of one priority hold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PriorityUsage {
    pub priority: i32,
    pub pod_count: u32,
    pub milli_cpu: i64,
    pub memory: i64,
}

impl Usage {
    pub fn get_allocatable_scalar(&self, name: &Name) -> i64 {
        if self.is_unlimited {
            MAX_AMOUNT
        } else {
            self.allocatable.get_scalar(name)
        }
    }

    /// Free CPU, memory and pod slots.
    pub fn get_free(&self) -> [i64; 3] {
        let (allocatable, requested) = (&self.allocatable, &self.requested);
        [
            allocatable.milli_cpu - requested.milli_cpu,
            allocatable.memory - requested.memory,
            allocatable.pods - requested.pods,
        ]
    }

    /// The sum of the requested fractions of CPU and memory, in units of 2^-20.
    pub(super) fn compute_fullness(&self) -> u32 {
        let compute_fraction = |requested: i64, allocatable: i64| {
            (requested as f32 / allocatable.max(1) as f32).min(1.0)
        };
        let cpu = compute_fraction(self.scoring_milli_cpu, self.allocatable.milli_cpu);
        let memory = compute_fraction(self.scoring_memory, self.allocatable.memory);
        ((cpu + memory) * (1 << 20) as f32) as u32
    }

    pub(super) fn set_allocatable(&mut self, node: &Node) {
        self.is_unlimited = node.allocatable.is_none();
        self.allocatable = Resources::default();
        let unlimited = Resources {
            milli_cpu: MAX_AMOUNT,
            memory: MAX_AMOUNT,
            ephemeral_storage: MAX_AMOUNT,
            pods: MAX_AMOUNT,
            scalars: Vec::new(),
        };
        self.allocatable.combine(
            node.allocatable.as_ref().unwrap_or(&unlimited),
            |sum, amount| sum + cap(amount),
        );
    }

    /// Adds the pod for a `step` of 1, and removes it for -1.
    /// Returns whether the node has gained its first pod of `priority`, or lost its last.
    pub(super) fn count_pod(&mut self, pod: &Pod, priority: i32, step: i32) -> bool {
        let add = |sum: i64, amount: i64| sum.wrapping_add(i64::from(step) * cap(amount));
        let (allocated, spec) = (pod.get_allocated(), &*pod.spec);
        self.requested.combine(allocated, add);
        self.scoring_milli_cpu = add(self.scoring_milli_cpu, spec.scoring_milli_cpu);
        self.scoring_memory = add(self.scoring_memory, spec.scoring_memory);
        self.claim_count = self
            .claim_count
            .strict_add_signed(step * pod.claims.len() as i32);
        self.unreadable_pod_count = self
            .unreadable_pod_count
            .strict_add_signed(step * i32::from(spec.unreadable.is_some()));
        for port in &spec.host_ports {
            let position = self.host_ports.partition_point(|other| other < port);
            if step > 0 {
                self.host_ports.insert(position, *port);
            } else {
                self.host_ports.remove(position);
            }
        }

        let position = self
            .priorities
            .partition_point(|other| other.priority < priority);
        let is_first = self
            .priorities
            .get(position)
            .is_none_or(|other| other.priority != priority);
        if is_first {
            self.priorities.insert(
                position,
                PriorityUsage {
                    priority,
                    ..PriorityUsage::default()
                },
            );
        }
        let level = &mut self.priorities[position];
        level.pod_count = level.pod_count.strict_add_signed(step);
        level.milli_cpu = add(level.milli_cpu, allocated.milli_cpu);
        level.memory = add(level.memory, allocated.memory);
        let is_last = level.pod_count == 0;
        if is_last {
            self.priorities.remove(position);
        }
        is_first || is_last
    }
}

fn cap(amount: i64) -> i64 {
    amount.clamp(0, MAX_AMOUNT)
}
