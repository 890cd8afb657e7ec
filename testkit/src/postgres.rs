//! A PostgreSQL of the test's own, on loopback.

use std::{
    fs::{self, File},
    io::{Seek, Write},
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::{free_port, succeed, wall_clock::WallClock};

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

/// A cluster on a loopback port, stopped and deleted on drop. Its superuser `test` has no password.
pub struct PostgresServer {
    dir: TempDir,
    as_nobody: bool,
    port: u16,
    clock: Option<WallClock>,
}

impl PostgresServer {
    pub fn start() -> PostgresServer {
        PostgresServer::with_config("")
    }

    /// Other users than `test` need a password, except on the Unix socket.
    pub fn with_config(config: &str) -> PostgresServer {
        PostgresServer::unstarted().initialized(config)
    }

    /// A server whose wall clock the test can step.
    pub fn on_clock(clock: &WallClock) -> PostgresServer {
        let mut server = PostgresServer::unstarted();
        server.clock = Some(clock.clone());
        server.initialized("")
    }

    fn initialized(self, config: &str) -> PostgresServer {
        let init = ["--no-sync", "--no-locale", "-EUTF8", "--auth=trust", "--username=test"];
        succeed(self.tool("initdb").args(init));
        self.write("data/postgresql.auto.conf", &format!("{config}\n"));
        self.allow("host all all all scram-sha-256");
        self.on_a_free_port()
    }

    /// A streaming standby of this server.
    pub fn standby(&self) -> PostgresServer {
        let standby = PostgresServer::unstarted();
        let options = ["-Ddata", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
        succeed(standby.tool("pg_basebackup").args(options).args(["-d", &self.url()]));
        standby.on_a_free_port()
    }

    fn unstarted() -> PostgresServer {
        let dir = tempfile::tempdir().unwrap();
        let server = PostgresServer {
            as_nobody: dir.path().metadata().unwrap().uid() == 0,
            dir,
            port: 0,
            clock: None,
        };
        server.hand_over(server.dir.path());
        server
    }

    fn on_a_free_port(mut self) -> PostgresServer {
        // Another process may take the port before the server does.
        for _ in 0..5 {
            self.port = free_port();
            if self.launch() {
                return self;
            }
        }
        panic!("no server: {}", self.log());
    }

    fn launch(&self) -> bool {
        let options = format!("-F -h 127.0.0.1 -p {} -k {}", self.port, self.dir.path().display());
        let start = ["start", "--wait", "--log=log", "-o", &options];
        let mut pg_ctl = self.tool("pg_ctl");
        self.clock.iter().for_each(|clock| _ = clock.govern(&mut pg_ctl));
        pg_ctl.args(start).output().unwrap().status.success()
    }

    /// Starts a server that has stopped, on the same port.
    pub fn resume(&self) {
        assert!(self.launch(), "no server: {}", self.log());
    }

    /// `fast` is a clean stop, and `immediate` a crash.
    pub fn stop(&self, mode: &str) {
        succeed(self.tool("pg_ctl").args(["stop", "--mode", mode]));
    }

    pub fn is_running(&self) -> bool {
        self.tool("pg_ctl").arg("status").output().unwrap().status.success()
    }

    /// Sets the rule of `pg_hba.conf` for ordinary users, from the next start.
    pub fn allow(&self, rule: &str) {
        let own = "local all all trust\nhost all,replication test all trust";
        self.write("data/pg_hba.conf", &format!("{own}\n{rule}\n"));
    }

    /// Writes a file that only the server's user may read.
    pub fn write(&self, name: &str, text: &str) {
        use std::os::unix::fs::PermissionsExt;
        let path = self.path(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.hand_over(&path);
    }

    fn hand_over(&self, path: &Path) {
        if self.as_nobody {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// The directory has the Unix socket, the `log` and the `data`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Replaces one subdirectory with a copy of another.
    pub fn copy(&self, from: &str, to: &str) {
        let _ = fs::remove_dir_all(self.path(to));
        succeed(self.command(Path::new("cp")).args(["-a", from, to]));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("postgres://test@127.0.0.1:{}/postgres", self.port)
    }

    /// Runs a script that must succeed, and returns its rows with bars between the columns.
    #[track_caller]
    pub fn sql(&self, script: &str) -> String {
        let output = self.try_sql(script);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    pub fn try_sql(&self, script: &str) -> Output {
        let mut input: File = tempfile::tempfile().unwrap();
        input.write_all(script.as_bytes()).and_then(|()| input.rewind()).unwrap();
        let options = ["-XAtq", "-vON_ERROR_STOP=1", &self.url()];
        self.tool("psql")
            .args(options)
            .env("PGCLIENTENCODING", "UTF8")
            .stdin(input)
            .output()
            .unwrap()
    }

    pub fn dump(&self, options: &[&str]) -> String {
        succeed(self.tool("pg_dump").args(options).arg(self.url()))
    }

    /// One of PostgreSQL's programs, from the directory `TICKFLAKE_TEST_POSTGRES` if that is set.
    pub fn tool(&self, name: &str) -> Command {
        if let Some(bin) = std::env::var_os("TICKFLAKE_TEST_POSTGRES") {
            return self.command(&Path::new(&bin).join(name));
        }
        // Debian keeps the server's programs off the PATH.
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let bins = versions.map(|version| version.path().join("bin"));
        let bin = bins.filter(|bin| bin.join("initdb").exists()).max();
        self.command(&bin.unwrap_or_else(PathBuf::new).join(name))
    }

    /// Any program, as the server's user and in its directory.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.dir.path())
            .env("PGDATA", self.path("data"))
            .env("HOME", self.dir.path());
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        let _ = self.tool("pg_ctl").args(["stop", "--mode=immediate"]).output();
    }
}
