//! A real Kubernetes API server. Nothing collects owned objects until a test starts the controllers.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::namespace::enter;
use crate::{Namespace, Output, Process, Scratch, free_port, run_with_stdin, tool, wait_until};

/// Written by the API server as it starts: its certificate, then the authority that signed it.
const CERTIFICATE: &str = "certs/apiserver.crt";

/// etcd and kube-apiserver on loopback, with RBAC on.
pub struct KubeApi {
    apiserver: Process,
    apiserver_command: Command,
    etcd: Process,
    url: String,
    kubeconfig: PathBuf,
    namespace: Option<u32>,
    folder: Scratch,
}

impl KubeApi {
    /// Starts on the host's loopback and waits until the API is ready.
    pub fn start() -> Self {
        Self::launch(None)
    }

    /// Starts on the loopback of `namespace`, where [`Self::kubectl`] then runs too.
    pub fn start_in(namespace: &Namespace) -> Self {
        Self::launch(Some(namespace.id()))
    }

    fn launch(namespace: Option<u32>) -> Self {
        let folder = Scratch::new("kube");
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let port = free_port();
        let token = random_token();
        folder.write("tokens", format!("{token},admin,admin,system:masters\n"));

        let mut etcd = command(namespace, "etcd");
        etcd.current_dir(folder.path())
            .args(["--data-dir", "etcd"])
            .args(["--listen-client-urls", &client])
            .args(["--advertise-client-urls", &client])
            .args(["--listen-peer-urls", &peer]);
        let mut apiserver = command(namespace, "kube-apiserver");
        apiserver
            .current_dir(folder.path())
            .arg(format!("--etcd-servers={client}"))
            .arg(format!("--secure-port={port}"))
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--cert-dir=certs",
                // The serving key, which it makes first, also signs tokens.
                "--service-account-key-file=certs/apiserver.key",
                "--service-account-signing-key-file=certs/apiserver.key",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--token-auth-file=tokens",
                "--authorization-mode=RBAC",
                "--service-cluster-ip-range=10.96.0.0/24",
            ]);

        let mut api = Self {
            etcd: Process::spawn("etcd", &etcd, folder.join("etcd.log")),
            apiserver: spawn_apiserver(&apiserver, &folder),
            apiserver_command: apiserver,
            url: format!("https://127.0.0.1:{port}"),
            kubeconfig: PathBuf::new(),
            namespace,
            folder,
        };
        api.kubeconfig = api.write_kubeconfig("admin", &token);
        api.wait_until_ready();
        api
    }

    /// Runs the garbage collector and the namespace controller, until the result is dropped. They
    /// notice a new CRD only after half a minute, so install those first.
    pub fn start_controllers(&self) -> Process {
        let mut manager = command(self.namespace, "kube-controller-manager");
        manager.arg("--kubeconfig").arg(&self.kubeconfig).args([
            "--controllers=garbage-collector-controller,namespace-controller",
            "--leader-elect=false",
            "--secure-port=0",
        ]);
        Process::spawn(
            "kube-controller-manager",
            &manager,
            self.folder.join("controllers.log"),
        )
    }

    /// Sends SIGKILL to kube-apiserver, which stays away until [`Self::restart`].
    pub fn stop(&mut self) {
        self.apiserver.kill();
    }

    /// Sends SIGKILL to kube-apiserver, starts it again and waits until it is ready. etcd stays up.
    pub fn restart(&mut self) {
        self.apiserver.kill();
        self.apiserver = spawn_apiserver(&self.apiserver_command, &self.folder);
        self.wait_until_ready();
    }

    fn wait_until_ready(&mut self) {
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            wait_until("the API server is ready", Duration::from_secs(240), || {
                self.etcd.assert_running();
                self.apiserver.assert_running();
                self.kubectl(["get", "--raw", path]).into_result()
            });
        }
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A kubeconfig with the rights of a ServiceAccount, which must exist.
    pub fn kubeconfig_for_service_account(&self, namespace: &str, name: &str) -> PathBuf {
        let token = self
            .kubectl(["create", "token", name, "-n", namespace, "--duration=24h"])
            .success();
        self.write_kubeconfig(&format!("{namespace}.{name}"), token.trim())
    }

    /// Runs kubectl as the administrator.
    pub fn kubectl(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
        self.kubectl_with_stdin(args, "")
    }

    /// Runs kubectl as the administrator, with `input` on its standard input.
    pub fn kubectl_with_stdin(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &str,
    ) -> Output {
        let mut kubectl = command(self.namespace, "kubectl");
        kubectl
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.folder.join("cache"))
            .args(args);
        run_with_stdin(&mut kubectl, input)
    }

    /// `kubectl apply -f -`.
    pub fn apply(&self, manifests: &str) -> Output {
        self.kubectl_with_stdin(["apply", "-f", "-"], manifests)
    }

    /// Applies a file or folder of CRDs and waits until they are served.
    pub fn install_crds(&self, path: impl AsRef<Path>) {
        let path = path.as_ref().to_string_lossy();
        self.kubectl(["apply", "-f", &path]).success();
        // `kubectl wait` fails outright on a CRD that has no conditions yet.
        wait_until("the CRDs are served", Duration::from_secs(120), || {
            self.kubectl(["wait", "--for=condition=Established", "-f", &path])
                .into_result()
        });
    }

    fn write_kubeconfig(&self, user: &str, token: &str) -> PathBuf {
        let cluster = json!({
            "server": self.url,
            "certificate-authority": self.folder.join(CERTIFICATE),
        });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        });
        self.folder
            .write(&format!("{user}.kubeconfig"), config.to_string())
    }
}

fn spawn_apiserver(command: &Command, folder: &Scratch) -> Process {
    Process::spawn("kube-apiserver", command, folder.join("apiserver.log"))
}

fn command(namespace: Option<u32>, program: &str) -> Command {
    match namespace {
        Some(id) => enter(id, tool(program)),
        None => Command::new(tool(program)),
    }
}

fn random_token() -> String {
    let uuid = std::fs::read_to_string("/proc/sys/kernel/random/uuid");
    uuid.expect("cannot read /proc").trim().to_owned()
}
