//! The client's API when some kinds are forbidden or not served.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use misplaced::client::{
    cache::Update,
    cluster::{Cluster, ConnectionOptions},
    listing::{ListError, Listing},
    sync_status::SyncStatus,
    watch::{WatchError, list_and_watch},
};
use misplaced::model::{Change, Kind, Kinds};
use misplaced::progress::Progress;
use misplaced::resources::registry::get_listed_kinds;
use serde_json::{Value, json};
use testbed::{
    ADMIN_TOKEN, Api, DEFAULT_TIMEOUT, UNPRIVILEGED_USER, assert_contains_all, build_claim,
    build_deployment, build_namespace, build_node, build_pod, build_template, wait_until_eq,
};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::fixture::ProxyFixture;
use crate::proxy::Fault;

async fn connect(kubeconfig: PathBuf) -> Cluster {
    let options = ConnectionOptions {
        kubeconfig: Some(kubeconfig),
        ..ConnectionOptions::default()
    };
    Cluster::connect(&options).await.unwrap()
}

fn list_kinds(kubeconfig: PathBuf, namespace: Option<&str>) -> Result<Listing, ListError> {
    Runtime::new().unwrap().block_on(async {
        connect(kubeconfig)
            .await
            .list_kinds(get_listed_kinds(), namespace, &Progress::default())
            .await
    })
}

fn format_keys(changes: impl IntoIterator<Item = Change>) -> Vec<String> {
    let keys = changes.into_iter().map(|change| change.get_key());
    keys.map(|key| format!("{} {}", key.kind, key.name))
        .filter(|key| !key.contains(" kube-") && !key.contains(" system-"))
        .collect()
}

fn seed_objects(api: &Api) {
    api.seed_objects(&[
        build_namespace("shop"),
        build_node("n1"),
        build_claim("shop", "data", "standard"),
        build_deployment("shop", "web", 1, build_template("web")),
        build_pod("shop", "web-0", "n1"),
        build_pod("default", "other", "n1"),
    ]);
}

fn grant_in_namespace(api: &Api, namespace: &str, rule: &Value) {
    const GROUP: &str = "rbac.authorization.k8s.io";
    let api_version = format!("{GROUP}/v1");
    let role = api.create(&json!({
        "apiVersion": api_version, "kind": "Role",
        "metadata": {"namespace": namespace, "generateName": "test-"}, "rules": [rule],
    }));
    api.create(&json!({
        "apiVersion": api_version, "kind": "RoleBinding",
        "metadata": {"namespace": namespace, "generateName": "test-"},
        "roleRef": {"apiGroup": GROUP, "kind": "Role", "name": role["metadata"]["name"]},
        "subjects": [{"apiGroup": GROUP, "kind": "User", "name": UNPRIVILEGED_USER}],
    }));
}

#[test]
fn a_list_omits_an_optional_kind_only_on_403_or_404() {
    let fixture = ProxyFixture::start();
    seed_objects(&fixture.api);
    let kubeconfig = fixture
        .cluster
        .write_kubeconfig_for(&fixture.proxy.get_url(), &json!({"token": ADMIN_TOKEN}));
    let list_with_status = |resource: &'static str, status| {
        fixture.proxy.inject_faults(move |request| {
            request
                .get_path()
                .ends_with(resource)
                .then_some(Fault::Status(status))
        });
        list_kinds(kubeconfig.clone(), None)
    };

    let expected = [
        "Namespace default",
        "Namespace shop",
        "Node n1",
        "PersistentVolumeClaim data",
        "Deployment web",
        "Pod other",
        "Pod web-0",
    ];
    wait_until_eq(expected, || {
        let listing = list_kinds(kubeconfig.clone(), None).unwrap();
        assert_eq!(listing.available, get_listed_kinds());
        // The watch cache lists one kind in no particular order.
        let mut changes: Vec<_> = listing.into_changes().collect();
        assert!(changes.is_sorted_by_key(|change| change.get_key().kind));
        changes.sort_by_key(|change| (change.get_key().kind, change.get_key().name.to_string()));
        format_keys(changes)
    });
    for (status, forbidden) in [(403, Kind::Deployment.into()), (404, Kinds::empty())] {
        let listing = list_with_status("/deployments", status).unwrap();
        assert_eq!(
            (listing.available, listing.forbidden),
            (get_listed_kinds() - Kind::Deployment, forbidden)
        );
    }
    for (resource, status) in [
        ("/deployments", 500),
        ("/deployments", 401),
        ("/nodes", 404),
    ] {
        let result = list_with_status(resource, status);
        assert!(matches!(result, Err(ListError::Failed(error)) if error.code == Some(status)));
    }
}

#[test]
fn a_user_with_one_namespace_gets_its_objects_or_the_rules_to_ask_for() {
    let fixture = ProxyFixture::start();
    let api = &fixture.api;
    seed_objects(api);
    let list = |namespace| list_kinds(fixture.cluster.write_unprivileged_kubeconfig(), namespace);
    let get_forbidden_kinds = |namespace| match list(namespace) {
        Err(ListError::Forbidden { kinds, .. }) => kinds,
        _ => Kinds::empty(),
    };

    assert_eq!(get_forbidden_kinds(None), Kind::REQUIRED);
    assert_contains_all(
        &list(Some("shop")).err().unwrap().to_string(),
        &[
            r#"User "dev""#,
            r#"a Role in the namespace shop with {apiGroups: [""], resources: ["pods"], verbs: ["list"]}"#,
            r#"a ClusterRole with {apiGroups: [""], resources: ["nodes"], verbs: ["list"]}"#,
        ],
    );

    api.grant_permissions(UNPRIVILEGED_USER, &["nodes"]);
    grant_in_namespace(
        api,
        "shop",
        &json!({"apiGroups": ["", "apps"], "resources": ["pods", "deployments"], "verbs": ["list"]}),
    );
    wait_until_eq(Kinds::empty(), || get_forbidden_kinds(Some("shop")));
    assert_eq!(get_forbidden_kinds(None), Kind::Namespace | Kind::Pod);
    let listing = list(Some("shop")).unwrap();
    assert_eq!(listing.available, Kind::Node | Kind::Deployment | Kind::Pod);
    assert_eq!(listing.forbidden, get_listed_kinds() - listing.available);

    grant_in_namespace(
        api,
        "shop",
        &json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}),
    );
    wait_until_eq(
        ["Namespace shop", "Node n1", "Deployment web", "Pod web-0"],
        || format_keys(list(Some("shop")).unwrap().into_changes()),
    );
}

#[test]
fn a_forbidden_optional_kind_is_unavailable_and_is_retried_after_a_minute() {
    let fixture = ProxyFixture::start();
    seed_objects(&fixture.api);
    Runtime::new().unwrap().block_on(async {
        let cluster = connect(fixture.cluster.write_unprivileged_kubeconfig()).await;
        let mut pods = pin!(list_and_watch(cluster.clone(), Kind::Pod, Arc::default()));
        assert!(matches!(
            pods.next().await,
            Some(Err(WatchError::Failed(_)))
        ));

        let status = Arc::new(SyncStatus::default());
        let mut claims = pin!(list_and_watch(
            cluster,
            Kind::PersistentVolumeClaim,
            status.clone()
        ));
        let mut read_next = async || {
            timeout(DEFAULT_TIMEOUT, claims.next())
                .await
                .unwrap()
                .unwrap()
        };
        let Err(WatchError::Unavailable(error)) = read_next().await else {
            panic!("the forbidden kind is not reported as unavailable")
        };
        let failed_at = Instant::now();
        assert_contains_all(
            &error.message,
            &[r#"resources: ["persistentvolumeclaims"], verbs: ["list", "watch"]"#],
        );
        assert!(!status.is_current(Instant::now()));

        fixture
            .api
            .grant_permissions(UNPRIVILEGED_USER, &["pods", "persistentvolumeclaims"]);
        let Ok(Update::Listed(changes)) = read_next().await else {
            panic!("the kind is not listed once it is allowed")
        };
        assert!(
            failed_at.elapsed() >= Duration::from_secs(60) && status.is_current(Instant::now())
        );
        assert_eq!(format_keys(changes), ["PersistentVolumeClaim data"]);

        fixture.api.create(&build_claim("shop", "logs", "standard"));
        let Ok(Update::Watched(change)) = read_next().await else {
            panic!("the new claim is not watched")
        };
        assert_eq!(format_keys([change]), ["PersistentVolumeClaim logs"]);
    });
}
