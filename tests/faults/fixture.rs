//! A cluster behind the proxy, and the assertions that hold after every fault.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use serde_json::{Value, json};
use testbed::{
    ADMIN_TOKEN, Api, Cluster, Controller, Misplaced, RecoveryFixture, Scrape, list_findings,
    wait_until_eq,
};

use crate::proxy::Proxy;

pub const REQUIRED_RESOURCES: [&str; 3] = ["pods", "nodes", "namespaces"];

pub struct ProxyFixture {
    pub cluster: Cluster,
    /// The administrator's connection, which bypasses the proxy.
    pub api: Api,
    pub proxy: Proxy,
}

impl ProxyFixture {
    pub fn start() -> Self {
        let cluster = Cluster::start();
        Self {
            api: cluster.api.clone(),
            proxy: Proxy::start(&cluster.api),
            cluster,
        }
    }

    pub fn connect_directly(&self) -> Misplaced {
        build_misplaced(self.cluster.write_kubeconfig())
    }

    pub fn connect_through_proxy(&self) -> Misplaced {
        self.connect_through_proxy_as(&json!({"token": ADMIN_TOKEN}))
    }

    /// `user` is a kubeconfig's entry.
    pub fn connect_through_proxy_as(&self, user: &Value) -> Misplaced {
        build_misplaced(
            self.cluster
                .write_kubeconfig_for(&self.proxy.get_url(), user),
        )
    }

    /// Every cache is get_sync_flags, a fresh audit gives `expected`, every result series agrees with
    /// that audit, and the cluster holds exactly `events`.
    #[track_caller]
    pub fn assert_recovered<T: Debug>(&self, controller: &Controller, expected: &[T], events: &[T])
    where
        String: PartialEq<T>,
    {
        self.assert_metrics_match_audit(controller, expected);
        self.api.wait_for_events(events);
        wait_until_eq(Some(0.0), || {
            controller.get_metric("misplaced_events_pending")
        });
    }

    #[track_caller]
    pub fn assert_metrics_match_audit<T: Debug>(&self, controller: &Controller, expected: &[T])
    where
        String: PartialEq<T>,
    {
        wait_until_eq([true; 3], || get_sync_flags(controller));
        wait_until_eq(expected, || list_findings(&self.connect_directly().audit()));
        let audit = self.connect_directly().audit();
        wait_until_eq(compute_expected_series(&audit), || {
            get_result_series(&controller.scrape())
        });
    }

    /// The last results stay, the probes pass, and nothing is written.
    #[track_caller]
    pub fn assert_state_before_fault(&self, controller: &Controller) {
        assert_eq!(
            controller.scrape().list_findings(),
            RecoveryFixture::FINDINGS_BEFORE
        );
        assert_eq!(
            (controller.get("/healthz").0, controller.get("/readyz").0),
            (200, 200)
        );
        assert_eq!(
            self.api.list_event_reasons(),
            RecoveryFixture::EVENTS_BEFORE
        );
    }

    #[track_caller]
    pub fn assert_state_after_recovery(&self, controller: &Controller) {
        self.assert_recovered(
            controller,
            RecoveryFixture::FINDINGS_AFTER,
            RecoveryFixture::EVENTS_AFTER,
        );
    }
}

fn build_misplaced(kubeconfig: PathBuf) -> Misplaced {
    Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), kubeconfig)
}

/// `misplaced_synced` for each of the [`REQUIRED_RESOURCES`].
pub fn get_sync_flags(controller: &Controller) -> [bool; 3] {
    let scrape = controller.scrape();
    REQUIRED_RESOURCES.map(|resource| {
        scrape
            .sum_values("misplaced_synced", &[("resource", resource)])
            .unwrap()
            == 1.0
    })
}

/// Each result metric, and the labels by which it is compared with an audit.
const RESULT_METRICS: [(&str, &[&str]); 5] = [
    ("misplaced_pod_info", &["namespace", "pod", "node", "check"]),
    ("misplaced_pods", &["namespace", "check"]),
    ("misplaced_findings", &["check"]),
    ("misplaced_stranded_pods", &["namespace"]),
    ("misplaced_unaudited_pods", &[]),
];

type Series = BTreeMap<(&'static str, Vec<String>), f64>;

fn get_result_series(scrape: &Scrape) -> Series {
    let mut series = Series::new();
    for (name, keys) in RESULT_METRICS {
        // Only the totals are served at 0; any other series has to disappear.
        let is_total = matches!(name, "misplaced_findings" | "misplaced_unaudited_pods");
        for sample in scrape
            .get_samples(name)
            .filter(|sample| !is_total || sample.value != 0.0)
        {
            let labels = keys.iter().map(|&key| sample.labels[key].clone()).collect();
            *series.entry((name, labels)).or_default() += sample.value;
        }
    }
    series
}

fn compute_expected_series(audit: &Value) -> Series {
    let entries = |list: &str| audit[list].as_array().unwrap().iter().collect::<Vec<_>>();
    let mut stranded = entries("findings");
    stranded.retain(|finding| finding["stranded"] == true);
    stranded.dedup_by_key(|finding| (finding["namespace"].clone(), finding["pod"].clone()));

    let mut series = Series::new();
    let counted = [
        entries("findings"),
        entries("findings"),
        entries("findings"),
        stranded,
        entries("unaudited"),
    ];
    for ((name, keys), entries) in RESULT_METRICS.into_iter().zip(counted) {
        for entry in entries {
            let labels = keys
                .iter()
                .map(|&key| entry[key].as_str().unwrap().to_owned())
                .collect();
            *series.entry((name, labels)).or_default() += 1.0;
        }
    }
    series
}
