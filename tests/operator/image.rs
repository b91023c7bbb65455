//! The Dockerfile, as far as it can be checked without a container engine.

use std::path::Path;
use std::process::Command;

use testbed::{
    Build, Cluster, CommandOutput, Controller, build_namespace, build_node, build_pod,
    find_program, wait_until_eq,
};

use crate::BINARY;
use crate::chart::Manifests;
use crate::repository::{read_file, resolve_path};

/// The libraries in distroless/cc that a Rust program may need.
const BASE_LIBRARIES: [&str; 4] = ["ld-linux", "libc.so", "libm.so", "libgcc_s.so"];

/// What follows the last instruction that starts with `prefix`.
fn find_instruction(prefix: &str) -> String {
    let dockerfile = read_file("Dockerfile");
    let rest = dockerfile
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(prefix));
    rest.unwrap_or_else(|| panic!("the Dockerfile has no {prefix}"))
        .trim()
        .to_owned()
}

#[test]
fn the_linter_accepts_the_dockerfile() {
    // The slow checks are those that ask a registry about the base images.
    let flags = [
        "lint",
        "--no-config",
        "--slow-checks=off",
        "--fail-level=warning",
        "--context=.",
        "Dockerfile",
    ];
    CommandOutput::capture(
        find_program("tally")
            .current_dir(resolve_path("."))
            .args(flags),
    )
    .expect_success();
}

#[test]
fn the_image_is_built_by_the_rust_that_the_crate_requires() {
    let builder = find_instruction("FROM --platform=$BUILDPLATFORM");
    assert!(
        builder.starts_with(concat!("rust:", env!("CARGO_PKG_RUST_VERSION"), "-")),
        "{builder}"
    );
}

#[test]
fn the_build_context_is_a_whole_workspace_with_its_lockfile() {
    let context = tempfile::tempdir().unwrap();
    let ignore = read_file(".dockerignore");
    assert!(
        ignore.starts_with("*\n"),
        ".dockerignore lists what is kept"
    );
    let kept = ignore
        .lines()
        .filter_map(|line| line.strip_prefix('!'))
        .filter(|path| resolve_path(path).exists());
    let mut copy = find_program("cp");
    CommandOutput::capture(
        copy.current_dir(resolve_path("."))
            .args(["-R", "--parents"])
            .args(kept)
            .arg(context.path()),
    )
    .expect_success();

    // The build's own command, but for a binary that does not exist: Cargo loads the workspace,
    // checks the lockfile, and stops before compiling anything.
    let mut build = Command::new(env!("CARGO"));
    build
        .current_dir(&context)
        .args(find_instruction("RUN cargo").split(' '));
    let stderr = CommandOutput::capture(build.args(["--offline", "--bin", "none"])).stderr;
    assert!(
        stderr.contains("no bin target named `none`") && stderr.contains("misplaced"),
        "{stderr}"
    );
    let mut resolve = Command::new(env!("CARGO"));
    CommandOutput::capture(
        resolve
            .current_dir(&context)
            .args(["tree", "--locked", "--offline"]),
    )
    .expect_success();
}

#[test]
fn the_binary_audits_as_the_images_user_with_only_the_images_files() {
    let user = find_instruction("USER");
    let (uid, gid) = user.split_once(':').unwrap();
    let pod_user = Manifests::load_plain().get_pod_template()["spec"]["securityContext"].clone();
    assert_eq!(
        [uid, gid],
        [
            pod_user["runAsUser"].to_string(),
            pod_user["runAsGroup"].to_string()
        ]
    );

    let cluster = Cluster::start();
    let train = build_pod("ml", "train", "n1").node_selector(&[("pool", "gpu")]);
    cluster
        .api
        .seed_objects(&[build_namespace("ml"), build_node("n1"), train]);

    let mut sandbox = find_program("bwrap");
    sandbox.args([
        "--unshare-user",
        "--unshare-pid",
        "--die-with-parent",
        "--cap-drop",
        "ALL",
    ]);
    sandbox.args([
        "--uid", uid, "--gid", gid, "--proc", "/proc", "--dev", "/dev", "--chdir", "/",
    ]);
    let ldd_output = CommandOutput::capture(find_program("ldd").arg(BINARY)).expect_success();
    for library in ldd_output
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
    {
        let name = Path::new(library).file_name().unwrap().to_string_lossy();
        assert!(
            BASE_LIBRARIES.iter().any(|base| name.starts_with(base)),
            "the image lacks {library}"
        );
        sandbox.args(["--ro-bind", library, library]);
    }
    let copy = find_instruction("COPY --from=build");
    sandbox.args(["--ro-bind", BINARY, copy.rsplit(' ').next().unwrap()]);
    sandbox
        .arg("--ro-bind")
        .arg(cluster.write_kubeconfig())
        .args(["/kubeconfig", "--remount-ro", "/"]);
    for part in ["ENTRYPOINT", "CMD"] {
        sandbox.args(serde_json::from_str::<Vec<String>>(&find_instruction(part)).unwrap());
    }

    let controller = Controller::spawn(sandbox.env_clear().env("KUBECONFIG", "/kubeconfig"));
    wait_until_eq(["ml/train NodeSelector"], || {
        controller.scrape().list_findings()
    });
}
