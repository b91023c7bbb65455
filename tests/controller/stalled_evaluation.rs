//! Nothing waits for evaluation. The evaluator's thread is suspended, which stands for any input that is slow.

use std::{fs, time::Duration};

use nix::{
    sys::{
        ptrace::{self, Options},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use testbed::{
    Cluster, Controller, UNPRIVILEGED_USER, USED_RESOURCES, ViolationFixture, assert_consistently,
    wait_until, wait_until_eq,
};

use crate::build_misplaced;

/// One thread of a controller, stopped by ptrace until this is dropped.
struct SuspendedThread(Pid);

impl SuspendedThread {
    fn suspend(controller: &Controller, name: &str) -> Self {
        let tasks = fs::read_dir(format!("/proc/{}/task", controller.process.id())).unwrap();
        let task = tasks
            .map(|task| task.unwrap().path())
            .find(|task| {
                fs::read_to_string(task.join("comm")).is_ok_and(|comm| comm.trim() == name)
            })
            .unwrap_or_else(|| panic!("the controller has no thread named {name}"));
        // A running thread could be inside one of the short critical sections.
        wait_until("the thread sleeps", || {
            let status = fs::read_to_string(task.join("status")).unwrap();
            status.contains("State:\tS")
        });
        let thread_id = task.file_name().unwrap().to_str().unwrap();
        let thread_id = Pid::from_raw(thread_id.parse().unwrap());
        ptrace::seize(thread_id, Options::empty()).unwrap();
        ptrace::interrupt(thread_id).unwrap();
        waitpid(thread_id, Some(WaitPidFlag::__WALL)).unwrap();
        Self(thread_id)
    }
}

impl Drop for SuspendedThread {
    fn drop(&mut self) {
        ptrace::detach(self.0, None).unwrap();
    }
}

#[test]
fn probes_the_lease_and_pending_events_do_not_wait_and_stale_results_are_marked() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let [first, second, late] =
        ["first", "second", "late"].map(|name| ViolationFixture::seed(api, name));
    first.violate();
    second.violate();
    // Without permission on Events, both warnings stay pending.
    let without_events: Vec<_> = USED_RESOURCES
        .into_iter()
        .filter(|resource| *resource != "events")
        .collect();
    api.grant_permissions(UNPRIVILEGED_USER, &without_events);
    let controller = build_misplaced(cluster.write_unprivileged_kubeconfig())
        .start_controller(&["--leader-elect", "--event-delay=0s"]);
    wait_until_eq(Some(2.0), || {
        controller.get_metric("misplaced_events_pending")
    });
    assert_eq!(controller.get_metric("misplaced_synced"), Some(3.0));

    let evaluator = SuspendedThread::suspend(&controller, "evaluator");
    late.violate();
    second.repair();
    api.grant_permissions(UNPRIVILEGED_USER, &USED_RESOURCES);
    let assert_responsive = || {
        let statuses = ["/healthz", "/readyz"].map(|path| controller.get(path).0);
        assert_eq!(statuses, [200, 200]);
        let scrape = controller.scrape();
        assert_eq!(scrape.sum_values("misplaced_leader", &[]), Some(1.0));
        assert_eq!(
            scrape.list_findings(),
            ["default/first NodeSelector", "default/second NodeSelector"]
        );
    };
    // That takes longer than the Lease lasts without a renewal.
    wait_until_eq(Some(0.0), || {
        assert_responsive();
        controller.get_metric("misplaced_synced")
    });
    assert!(controller.get_metric("misplaced_evaluation_lag_seconds") > Some(25.0));
    api.wait_for_events(&[
        "default/first NodeSelectorViolated",
        "default/second NodeSelectorViolated",
    ]);
    assert_consistently(Duration::from_secs(1), assert_responsive);

    drop(evaluator);
    wait_until_eq(Some(3.0), || controller.get_metric("misplaced_synced"));
    assert_eq!(
        controller.scrape().list_findings(),
        ["default/first NodeSelector", "default/late NodeSelector"]
    );
    api.wait_for_events(&[
        "default/first NodeSelectorViolated",
        "default/late NodeSelectorViolated",
        "default/second NodeSelectorViolated",
        "default/second PlacementRestored",
    ]);
}
