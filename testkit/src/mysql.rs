//! A MariaDB of the test's own, on loopback.
//!
//! To test on MySQL proper, set `TICKFLAKE_TEST_MYSQL` to the directory that has its programs,
//! such as the one that `scripts/need --conda-forge mysql-server mysql-client` prints.

use std::{
    env,
    fs::{self, File},
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{free_port, need, signal};

/// Killed on drop. It has a database `test`, and a user `root` with no password.
pub struct MysqlServer {
    process: Option<Child>,
    port: u16,
    dir: tempfile::TempDir,
    options: Vec<String>,
    /// The directory of MySQL's programs, or `None` for MariaDB.
    programs: Option<PathBuf>,
}

impl MysqlServer {
    pub fn start() -> MysqlServer {
        MysqlServer::with_options(&[])
    }

    pub fn with_options(options: &[&str]) -> MysqlServer {
        MysqlServer::of(chosen_programs(), options)
    }

    /// The release of MySQL proper that conda-forge has under `version`.
    pub fn of_version(version: &str) -> MysqlServer {
        let packages = ["server", "client"].map(|part| format!("mysql-{part}={version}"));
        MysqlServer::of(Some(need(&["--conda-forge", &packages[0], &packages[1]])), &[])
    }

    fn of(programs: Option<PathBuf>, options: &[&str]) -> MysqlServer {
        let server = MysqlServer::unstarted(programs, options);
        let mut install = server.server_tool("mariadb-install-db");
        match server.is_mariadb() {
            true => install.args(["--auth-root-authentication-method=normal", "--skip-test-db"]),
            false => install.arg("--initialize-insecure"),
        };
        let output = install.output().expect("mariadb-server-core is installed");
        assert!(output.status.success(), "{output:?}");

        let server = server.on_a_free_port();
        let created = server.client().arg("--execute=CREATE DATABASE test").output();
        assert!(created.unwrap().status.success());
        server
    }

    /// A writable replica of this server, which must have been started with `--log-bin`.
    pub fn replica(&mut self, options: &[&str]) -> MysqlServer {
        let replica = MysqlServer::unstarted(self.programs.clone(), options);
        self.stop();
        copy(&self.data(), &replica.data());
        self.restart();
        // MySQL keeps the server's UUID here.
        let _ = fs::remove_file(replica.data().join("auto.cnf"));
        let replica = replica.on_a_free_port();
        replica.follow(self);
        replica
    }

    /// Starts to apply what `primary` writes from now on.
    pub fn follow(&self, primary: &MysqlServer) {
        let (change, to, show, key) = match self.is_mariadb() {
            true => ("MASTER", "MASTER", "MASTER STATUS", "MASTER_USE_GTID = no"),
            false => ("REPLICATION SOURCE", "SOURCE", "BINARY LOG STATUS", "SOURCE_SSL = 1"),
        };
        let status = primary.sql(&format!("SHOW {show}"));
        let mut status = status.split('\t');
        let (file, position) = (status.next().unwrap(), status.next().unwrap());
        self.sql(&format!(
            "CHANGE {change} TO {to}_HOST = '127.0.0.1', {to}_PORT = {}, {to}_USER = 'root', \
             {to}_LOG_FILE = '{file}', {to}_LOG_POS = {position}, {key}; START REPLICA",
            primary.port
        ));
    }

    fn unstarted(programs: Option<PathBuf>, options: &[&str]) -> MysqlServer {
        let options = options.iter().map(|&option| option.to_owned()).collect();
        MysqlServer { process: None, port: 0, dir: tempfile::tempdir().unwrap(), options, programs }
    }

    fn on_a_free_port(mut self) -> MysqlServer {
        // Somebody else may take the port first.
        for _ in 0..5 {
            self.port = free_port();
            if self.launch() {
                return self;
            }
        }
        panic!("the server does not start:\n{}", self.log());
    }

    pub fn data(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn socket(&self) -> PathBuf {
        self.dir.path().join("socket")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}/test", self.port)
    }

    /// Runs a script that must succeed, and returns its rows with tabs between the columns.
    #[track_caller]
    pub fn sql(&self, script: &str) -> String {
        let output = self.try_sql(script);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// Feeds a script to the command-line client, which stops at the first error.
    pub fn try_sql(&self, script: &str) -> Output {
        self.try_sql_as("root", script)
    }

    /// The same, as a user who has no password.
    pub fn try_sql_as(&self, user: &str, script: &str) -> Output {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(script.as_bytes()).and_then(|()| input.rewind()).unwrap();
        self.client().args([&format!("--user={user}"), "test"]).stdin(input).output().unwrap()
    }

    /// What the dump tool prints for the database `test`.
    pub fn dump(&self, options: &[&str]) -> String {
        let mut command = Command::new(self.program("mariadb-dump", "mysqldump"));
        command.args(["--no-defaults", "--user=root", "--protocol=socket", "--hex-blob"]);
        command.args((!self.is_mariadb()).then_some("--set-gtid-purged=OFF"));
        let output = command.arg(self.path_option("socket", "socket")).args(options).arg("test");
        let output = output.output().expect("mariadb-client is installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `action` while the server is paused, as a snapshot of its disk would see it.
    pub fn while_frozen(&self, action: impl FnOnce()) {
        let pid = self.process.as_ref().unwrap().id();
        signal(pid, "STOP");
        action();
        signal(pid, "CONT");
    }

    /// Shuts the server down cleanly.
    pub fn stop(&mut self) {
        self.sql("SHUTDOWN");
        self.process.take().unwrap().wait().unwrap();
    }

    /// Starts the server again, on its data and its port.
    pub fn restart(&mut self) {
        assert!((0..3).any(|_| self.launch()), "the server does not start:\n{}", self.log());
    }

    /// Ends the server as a crash would.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    /// Starts the server on its data and its port, and says whether it came to answer.
    fn launch(&mut self) -> bool {
        let mut command = self.server_tool("mariadbd");
        command.args(["--bind-address=127.0.0.1", &format!("--port={}", self.port)]);
        command.arg(self.path_option("socket", "socket")).arg(self.path_option("pid-file", "pid"));
        // MySQL's second protocol would listen on every address.
        command.arg("--loose-mysqlx=OFF").args(&self.options);
        let plugins = env::var("TICKFLAKE_TEST_MARIADB_PLUGINS").ok().filter(|_| self.is_mariadb());
        command.args(plugins.map(|dir| format!("--plugin-dir={dir}")));
        let log = File::create(self.dir.path().join("log")).unwrap();
        let mut process = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();

        let began = Instant::now();
        while process.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(120) {
            let answer = self.client().arg("--execute=SELECT 1").output();
            if answer.expect("mariadb-client-core is installed").status.success() {
                self.process = Some(process);
                return true;
            }
            thread::sleep(Duration::from_millis(100));
        }
        let _ = process.kill().and_then(|()| process.wait());
        false
    }

    fn server_tool(&self, mariadb_name: &str) -> Command {
        let mut command = Command::new(self.program(mariadb_name, "mysqld"));
        command.arg("--no-defaults").arg(self.path_option("datadir", "data"));
        command.arg(self.path_option("tmpdir", "")).stdin(Stdio::null());
        // The default of 96 MB is slow to write and to copy.
        command.args(self.is_mariadb().then_some("--innodb-log-file-size=8M"));
        // The server refuses to run as root unless it is asked to.
        if std::os::unix::fs::MetadataExt::uid(&self.dir.path().metadata().unwrap()) == 0 {
            command.arg("--user=root");
        }
        command
    }

    /// It connects through the socket in our directory, so it cannot reach another's server.
    fn client(&self) -> Command {
        let mut command = Command::new(self.program("mariadb", "mysql"));
        command.args(["--no-defaults", "--user=root", "--batch", "--skip-column-names"]);
        command.args(["--default-character-set=utf8mb4", "--protocol=socket"]);
        command.arg(self.path_option("socket", "socket")).stdin(Stdio::null());
        command
    }

    fn is_mariadb(&self) -> bool {
        self.programs.is_none()
    }

    fn program(&self, mariadb_name: &str, mysql_name: &str) -> PathBuf {
        if let Some(dir) = &self.programs {
            return dir.join(mysql_name);
        }
        // Debian keeps the server off the PATH of users other than root.
        let in_sbin = Path::new("/usr/sbin").join(mariadb_name);
        if in_sbin.exists() { in_sbin } else { mariadb_name.into() }
    }

    fn path_option(&self, option: &str, name: &str) -> String {
        format!("--{option}={}", self.dir.path().join(name).display())
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap_or_default()
    }
}

impl Drop for MysqlServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Copies a directory to a path that does not exist yet.
pub fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").args([from, to]).status().unwrap().success());
}

pub fn is_mariadb() -> bool {
    chosen_programs().is_none()
}

fn chosen_programs() -> Option<PathBuf> {
    env::var_os("TICKFLAKE_TEST_MYSQL").map(PathBuf::from)
}
