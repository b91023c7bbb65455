//! Merging, empty fields, token files and the server's URL.

use std::env;

use serde_json::json;
use testbed::{ADMIN_TOKEN, Process, reserve_port};

use crate::fixture::ClientFixture;

#[test]
fn kubeconfig_files_are_read_as_kubectl_reads_them() {
    let fixture = ClientFixture::start(Vec::new());
    assert_empty_values_are_unset(&fixture);
    assert_token_files_are_read(&fixture);
    assert_a_server_without_a_scheme_is_plain_http(&fixture);
}

fn assert_empty_values_are_unset(fixture: &ClientFixture) {
    let unset = "apiVersion: v1\nkind: Config\nclusters: null\ncontexts: null\ncurrent-context: \"\"\nusers: null\n";
    let paths = [
        fixture.write_file("unset", unset),
        "missing".into(),
        fixture.cluster.write_kubeconfig(),
    ];
    fixture
        .build_clients_for(env::join_paths(paths).unwrap())
        .assert_both_connect();

    let cluster = json!({"certificate-authority": "", "proxy-url": "", "tls-server-name": ""});
    let user = json!({
        "token": ADMIN_TOKEN, "tokenFile": "", "username": "", "password": "", "as": "", "as-uid": "",
        "client-certificate": "", "client-certificate-data": "", "client-key": "", "client-key-data": "",
    });
    fixture
        .build_clients(cluster, user)
        .with_args(&["--context="])
        .assert_both_connect();
}

fn assert_token_files_are_read(fixture: &ClientFixture) {
    let token_file = fixture.write_file("token", format!("{ADMIN_TOKEN}\n"));
    fixture.write_file("crlf-token", format!("{ADMIN_TOKEN}\r\n"));
    for user in [
        json!({"tokenFile": token_file}),
        json!({"tokenFile": "crlf-token"}),
        json!({"tokenFile": token_file, "token": ""}),
        json!({"tokenFile": token_file, "token": "outdated"}),
    ] {
        println!("{user}");
        fixture.build_clients(json!({}), user).assert_both_connect();
    }
    fixture.write_file("empty-token", "\n");
    for (file, cause) in [
        ("missing-token", "No such file"),
        ("empty-token", "is empty"),
    ] {
        fixture
            .build_clients(json!({}), json!({"tokenFile": file}))
            .assert_both_fail(&[file, cause]);
    }
}

fn assert_a_server_without_a_scheme_is_plain_http(fixture: &ClientFixture) {
    let port = reserve_port();
    let mut proxy = Process::spawn(
        &mut fixture
            .cluster
            .build_kubectl_command(&["proxy", &format!("--port={port}")]),
    );
    proxy.wait_until("kubectl proxy listens", |proxy| {
        proxy.read_log().contains("Starting to serve")
    });
    // kubectl proxy would pass this token on, and the API server would reject it.
    for host in ["127.0.0.1", "localhost"] {
        let cluster = json!({"server": format!("{host}:{port}")});
        fixture
            .build_clients(cluster, json!({"token": "never-sent"}))
            .assert_both_connect();
    }

    let tls_address = format!("127.0.0.1:{}", fixture.get_port());
    fixture
        .build_admin_clients(json!({"server": tls_address}))
        .assert_both_fail(&[&format!("http://{tls_address}"), "HTTPS server"]);
    for server in [
        format!("ftp://{tls_address}"),
        format!("https://{tls_address} /"),
    ] {
        fixture
            .build_admin_clients(json!({"server": server}))
            .assert_both_fail(&["not an http or https URL"]);
    }
}
