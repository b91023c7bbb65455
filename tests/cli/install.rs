//! The binary outside its checkout: as a kubectl plugin, and from a release archive.

use std::{fs, os::unix::fs::symlink};

use testbed::{CommandOutput, find_program};

use crate::{BINARY, SHOP, TestDirectory, run_on_shop};

#[test]
fn a_link_named_kubectl_misplaced_makes_it_a_plugin() {
    let directory = TestDirectory::new();
    symlink(BINARY, directory.get_path("kubectl-misplaced")).unwrap();
    fs::copy(SHOP, directory.get_path("shop.yaml")).unwrap();
    let kubectl = |args: &[&str]| {
        let mut kubectl = find_program("kubectl");
        kubectl
            .env("PATH", directory.get_path(""))
            .env("KUBECONFIG", directory.get_path("none"))
            .env_remove("COLUMNS");
        CommandOutput::capture(
            kubectl
                .current_dir(directory.get_path(""))
                .arg("misplaced")
                .args(args),
        )
    };
    let output = kubectl(&["audit", "-f", "shop.yaml"]);
    assert_eq!(
        (output.code, output.stdout),
        (Some(1), run_on_shop("audit").stdout)
    );
    assert!(
        kubectl(&["explain", "--help"])
            .stdout
            .contains("Usage: kubectl misplaced explain")
    );
}

#[test]
fn a_release_archive_matches_its_krew_manifest_and_runs_as_a_plugin() {
    let directory = TestDirectory::new();
    let mut release = std::process::Command::new("scripts/release");
    release
        .arg("https://example.com/v")
        .arg(directory.get_path("dist"))
        .arg(format!("x86_64-unknown-linux-gnu={BINARY}"));
    // The level only affects the archive's size.
    CommandOutput::capture(&mut release).expect_success();
    let manifest = &testbed::parse_yaml_documents(
        &fs::read_to_string(directory.get_path("dist/misplaced.yaml")).unwrap(),
    )[0];
    let (version, platform) = (env!("CARGO_PKG_VERSION"), &manifest["spec"]["platforms"][0]);
    let archive = format!("misplaced-v{version}-linux-amd64.tar.gz");
    assert_eq!(platform["uri"], format!("https://example.com/v/{archive}"));
    assert_eq!(manifest["spec"]["version"], format!("v{version}"));

    let run_in_directory = |program: &str, args: &[&str]| {
        CommandOutput::capture(
            find_program(program)
                .current_dir(directory.get_path("dist"))
                .args(args),
        )
        .expect_success()
    };
    assert_eq!(
        run_in_directory("sha256sum", &[&archive]),
        format!("{}  {archive}\n", platform["sha256"].as_str().unwrap())
    );
    assert_eq!(
        run_in_directory("tar", &["xzvf", &archive]),
        "misplaced\nLICENSE\nk9s-plugins.yaml\n"
    );
    // krew links the plugin under this name.
    symlink(
        directory
            .get_path("dist")
            .join(platform["bin"].as_str().unwrap()),
        directory.get_path("kubectl-misplaced"),
    )
    .unwrap();
    let mut kubectl = find_program("kubectl");
    kubectl
        .env("PATH", directory.get_path(""))
        .env("KUBECONFIG", directory.get_path("none"))
        .args(["misplaced", "version"]);
    assert_eq!(
        CommandOutput::capture(&mut kubectl).expect_success(),
        format!("misplaced {version}\n")
    );
}
