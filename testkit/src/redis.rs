//! A `redis-server` of the test's own, on loopback.

use std::{
    ffi::OsString,
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{free_port, signal};

/// Killed on drop. It saves nothing unless told to.
pub struct RedisServer {
    process: Option<Child>,
    host: &'static str,
    port: u16,
    is_sentinel: bool,
    user: Option<u32>,
    env: Vec<(OsString, OsString)>,
    dir: tempfile::TempDir,
}

impl RedisServer {
    pub fn start() -> RedisServer {
        RedisServer::with_config("")
    }

    /// Adds lines to the configuration. With a `sentinel` line, the server is a Sentinel.
    pub fn with_config(config: &str) -> RedisServer {
        RedisServer::at("127.0.0.1", None, config)
    }

    /// On another loopback address, which its own connections come from too, and as any user.
    pub fn at(host: &'static str, user: Option<u32>, config: &str) -> RedisServer {
        let is_sentinel = config.lines().any(|line| line.starts_with("sentinel "));
        let dir = tempfile::tempdir().unwrap();
        let env = Vec::new();
        let mut server = RedisServer { process: None, host, port: 0, is_sentinel, user, env, dir };
        // Somebody else may take the port first.
        for _ in 0..5 {
            server.port = free_port();
            let save = if is_sentinel { "" } else { "save ''" };
            // Protected mode takes only 127.0.0.1 for loopback.
            let bind = format!("bind {host}\nbind-source-addr {host}\nprotected-mode no");
            let text = format!("{bind}\nport {}\n{save}\n{config}\n", server.port);
            fs::write(server.dir().join("redis.conf"), text).unwrap();
            if server.launch() {
                return server;
            }
        }
        panic!("redis-server does not start:\n{}", server.log());
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn host(&self) -> &'static str {
        self.host
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Runs a command through `redis-cli`, and returns what that prints, errors included.
    pub fn command(&self, words: &[&str]) -> String {
        let mut cli = Command::new("redis-cli");
        cli.args(["-h", self.host, "-p", &self.port.to_string()]).args(words);
        let output = cli.stdin(Stdio::null()).output().expect("redis-cli is not installed");
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned()
    }

    /// Runs a command, split at spaces, that must answer `OK`.
    #[track_caller]
    pub fn ok(&self, command: &str) {
        assert_eq!(self.command(&command.split(' ').collect::<Vec<_>>()), "OK", "{command}");
    }

    pub fn flush(&self) {
        self.ok("FLUSHALL");
    }

    /// Takes the snapshot that later restarts load.
    pub fn save(&self) {
        self.ok("SAVE");
    }

    /// Kills the server with SIGKILL.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills the server if it runs, and starts it on the same port.
    pub fn restart(&mut self) {
        self.stop();
        assert!(self.launch(), "redis-server does not restart:\n{}", self.log());
    }

    /// Restarts the server with the variables that `model` would get.
    pub fn restart_like(&mut self, model: &Command) {
        let set = model.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
        self.env = set.collect();
        self.restart();
    }

    /// Freezes the server: connections are accepted, and nothing is answered.
    pub fn pause(&self) {
        signal(self.process.as_ref().unwrap().id(), "STOP");
    }

    pub fn resume(&self) {
        signal(self.process.as_ref().unwrap().id(), "CONT");
    }

    /// Whether it came up. The log tells, since whoever answers on the port may be another.
    fn launch(&mut self) -> bool {
        let log = fs::File::create(self.dir().join("log")).unwrap();
        let mut command = Command::new("redis-server");
        command.current_dir(self.dir()).arg(self.dir().join("redis.conf"));
        command.args(self.is_sentinel.then_some("--sentinel")).envs(self.env.clone());
        if let Some(user) = self.user {
            for path in [self.dir(), &self.dir().join("redis.conf")] {
                chown(path, self.user, None).unwrap();
            }
            command.uid(user);
        }
        command.stdin(Stdio::null()).stderr(log.try_clone().unwrap()).stdout(log);
        self.process = Some(command.spawn().expect("redis-server is not installed"));

        let ready = if self.is_sentinel { "Sentinel ID is" } else { "Ready to accept connections" };
        let began = Instant::now();
        while !self.log().contains(ready) {
            let has_exited = self.process.as_mut().unwrap().try_wait().unwrap().is_some();
            if has_exited || began.elapsed() > Duration::from_secs(30) {
                self.stop();
                return false;
            }
            thread::sleep(Duration::from_millis(5));
        }
        true
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir().join("log")).unwrap()
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.stop();
    }
}
