//! Runs kubectl and misplaced with the same kubeconfig and environment.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use testbed::{
    ADMIN_TOKEN, Cluster, CommandOutput, Misplaced, ViolationFixture, assert_fails_with,
    find_program, list_findings, wait_until_eq,
};

const FINDINGS: [&str; 1] = ["default/web NodeSelector"];

pub struct ClientFixture {
    pub cluster: Cluster,
}

/// Two commands that each list pods. Both run in the cluster's temporary directory, which is also `HOME`.
pub struct ClientPair {
    pub kubectl: Command,
    pub misplaced: Command,
}

impl ClientFixture {
    pub fn start(api_server_flags: Vec<String>) -> Self {
        let cluster = Cluster::start_with_flags(api_server_flags);
        ViolationFixture::seed(&cluster.api, "web").violate();
        let misplaced = Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), cluster.write_kubeconfig());
        wait_until_eq(FINDINGS, || list_findings(&misplaced.audit()));
        Self { cluster }
    }

    pub fn get_port(&self) -> &str {
        self.cluster.api.url().rsplit(':').next().unwrap()
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.cluster.get_temp_directory().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// The cluster's entry has the API server's URL and CA, unless `cluster_fields` override them.
    pub fn write_kubeconfig(&self, cluster_fields: Value, user: Value) -> PathBuf {
        let path = self
            .cluster
            .write_kubeconfig_for(self.cluster.api.url(), &user);
        let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        for (key, value) in cluster_fields.as_object().unwrap() {
            config["clusters"][0]["cluster"][key] = value.clone();
        }
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn build_clients(&self, cluster_fields: Value, user: Value) -> ClientPair {
        self.build_clients_for(self.write_kubeconfig(cluster_fields, user))
    }

    pub fn build_admin_clients(&self, cluster_fields: Value) -> ClientPair {
        self.build_clients(cluster_fields, json!({"token": ADMIN_TOKEN}))
    }

    pub fn build_clients_for(&self, kubeconfig_variable: impl AsRef<OsStr>) -> ClientPair {
        let misplaced = Misplaced::new(
            env!("CARGO_BIN_EXE_misplaced"),
            Path::new(&kubeconfig_variable),
        );
        let mut kubectl = find_program("kubectl");
        // `--raw` makes one request, without discovery.
        kubectl.args(["get", "--raw", "/api/v1/pods"]);
        let directory = self.cluster.get_temp_directory();
        ClientPair {
            kubectl,
            misplaced: misplaced.build_command(&["audit", "-o", "json"]),
        }
        .configure(|command| {
            command
                .env("KUBECONFIG", &kubeconfig_variable)
                .env("HOME", directory)
                .current_dir(directory);
        })
    }
}

impl ClientPair {
    pub fn configure(mut self, configure: impl Fn(&mut Command)) -> Self {
        configure(&mut self.kubectl);
        configure(&mut self.misplaced);
        self
    }

    pub fn with_variable(self, name: &str, value: &str) -> Self {
        self.configure(|command| {
            command.env(name, value);
        })
    }

    pub fn with_args(self, args: &[&str]) -> Self {
        self.configure(|command| {
            command.args(args);
        })
    }

    /// Replaces each command by the one that `build_wrapper` returns for its words, in the same environment.
    pub fn wrap(self, build_wrapper: impl Fn(&[&str]) -> Command) -> Self {
        self.configure(|command| {
            let words = [command.get_program()]
                .into_iter()
                .chain(command.get_args());
            let mut wrapper =
                build_wrapper(&words.map(|word| word.to_str().unwrap()).collect::<Vec<_>>());
            for (name, value) in command.get_envs() {
                match value {
                    Some(value) => wrapper.env(name, value),
                    None => wrapper.env_remove(name),
                };
            }
            wrapper.current_dir(command.get_current_dir().unwrap());
            *command = wrapper;
        })
    }

    /// Runs both in a mount namespace, with these arguments of bwrap.
    pub fn with_mounts(self, mounts: &[&str]) -> Self {
        self.wrap(|words| {
            let mut bwrap = find_program("bwrap");
            bwrap.args([
                "--unshare-user",
                "--die-with-parent",
                "--dev-bind",
                "/",
                "/",
            ]);
            bwrap.args(mounts).args(words);
            bwrap
        })
    }

    #[track_caller]
    pub fn assert_kubectl_connects(&mut self) {
        let pods = CommandOutput::capture(&mut self.kubectl).expect_success();
        assert!(pods.contains("PodList"), "{pods}");
    }

    #[track_caller]
    pub fn assert_misplaced_connects(&mut self) {
        assert_eq!(
            list_findings(&CommandOutput::capture(&mut self.misplaced).parse_json()),
            FINDINGS
        );
    }

    #[track_caller]
    pub fn assert_both_connect(mut self) {
        self.assert_kubectl_connects();
        self.assert_misplaced_connects();
    }

    /// Returns misplaced's standard error, which holds each of `causes`.
    #[track_caller]
    pub fn assert_both_fail(mut self, causes: &[&str]) -> String {
        let kubectl = CommandOutput::capture(&mut self.kubectl);
        assert_eq!(kubectl.code, Some(1), "{kubectl:?}");
        let misplaced = CommandOutput::capture(&mut self.misplaced);
        assert_fails_with(&misplaced, causes);
        misplaced.stderr
    }
}

pub fn encode_base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}
