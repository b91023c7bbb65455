//! The expected values for `objects.yaml`.

use misplaced::model::{
    BudgetLimit, ClaimTemplate, ImageId,
    IntOrPercent::{Count, Percent},
    JobPolicy, Kind, MinAvailable, PodStatus, Resources, RollingUpdate, Selector,
    StatefulSetPolicy, Strategy, UnmodelledFeature,
};

use crate::{find_object, find_pod, find_workload, unwrap_object};

const MIB: i64 = 1 << 20;

fn build_requests(milli_cpu: i64, memory: i64) -> Resources {
    Resources {
        milli_cpu,
        memory,
        pods: 1,
        ..Resources::default()
    }
}

#[test]
fn requests_cover_init_containers_sidecars_limits_and_the_pod_level() {
    let spec = &find_pod("sidecars").spec;
    // CPU peaks with `second` beside `proxy`. Memory is twice 0.1Gi, rounded once.
    let expected = Resources {
        scalars: vec![("example.com/gpu".into(), 1)],
        ..build_requests(1300, 214_748_365)
    };
    assert_eq!(spec.requests, expected);
    assert_eq!(
        (spec.scoring_milli_cpu, spec.scoring_memory),
        (1300, 214_748_365 + 200 * MIB)
    );

    let spec = &find_pod("pod-level").spec;
    assert_eq!(spec.requests, build_requests(1000, 1024 * MIB));
    assert_eq!(
        (spec.scoring_milli_cpu, spec.scoring_memory),
        (1000, 1024 * MIB)
    );

    let spec = &find_pod("gated").spec;
    assert_eq!(spec.requests, build_requests(0, 0));
    assert_eq!(
        (spec.scoring_milli_cpu, spec.scoring_memory),
        (100, 200 * MIB)
    );
}

#[test]
fn a_resizing_pod_holds_the_maximum_unless_the_resize_is_infeasible() {
    assert_eq!(
        *find_pod("shrinking").get_allocated(),
        build_requests(2000, 3 * MIB)
    );
    assert_eq!(
        *find_pod("infeasible").get_allocated(),
        build_requests(1000, 0)
    );
    assert_eq!(find_pod("sidecars").resized_requests, None);
}

#[test]
fn pods_have_their_status_ports_claims_and_unmodelled_features() {
    for (name, status, unmodelled, ports) in [
        (
            "sidecars",
            PodStatus::CrashLooping,
            None,
            &["53/UDP None", "80/TCP Some(10.0.0.1)", "81/TCP None"][..],
        ),
        (
            "pod-level",
            PodStatus::Unschedulable,
            Some(UnmodelledFeature::ResourceClaim),
            &[],
        ),
        (
            "shrinking",
            PodStatus::Ready,
            Some(UnmodelledFeature::InlineDisk),
            &[],
        ),
        ("infeasible", PodStatus::NotReady, None, &[]),
        ("gated", PodStatus::Gated, None, &["8080/TCP None"]),
    ] {
        let pod = find_pod(name);
        let host_ports: Vec<_> = pod
            .spec
            .host_ports
            .iter()
            .map(|port| format!("{port} {:?}", port.address))
            .collect();
        assert_eq!(
            (pod.status, pod.spec.unmodelled),
            (status, unmodelled),
            "{name}"
        );
        assert_eq!(host_ports, ports, "{name}");
    }
    let pod = find_pod("sidecars");
    let claims: Vec<_> = pod
        .claims
        .iter()
        .map(|claim| (&*claim.name, claim.ephemeral.clone()))
        .collect();
    let template = ClaimTemplate {
        storage_class: None,
        read_write_once_pod: true,
    };
    assert_eq!(claims, [("data", None), ("scratch", Some(template))]);
    assert_eq!(
        *pod.spec.images,
        ["a", "b", "a", "web", "c"].map(ImageId::new)
    );
    assert!(pod.spec.is_fargate && pod.spec.host_network);
    assert_eq!(find_pod("gated").node, None);
}

#[test]
fn nodes_have_their_allocatable_resources_and_images() {
    let find_node = |name| unwrap_object!(Node, find_object(Kind::Node, name));
    let node = find_node("n1");
    let expected = Resources {
        milli_cpu: 7500,
        memory: 1024 * MIB,
        ephemeral_storage: 10_000_000_000,
        pods: 100,
        scalars: vec![("example.com/gpu".into(), 2)],
    };
    assert_eq!(node.allocatable, Some(expected));
    let image = node
        .images
        .iter()
        .find(|image| image.id == ImageId::new("web"));
    assert_eq!(image.unwrap().size_bytes, 5_000_000_000);
    assert_eq!(
        find_node("capacity-only")
            .allocatable
            .as_ref()
            .unwrap()
            .milli_cpu,
        2000
    );
    assert_eq!(find_node("unlimited").allocatable, None);
}

#[test]
fn volumes_have_their_topology_and_their_csi_driver() {
    let find_volume = |name| unwrap_object!(Volume, find_object(Kind::PersistentVolume, name));
    for (name, driver) in [
        ("bound", Some("disk.example.com")),
        ("gce", Some("pd.csi.storage.gke.io")),
        ("ebs", Some("ebs.csi.aws.com")),
        ("cinder", Some("cinder.csi.openstack.org")),
        ("vsphere", Some("csi.vsphere.vmware.com")),
        ("portworx", Some("pxd.portworx.com")),
        ("azure-disk", Some("disk.csi.azure.com")),
        ("azure-file", Some("file.csi.azure.com")),
        ("host", None),
    ] {
        let volume = find_volume(name);
        assert_eq!(
            (volume.driver.as_deref(), volume.is_available),
            (driver, name != "bound")
        );
    }
    assert_eq!(
        find_volume("bound").node_affinity.as_ref().unwrap()[0].to_string(),
        "zone in (a)"
    );
    let zones = (
        "failure-domain.beta.kubernetes.io/zone".into(),
        ["a".into(), "b".into()].into(),
    );
    assert_eq!(*find_volume("gce").zone_labels, [zones]);
}

#[test]
fn claims_classes_and_csi_objects_have_their_fields() {
    let find_claim = |name| unwrap_object!(Claim, find_object(Kind::PersistentVolumeClaim, name));
    let (data, waiting) = (find_claim("data"), find_claim("waiting"));
    assert_eq!(
        (data.volume.as_deref(), data.spec.storage_class.as_deref()),
        (Some("bound"), Some(""))
    );
    assert!(data.is_unusable && data.spec.read_write_once_pod && !waiting.is_unusable);
    assert_eq!(waiting.selected_node.as_deref(), Some("n1"));

    let find_class = |name| unwrap_object!(StorageClass, find_object(Kind::StorageClass, name));
    let (ebs, standard) = (find_class("ebs"), find_class("standard"));
    assert_eq!(
        (&*ebs.provisioner, ebs.waits_for_consumer, ebs.default_since),
        ("ebs.csi.aws.com", true, None)
    );
    assert_eq!(
        ebs.allowed_topologies.as_ref().unwrap()[0].to_string(),
        "topology.kubernetes.io/zone in (a,b)"
    );
    assert!(
        standard.default_since.is_some()
            && standard.allowed_topologies.is_none()
            && !standard.waits_for_consumer
    );

    let node = unwrap_object!(CsiNode, find_object(Kind::CsiNode, "n1"));
    assert_eq!(*node.attach_limits, [("disk.example.com".into(), 0)]);
    assert!(
        unwrap_object!(CsiDriver, find_object(Kind::CsiDriver, "disk.example.com")).tracks_capacity
    );
    for (name, expected) in [("low", (-5, false, false)), ("usual", (0, true, true))] {
        let class = unwrap_object!(PriorityClass, find_object(Kind::PriorityClass, name));
        assert_eq!(
            (class.value, class.is_global_default, class.can_preempt),
            expected
        );
    }
}

#[test]
fn a_budget_distinguishes_an_empty_selector_from_a_null_one() {
    let find_budget = |name| unwrap_object!(Budget, find_object(Kind::PodDisruptionBudget, name));
    let [web, everything, nothing] = ["web", "everything", "nothing"].map(find_budget);
    assert_eq!(
        (&web.limit, web.always_allows_unhealthy, web.expected_pods),
        (&BudgetLimit::MinAvailable(Percent(50)), true, Some(4))
    );
    assert_eq!(
        (&everything.limit, &everything.selector),
        (
            &BudgetLimit::MaxUnavailable(Count(0)),
            &Selector::All([].into())
        )
    );
    assert_eq!(
        (&nothing.limit, &nothing.selector, nothing.expected_pods),
        (&BudgetLimit::Unset, &Selector::Nothing, None)
    );
}

#[test]
fn workloads_have_their_strategy_with_its_defaults() {
    let roll = |max_surge, max_unavailable| {
        Some(RollingUpdate {
            max_surge,
            max_unavailable,
        })
    };
    let deploy = |rolling_update, is_paused| Strategy::Deployment {
        rolling_update,
        is_paused,
    };
    let run_job = |remaining_failures, is_suspended| {
        Strategy::Job(JobPolicy {
            remaining_failures,
            is_suspended,
        })
    };
    let defaults = StatefulSetPolicy {
        is_ordered: true,
        updates_on_delete: false,
        partition: 0,
        max_unavailable: Count(1),
        first_ordinal: 0,
        update_revision: None,
        claim_templates: [].into(),
    };
    let on_delete = StatefulSetPolicy {
        updates_on_delete: true,
        update_revision: Some("b".into()),
        ..defaults.clone()
    };
    let claim = ClaimTemplate {
        storage_class: Some("ebs".into()),
        read_write_once_pod: false,
    };
    let db = StatefulSetPolicy {
        is_ordered: false,
        partition: 2,
        first_ordinal: 5,
        update_revision: Some("db-2".into()),
        claim_templates: [("data".into(), claim)].into(),
        ..defaults.clone()
    };
    for (kind, name, replicas, strategy, is_updating) in [
        (
            Kind::Deployment,
            "defaults",
            Some(1),
            deploy(roll(Percent(25), Percent(25)), false),
            false,
        ),
        (
            Kind::Deployment,
            "web",
            Some(0),
            deploy(roll(Count(0), Percent(25)), true),
            true,
        ),
        (
            Kind::Deployment,
            "recreate",
            Some(2),
            deploy(None, false),
            false,
        ),
        (
            Kind::StatefulSet,
            "defaults",
            Some(1),
            Strategy::StatefulSet(defaults.into()),
            false,
        ),
        (
            Kind::StatefulSet,
            "on-delete",
            Some(1),
            Strategy::StatefulSet(on_delete.into()),
            false,
        ),
        (
            Kind::StatefulSet,
            "db",
            Some(3),
            Strategy::StatefulSet(db.into()),
            true,
        ),
        (
            Kind::DaemonSet,
            "defaults",
            None,
            Strategy::DaemonSet {
                rolling_update: roll(Count(0), Count(1)),
            },
            false,
        ),
        (
            Kind::DaemonSet,
            "agent",
            None,
            Strategy::DaemonSet {
                rolling_update: roll(Percent(10), Count(0)),
            },
            true,
        ),
        (
            Kind::ReplicaSet,
            "bare",
            Some(3),
            Strategy::ReplicaSet,
            false,
        ),
        (Kind::Job, "retrying", Some(2), run_job(3, false), false),
        (Kind::Job, "indexed", Some(1), run_job(2, true), false),
        (
            Kind::Job,
            "tolerant",
            Some(1),
            run_job(u32::MAX, false),
            false,
        ),
        (Kind::CronJob, "nightly", Some(3), run_job(6, true), false),
    ] {
        let workload = find_workload(kind, name);
        assert_eq!(
            (
                workload.replicas,
                &workload.strategy,
                workload.is_updating,
                &workload.unreadable
            ),
            (replicas, &strategy, is_updating, &None),
            "{kind}/{name}"
        );
    }
    assert_eq!(find_object(Kind::Job, "finished"), None);
}

#[test]
fn a_template_has_the_defaults_of_a_pod() {
    let web = find_workload(Kind::Deployment, "web");
    assert_eq!(web.min_available, Some(MinAvailable::Majority));
    assert_eq!(web.template.spec.requests, build_requests(500, 0));
    assert_eq!(
        *web.template.rules.anti_affinity[0].namespaces,
        ["shop".into()]
    );
    assert!(web.template.is_gated && !web.template.ignored.checks.is_empty());

    let db = find_workload(Kind::StatefulSet, "db");
    let claims: Vec<_> = db
        .template
        .claims
        .iter()
        .map(|claim| &*claim.name)
        .collect();
    assert_eq!(claims, ["shared"]);
}
