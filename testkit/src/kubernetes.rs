//! A Kubernetes API server of the test's own, with its etcd, on loopback.
//!
//! `kube-apiserver`, `etcd` and `curl` must be on the `PATH`.

use std::{
    fs::{self, File},
    io::Write,
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const ADMIN_TOKEN: &str = "admin-token";

/// Killed on drop.
pub struct ApiServer {
    processes: Mutex<Vec<Child>>,
    /// The API server's, then etcd's two.
    ports: [u16; 3],
    dir: tempfile::TempDir,
}

impl ApiServer {
    pub fn start() -> ApiServer {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let server =
            ApiServer { processes: Mutex::default(), ports, dir: tempfile::tempdir().unwrap() };
        fs::write(server.path("users"), format!("{ADMIN_TOKEN},admin,1,system:masters\n")).unwrap();
        fs::write(server.path("admin-token"), ADMIN_TOKEN).unwrap();
        let audit = "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, \
            userGroups: ['system:serviceaccounts'], omitStages: [ResponseComplete]}]}";
        fs::write(server.path("audit-policy"), format!("---\n{audit}")).unwrap();
        server.restart();
        server
    }

    /// Ends the API server and etcd as a crash would.
    pub fn kill(&self) {
        for mut process in self.processes.lock().unwrap().drain(..) {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// Starts both on their data and their ports, and waits until they are ready.
    pub fn restart(&self) {
        let [port, clients, peers] = self.ports;
        let [clients, peers] = [clients, peers].map(|port| format!("http://127.0.0.1:{port}"));
        self.spawn(
            "etcd",
            &format!(
                "--data-dir=data --listen-client-urls={clients} --advertise-client-urls={clients} \
                 --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} \
                 --initial-cluster=default={peers}"
            ),
        );
        // The key of the certificate that it makes for itself also signs service accounts' tokens.
        self.spawn(
            "kube-apiserver",
            &format!(
                "--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
                 --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs \
                 --token-auth-file=users --authorization-mode=RBAC \
                 --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=https://127.0.0.1 \
                 --service-account-key-file=certs/apiserver.key \
                 --service-account-signing-key-file=certs/apiserver.key \
                 --audit-policy-file=audit-policy --audit-log-path=audit"
            ),
        );
        let began = Instant::now();
        while self.request("GET", "/readyz", "").0 != 200 {
            let mut processes = self.processes.lock().unwrap();
            let is_alive =
                processes.iter_mut().all(|process| process.try_wait().unwrap().is_none());
            drop(processes);
            let log = |name| fs::read_to_string(self.path(name)).unwrap();
            let is_hopeful = is_alive && began.elapsed() < Duration::from_secs(180);
            assert!(is_hopeful, "{}\n{}", log("etcd.log"), log("kube-apiserver.log"));
            thread::sleep(Duration::from_millis(250));
        }
    }

    /// Replaces one subdirectory with a copy of another. etcd's is `data`.
    pub fn copy(&self, from: &str, to: &str) {
        let _ = fs::remove_dir_all(self.path(to));
        crate::succeed(Command::new("cp").arg("-a").args([self.path(from), self.path(to)]));
    }

    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn ca(&self) -> PathBuf {
        self.path("certs/apiserver.crt")
    }

    /// A store's URL, with the token in this server's file `token_file`, such as `admin-token`.
    pub fn url(&self, namespace: &str, token_file: &str) -> String {
        let (ca, token) = (self.ca(), self.path(token_file));
        let options = format!("ca={}&token_file={}", ca.display(), token.display());
        format!("kubernetes://127.0.0.1:{}/{namespace}?{options}", self.port())
    }

    pub fn create_namespace(&self, name: &str) {
        self.admin(
            "POST",
            "/api/v1/namespaces",
            &json!({ "metadata": { "name": name } }).to_string(),
        );
    }

    /// A request of the administrator's that must succeed. The body is YAML or JSON.
    #[track_caller]
    pub fn admin(&self, method: &str, path: &str, body: &str) -> Value {
        let (status, answer) = self.request(method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {answer}");
        answer
    }

    /// The status is 0 if there was no answer.
    pub fn request(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--noproxy", "*", "--max-time", "60", "--cacert"]);
        curl.arg(self.ca()).args(["--oauth2-bearer", ADMIN_TOKEN, "--request", method]);
        curl.args(["--header", "Content-Type: application/yaml", "--data-binary", "@-"]);
        curl.args(["--write-out", "\n%{http_code}"]);
        curl.arg(format!("https://127.0.0.1:{}{path}", self.port()));
        let mut curl = curl.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        curl.stdin.take().unwrap().write_all(body.as_bytes()).unwrap();
        let output = String::from_utf8(curl.wait_with_output().unwrap().stdout).unwrap();
        let (answer, status) = output.rsplit_once('\n').unwrap_or(("", "0"));
        (status.parse().unwrap(), serde_json::from_str(answer).unwrap_or_default())
    }

    /// The verb of each request that the service account has made, from the audit log.
    pub fn verbs_used_by(&self, namespace: &str, account: &str) -> Vec<String> {
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let log = fs::read_to_string(self.path("audit")).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let events = events.filter(|event| event["user"]["username"] == user.as_str());
        events.map(|event| event["verb"].as_str().unwrap().to_owned()).collect()
    }

    fn spawn(&self, program: &str, arguments: &str) {
        let log = File::create(self.path(&format!("{program}.log"))).unwrap();
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(self.dir.path());
        // With the variables of a pod, it would look for a cluster around it.
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn();
        let process =
            process.unwrap_or_else(|error| panic!("{program} is not on the PATH: {error}"));
        self.processes.lock().unwrap().push(process);
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        self.kill();
    }
}
