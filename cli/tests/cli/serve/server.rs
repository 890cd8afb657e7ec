//! Starting `tickflake serve`, and just enough HTTP to talk to it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command},
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::support::Sandbox;

pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// A running `tickflake serve`, which is killed on drop.
pub(super) struct Server {
    pub(super) child: Child,
    pub(super) address: String,
}

pub(super) fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(&["serve", "--listen=127.0.0.1:0"]);
    command.args(args).env("TICKFLAKE_STORE_URL", store(sandbox));
    command
}

/// The store of a server whose test names no other.
pub(super) fn store(sandbox: &Sandbox) -> String {
    format!("file://{}/ids", sandbox.path().display())
}

impl Server {
    pub(super) fn start(sandbox: &Sandbox, args: &[&str]) -> Server {
        Server::spawn(&mut command(sandbox, args))
    }

    pub(super) fn spawn(command: &mut Command) -> Server {
        let mut child = command.spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address = said.find_map(|line| {
            eprintln!("{line}");
            line.strip_prefix("note: listening on http://").map(str::to_owned)
        });
        thread::spawn(move || said.for_each(|line| eprintln!("{line}")));
        Server { child, address: address.expect("the server did not start") }
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(super) fn connect(&self) -> Client {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Client(BufReader::new(stream))
    }

    /// A connection that is not idle for the next 10 s, since its request's body never comes.
    pub(super) fn occupy(&self) -> Client {
        let mut client = self.connect();
        client.send(&head("POST /ids", "Content-Length: 2\r\n"));
        client
    }

    /// Sends a request such as `GET /ready` on a new connection.
    pub(super) fn ask(&self, request: &str) -> Answer {
        self.connect().ask(request, "")
    }

    /// Like `ask`, for a request that has a body.
    pub(super) fn ask_with(&self, request: &str, body: &str) -> Answer {
        let mut client = self.connect();
        client.send(&with_body(request, body));
        client.answer()
    }

    pub(super) fn metric(&self, name: &str) -> f64 {
        self.ask("GET /metrics").metric(name)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) struct Client(BufReader<TcpStream>);

impl Client {
    pub(super) fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub(super) fn ask(&mut self, request: &str, headers: &str) -> Answer {
        self.send(&head(request, headers));
        self.answer()
    }

    pub(super) fn answer(&mut self) -> Answer {
        let mut lines =
            (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().expect("the connection was closed")[9..12].parse().unwrap();
        let split = |line: String| line.split_once(": ").map(|(n, v)| (n.to_owned(), v.to_owned()));
        let mut answer =
            Answer { status, headers: lines.filter_map(split).collect(), body: String::new() };
        let len = answer.header("content-length").unwrap().parse().unwrap();
        (&mut self.0).take(len).read_to_string(&mut answer.body).unwrap();
        answer
    }

    /// Whether the server closes the connection with nothing more to say.
    pub(super) fn is_closed(&mut self) -> bool {
        match self.0.fill_buf() {
            Ok(bytes) => bytes.is_empty(),
            Err(error) => error.kind() == std::io::ErrorKind::ConnectionReset,
        }
    }
}

/// Lets the tests open thousands of connections.
pub(super) fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|files| files.max(8192).min(maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
}

pub(super) fn head(request: &str, headers: &str) -> String {
    format!("{request} HTTP/1.1\r\nHost: test\r\n{headers}\r\n")
}

pub(super) fn with_body(request: &str, body: &str) -> String {
    head(request, &format!("Content-Length: {}\r\n", body.len())) + body
}

#[derive(Debug)]
pub(super) struct Answer {
    pub(super) status: u16,
    headers: Vec<(String, String)>,
    pub(super) body: String,
}

impl Answer {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub(super) fn ids(&self) -> Vec<u64> {
        assert_eq!(
            (self.status, self.header("cache-control")),
            (200, Some("no-store")),
            "{self:?}"
        );
        let id = |id: &Value| id.as_str().unwrap().parse().unwrap();
        self.json()["ids"].as_array().unwrap().iter().map(id).collect()
    }

    #[track_caller]
    pub(super) fn refuses(&self, status: u16, kind: &str, cause: &str) {
        assert_eq!((self.status, self.json()["kind"].as_str()), (status, Some(kind)), "{self:?}");
        assert!(self.json()["message"].as_str().unwrap().contains(cause), "{self:?}");
        assert_eq!(self.header("cache-control"), Some("no-store"));
        assert_eq!(self.header("retry-after").is_some(), status == 503);
    }

    #[track_caller]
    pub(super) fn metric(&self, name: &str) -> f64 {
        let value =
            self.body.lines().find_map(|line| line.strip_prefix(&format!("tickflake_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {self:?}")).parse().unwrap()
    }
}

#[track_caller]
pub(super) fn wait_until(condition: impl FnMut() -> bool) {
    testkit::wait_until("the server reaches the expected state", condition);
}
