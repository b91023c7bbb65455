//! The control plane: etcd and kube-apiserver, and the scheduler and controller manager on request.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rbac::COMPONENT_USER;
use crate::{Api, CommandOutput, Process, find_program, reserve_port};

pub const ADMIN_TOKEN: &str = "testbed-admin-token";
/// A user without permissions until a test binds a role to it.
pub const UNPRIVILEGED_USER: &str = "dev";
const COMPONENT_TOKEN: &str = "testbed-component-token";
const UNPRIVILEGED_TOKEN: &str = "testbed-dev-token";

/// A control plane of its own, without kubelets. Dropping it kills every process and removes its files.
pub struct Cluster {
    /// The administrator's connection.
    pub api: Api,
    // Fields drop in this order: clients before their servers, and files last.
    components: Vec<Process>,
    api_server: Option<Process>,
    etcd: Option<Process>,
    etcd_url: String,
    etcd_peer_url: String,
    api_server_flags: Vec<String>,
    port: u16,
    certificate: String,
    directory: TempDir,
    is_tuned_for_writes: bool,
}

impl Cluster {
    /// Returns when the API server is ready, which takes a few seconds.
    pub fn start() -> Self {
        Self::start_with_flags(Vec::new())
    }

    /// As [`Self::start`], with additional flags for kube-apiserver.
    pub fn start_with_flags(api_server_flags: Vec<String>) -> Self {
        Self::start_with(api_server_flags, false)
    }

    /// As [`Self::start`], with less garbage collection and without API Priority and Fairness, which
    /// saves CPU in tests that write many objects.
    pub fn start_tuned_for_writes() -> Self {
        Self::start_with(Vec::new(), true)
    }

    fn start_with(api_server_flags: Vec<String>, is_tuned_for_writes: bool) -> Self {
        let directory = tempfile::Builder::new()
            .prefix("testbed-")
            .tempdir()
            .unwrap();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let certificate = identity.cert.pem();
        let tokens = format!(
            "{ADMIN_TOKEN},admin,admin,system:masters\n{UNPRIVILEGED_TOKEN},{UNPRIVILEGED_USER},{UNPRIVILEGED_USER}\n\
             {COMPONENT_TOKEN},{COMPONENT_USER},{COMPONENT_USER}\n"
        );
        let key = identity.signing_key.serialize_pem();
        for (name, content) in [
            ("tls.crt", &certificate),
            ("tls.key", &key),
            ("tokens.csv", &tokens),
        ] {
            fs::write(directory.path().join(name), content).unwrap();
        }

        let [etcd_url, etcd_peer_url] =
            [reserve_port(), reserve_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let port = reserve_port();
        let mut cluster = Self {
            api: Api::new(
                format!("https://127.0.0.1:{port}"),
                &certificate,
                ADMIN_TOKEN,
            ),
            components: Vec::new(),
            api_server: None,
            etcd: None,
            etcd_peer_url,
            api_server_flags,
            etcd_url,
            port,
            certificate,
            directory,
            is_tuned_for_writes,
        };
        cluster.start_etcd();
        cluster.start_api_server();
        cluster
    }

    fn start_etcd(&mut self) {
        self.etcd = Some(Process::spawn(
            find_program("etcd").current_dir(&self.directory).args([
                "--unsafe-no-fsync",
                "--data-dir=etcd",
                &format!("--listen-client-urls={}", self.etcd_url),
                &format!("--advertise-client-urls={}", self.etcd_url),
                &format!("--listen-peer-urls={}", self.etcd_peer_url),
            ]),
        ));
    }

    pub fn save_etcd_snapshot(&self) {
        self.run_etcdctl(&["snapshot", "save", "snapshot.db"]);
    }

    /// Kills the API server and etcd, restores the saved snapshot, and starts both again.
    pub fn restore_etcd_snapshot(&mut self) {
        self.kill_api_server();
        self.etcd = None;
        fs::remove_dir_all(self.directory.path().join("etcd")).unwrap();
        self.run_etcdctl(&["snapshot", "restore", "snapshot.db", "--data-dir=etcd"]);
        self.start_etcd();
        self.start_api_server();
    }

    fn run_etcdctl(&self, args: &[&str]) {
        let mut command = find_program("etcdctl");
        command
            .current_dir(&self.directory)
            .arg(format!("--endpoints={}", self.etcd_url));
        CommandOutput::capture(command.args(args)).expect_success();
    }

    /// Kills the API server with SIGKILL. etcd keeps the objects.
    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts the API server again on the same port, and waits until it is ready.
    pub fn start_api_server(&mut self) {
        let mut command = find_program("kube-apiserver");
        if self.is_tuned_for_writes {
            command
                .env("GOGC", "400")
                .arg("--enable-priority-and-fairness=false");
        }
        let mut server = Process::spawn(
            command
                .current_dir(&self.directory)
                .args(&self.api_server_flags)
                .args([
                    &format!("--etcd-servers={}", self.etcd_url),
                    &format!("--secure-port={}", self.port),
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    "--endpoint-reconciler-type=none",
                    "--service-cluster-ip-range=10.0.0.0/24",
                    "--cert-dir=.",
                    "--tls-cert-file=tls.crt",
                    "--tls-private-key-file=tls.key",
                    "--token-auth-file=tokens.csv",
                    "--authorization-mode=RBAC",
                    "--service-account-key-file=tls.crt",
                    "--service-account-signing-key-file=tls.key",
                    "--service-account-issuer=https://127.0.0.1",
                    // Each depends on a controller that does not run here.
                    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
                ]),
        );
        let responds_ok = |path| {
            self.api
                .send("GET", path, None)
                .is_ok_and(|response| response.status == 200)
        };
        server.wait_until("the API server is ready", |_| {
            responds_ok("/readyz") && responds_ok("/api/v1/namespaces/default")
        });
        self.api_server = Some(server);
    }

    /// Starts kube-scheduler, without a port of its own. It returns before the scheduler's caches have synced.
    pub fn start_scheduler(&mut self, flags: &[&str]) {
        self.start_component("kube-scheduler", flags);
    }

    /// Starts kube-controller-manager with only these `controllers`, such as `deployment` and `replicaset`.
    pub fn start_controller_manager(&mut self, controllers: &[&str]) {
        self.start_component(
            "kube-controller-manager",
            &[&format!("--controllers={}", controllers.join(","))],
        );
    }

    fn start_component(&mut self, name: &str, flags: &[&str]) {
        let mut command = find_program(name);
        command
            .current_dir(&self.directory)
            .arg("--kubeconfig")
            .arg(self.write_component_kubeconfig());
        command.args([
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=2000",
            "--kube-api-burst=2000",
        ]);
        self.components.push(Process::spawn(command.args(flags)));
    }

    /// A directory for a test's own files, removed with the cluster.
    pub fn get_temp_directory(&self) -> &Path {
        self.directory.path()
    }

    /// The PEM certificate that the API server presents, which is its own authority.
    pub fn certificate(&self) -> &str {
        &self.certificate
    }

    /// The administrator's kubeconfig.
    pub fn write_kubeconfig(&self) -> PathBuf {
        self.write_kubeconfig_with_token(ADMIN_TOKEN)
    }

    /// The kubeconfig of the scheduler and the controller manager. It does not allow them to write
    /// Events, which no test reads and which would add several writes for each pod.
    pub fn write_component_kubeconfig(&self) -> PathBuf {
        self.api.grant_component_permissions();
        self.write_kubeconfig_with_token(COMPONENT_TOKEN)
    }

    /// The kubeconfig of [`UNPRIVILEGED_USER`].
    pub fn write_unprivileged_kubeconfig(&self) -> PathBuf {
        self.write_kubeconfig_with_token(UNPRIVILEGED_TOKEN)
    }

    pub fn write_kubeconfig_with_token(&self, token: &str) -> PathBuf {
        self.write_kubeconfig_for(self.api.url(), &json!({"token": token}))
    }

    /// A kubeconfig for any `server`, such as a proxy, and any `user` entry, such as a `tokenFile`.
    /// Its context is named `testbed`, in the namespace `default`.
    pub fn write_kubeconfig_for(&self, server: &str, user: &Value) -> PathBuf {
        let authority = BASE64_STANDARD.encode(&self.certificate);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": "testbed", "user": user}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed", "namespace": "default"}}],
            "current-context": "testbed",
        });
        let (file, path) = tempfile::Builder::new()
            .prefix("kubeconfig-")
            .tempfile_in(&self.directory)
            .unwrap()
            .keep()
            .unwrap();
        serde_json::to_writer_pretty(file, &config).unwrap();
        path
    }

    /// kubectl as the administrator. Run it with [`crate::CommandOutput::capture`].
    pub fn build_kubectl_command(&self, args: &[&str]) -> Command {
        let mut command = find_program("kubectl");
        command.env("KUBECONFIG", self.write_kubeconfig()).env(
            "KUBECACHEDIR",
            self.get_temp_directory().join("kubectl-cache"),
        );
        command.args(args);
        command
    }
}
