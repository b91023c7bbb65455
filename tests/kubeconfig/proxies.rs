//! Proxy selection and compression.

use serde_json::{Value, json};
use testbed::{CommandOutput, assert_fails_with, build_pod, reserve_port};

use crate::fixture::{ClientFixture, ClientPair};
use crate::tunnel::Tunnel;

/// Resolves to 127.0.0.1 in the clients' mount namespace.
const HOST_NAME: &str = "api.cluster.test";
/// Linux connects this address to loopback, but the proxy rules do not exempt it.
const HOST_ADDRESS: &str = "0.0.0.0";

struct ProxyFixture {
    clients: ClientFixture,
    tunnel: Tunnel,
}

impl ProxyFixture {
    fn build_clients(&self, host: &str, mut cluster_fields: Value) -> ClientPair {
        cluster_fields["server"] = format!("https://{host}:{}", self.clients.get_port()).into();
        cluster_fields["tls-server-name"] = "127.0.0.1".into();
        let hosts = self
            .clients
            .write_file("hosts", format!("127.0.0.1 localhost {HOST_NAME}\n"));
        (self.clients.build_admin_clients(cluster_fields)).with_mounts(&[
            "--ro-bind",
            hosts.to_str().unwrap(),
            "/etc/hosts",
        ])
    }

    fn get_proxy_url(&self) -> String {
        format!("http://{}", self.tunnel.address)
    }

    /// Both connect, through the proxy with the `expected` credentials, or directly if there are none.
    #[track_caller]
    fn assert_route(&self, mut clients: ClientPair, expected: Option<&str>) {
        clients.assert_kubectl_connects();
        let kubectl = self.tunnel.take_traffic().credentials.pop();
        clients.assert_misplaced_connects();
        let misplaced = self.tunnel.take_traffic().credentials.pop();
        assert_eq!(
            [kubectl.as_deref(), misplaced.as_deref()],
            [expected; 2],
            "{:?}",
            clients.misplaced
        );
    }
}

#[test]
fn the_proxy_is_selected_as_kubectl_selects_it() {
    let clients = ClientFixture::start(Vec::new());
    let fixture = ProxyFixture {
        tunnel: Tunnel::start(clients.get_port()),
        clients,
    };
    assert_no_proxy_has_the_syntax_of_go(&fixture);
    assert_proxy_url_overrides_the_environment(&fixture);
    assert_the_password_is_sent_and_never_printed(&fixture);
    assert_remote_lists_are_compressed(&fixture);
}

fn assert_no_proxy_has_the_syntax_of_go(fixture: &ProxyFixture) {
    let port = fixture.clients.get_port();
    for (host, no_proxy, is_proxied) in [
        ("127.0.0.1", "", false),
        ("localhost", "", false),
        (HOST_NAME, "", true),
        (HOST_NAME, HOST_NAME, false),
        (HOST_NAME, "cluster.test", false),
        (HOST_NAME, ".cluster.test", false),
        (HOST_NAME, "*.cluster.test", false),
        (HOST_NAME, " ,, <local>, 10.*, :80, CLUSTER.Test ,", false),
        (HOST_NAME, "other.test,*", false),
        (HOST_NAME, &format!("cluster.test:{port}"), false),
        (HOST_NAME, "cluster.test:1", true),
        (HOST_NAME, ".api.cluster.test,luster.test,127.0.0.1,", true),
        (HOST_ADDRESS, HOST_ADDRESS, false),
        (HOST_ADDRESS, "::1,0.0.0.1/8", false),
        (HOST_ADDRESS, &format!("{HOST_ADDRESS}:{port}"), false),
        (HOST_ADDRESS, "0.0.0.0:1,10.0.0.0/8,.0.0", true),
    ] {
        let clients = (fixture.build_clients(host, json!({})))
            .with_variable("HTTPS_PROXY", &fixture.get_proxy_url())
            .with_variable("NO_PROXY", no_proxy);
        fixture.assert_route(clients, is_proxied.then_some(""));
    }

    let with_variable = |name| {
        fixture
            .build_clients(HOST_NAME, json!({}))
            .with_variable(name, &fixture.get_proxy_url())
    };
    fixture.assert_route(with_variable("https_proxy"), Some(""));
    fixture.assert_route(
        with_variable("https_proxy").with_variable("no_proxy", HOST_NAME),
        None,
    );
    fixture.assert_route(with_variable("HTTP_PROXY"), None);
}

fn assert_proxy_url_overrides_the_environment(fixture: &ProxyFixture) {
    for host in [HOST_NAME, "127.0.0.1"] {
        let clients = (fixture.build_clients(host, json!({"proxy-url": fixture.get_proxy_url()})))
            .with_variable(
                "HTTPS_PROXY",
                &format!("http://other:user@{}", fixture.tunnel.address),
            )
            .with_variable("NO_PROXY", "*");
        fixture.assert_route(clients, Some(""));
    }
}

fn assert_the_password_is_sent_and_never_printed(fixture: &ProxyFixture) {
    let with_proxy = |url: &str| {
        fixture
            .build_clients(HOST_NAME, json!({}))
            .with_variable("HTTPS_PROXY", url)
    };
    for scheme in ["", "http://", "socks5://"] {
        let clients = with_proxy(&format!("{scheme}me:hunter%402@{}", fixture.tunnel.address));
        fixture.assert_route(clients, Some("me:hunter@2"));
    }

    let closed_address = format!("127.0.0.1:{}", reserve_port());
    let error = with_proxy(&format!("me:hunter2@{closed_address}"))
        .assert_both_fail(&[&format!("proxy http://{closed_address}"), "refused"]);
    assert!(!error.contains("hunter2"), "{error}");
    for malformed in [
        format!("ftp://me:hunter2@{closed_address}"),
        "me:hunter2".into(),
    ] {
        let output = CommandOutput::capture(&mut with_proxy(&malformed).misplaced);
        assert_fails_with(&output, &["HTTPS_PROXY is not of the form"]);
        assert!(!output.stderr.contains("hunter2"), "{output:?}");
    }
}

fn assert_remote_lists_are_compressed(fixture: &ProxyFixture) {
    // The API server compresses only responses over 128 KiB.
    const ANNOTATION_SIZE: usize = 250_000;
    let mut pod = build_pod("default", "large", "web");
    pod["metadata"]["annotations"] = json!({"padding": "x".repeat(ANNOTATION_SIZE)});
    fixture.clients.cluster.api.create(&pod);
    let measure_download = |disable_compression: bool| {
        let cluster = json!({"proxy-url": fixture.get_proxy_url(), "disable-compression": disable_compression});
        fixture
            .build_clients(HOST_NAME, cluster)
            .assert_misplaced_connects();
        fixture.tunnel.take_traffic().downloaded_bytes
    };
    testbed::wait_until("the uncompressed list holds the pod", || {
        measure_download(true) > ANNOTATION_SIZE
    });
    assert!(measure_download(false) < ANNOTATION_SIZE / 2);
}
