//! A generator in a child process, driven a line at a time.

use std::{
    env,
    io::{self, BufRead, BufReader, Lines, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, SystemTime},
};

use tickflake::{
    AnyStore, Error, ErrorKind, FileStore, Generator, Id, Layout, Regression, TickerClock,
};

const FLAG: &str = "--worker";

pub(crate) fn is_requested() -> bool {
    env::args().nth(1).as_deref() == Some(FLAG)
}

/// The child's side. It answers each line with `ok NUMBER...` or `KIND MESSAGE`.
pub(crate) fn main() {
    let answer = |reply: Result<Vec<u64>, Error>| match reply {
        Ok(numbers) => {
            println!("ok {}", numbers.iter().map(|n| format!("{n} ")).collect::<String>())
        }
        Err(error) => println!("{} {error}", error.kind()),
    };
    if let [storm, forks, stores @ ..] = &Vec::from_iter(env::args().skip(2))[..]
        && storm == "storm"
    {
        return answer(Ok(vec![crate::fork_storm::run(forks.parse().unwrap(), stores)]));
    }
    testkit::warnings::warnings(&[]);
    let ids = match build() {
        Ok(ids) => ids,
        Err(error) => return answer(Err(error)),
    };
    answer(Ok(ids.status().node().into_iter().collect()));

    for line in io::stdin().lines().map(Result::unwrap) {
        answer(match &*line {
            "fork" => Ok(crate::fork::fork_with(&ids)),
            "siblings" => Ok(crate::fork::starts_of_siblings()),
            "connections" => Ok(crate::fork_storm::connections_around_a_fork()),
            "nodes" => Ok(ids.status().nodes().to_vec()),
            "saturate" => Ok(crate::scaling::start_saturating(&ids)),
            "stop" => Ok(crate::scaling::stop_saturating()),
            "close" => ids.close().map(|()| Vec::new()),
            "sigwait" => Ok(vec![crate::footprint::raise_and_wait_for_sigterm()]),
            "allocations" => Ok(crate::footprint::allocations_while_issuing(&ids)),
            request if let Some(words) = request.strip_prefix("warnings ") => {
                Ok(vec![testkit::warnings::warnings(&[words]) as u64])
            }
            request if request.starts_with("redis://") => Ok(crate::redis::fork_with_lock(request)),
            request => match request.strip_prefix("patiently ") {
                Some(count) => (0..count.parse().unwrap()).map(|_| patiently(&ids)).collect(),
                None => (0..request.parse().unwrap()).map(|_| ids.next_id().map(Id::get)).collect(),
            },
        });
    }
}

pub(crate) fn patiently(ids: &Generator) -> Result<u64, Error> {
    let has_lapsed = |error: &Error| error.kind() == ErrorKind::LeaseExpired;
    testkit::eventually(|| Some(ids.next_id()).filter(|next| !next.as_ref().is_err_and(has_lapsed)))
        .map(Id::get)
}

fn build() -> Result<Generator, Error> {
    let mut builder = Generator::builder();
    let millis = |text: &str| Duration::from_millis(text.parse().unwrap());
    let mut ttl = Duration::from_secs(3);
    for setting in env::args().skip(2) {
        builder = match setting.split_once('=').unwrap() {
            ("layout", spec) => builder.layout(spec.parse()?),
            ("node", node) => builder.node(node.parse().unwrap()),
            ("clock", "system") => builder,
            ("clock", "ticker") => builder.clock(TickerClock::new()),
            ("threads", "none") => (crate::footprint::leave_no_room_for_a_thread(), builder).1,
            ("regression", "refuse") => builder.on_regression(Regression::Refuse),
            ("lead", lead) => builder.max_lead(millis(lead)),
            ("timeout", timeout) => builder.claim_timeout(millis(timeout)),
            ("ttl", value) => (ttl = millis(value), builder).1,
            ("dir", dir) => builder.store(FileStore::new(dir).ttl(ttl)),
            ("url", url) => builder.store(AnyStore::new(url)?.ttl(ttl)),
            _ => panic!("unknown setting {setting}"),
        };
    }
    builder.build()
}

/// The command for a worker with space-separated `settings`, and a store if `dir` is given.
pub(crate) fn command(settings: &str, dir: Option<&Path>) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg(FLAG).args(settings.split_whitespace());
    command.args(dir.map(|dir| format!("dir={}", dir.display())));
    command
}

/// The parent's side. Dropping it kills the child with SIGKILL.
pub(crate) struct Worker {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Worker {
    /// Starts a worker, whose first reply is its node.
    pub(crate) fn spawn(command: &mut Command) -> Worker {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap()).lines();
        Worker { child, replies }
    }

    /// Starts a worker, and waits for its generator to be built.
    #[track_caller]
    pub(crate) fn ready(command: &mut Command) -> Worker {
        let mut worker = Worker::spawn(command);
        worker.reply().unwrap();
        worker
    }

    pub(crate) fn reply(&mut self) -> Result<Vec<u64>, String> {
        let line = self.replies.next().expect("the worker died").unwrap();
        let numbers = line.strip_prefix("ok ").ok_or_else(|| line.clone())?;
        Ok(numbers.split_whitespace().map(|number| number.parse().unwrap()).collect())
    }

    /// Sends a command, or a number of IDs to issue.
    pub(crate) fn send(&self, request: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
    }

    pub(crate) fn ask(&mut self, request: impl std::fmt::Display) -> Result<Vec<u64>, String> {
        self.send(request);
        self.reply()
    }

    /// Issues IDs through lapses of the lease, which a short ttl has on a busy machine.
    #[track_caller]
    pub(crate) fn take(&mut self, count: usize) -> Vec<u64> {
        self.ask(format_args!("patiently {count}")).unwrap()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, name: &str) {
        testkit::signal(self.pid(), name);
    }

    /// Lets the worker end by itself.
    pub(crate) fn finish(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        testkit::wall_clock::tidy_after(self.pid());
    }
}

pub(crate) fn wall_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

pub(crate) fn time_of(id: u64) -> u64 {
    Layout::TWITTER.decode(Id::new(id)).unwrap().unix_ms()
}

pub(crate) fn sleep_ms(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

#[track_caller]
pub(crate) fn assert_increasing(ids: &[u64]) {
    assert!(!ids.is_empty());
    assert_eq!(ids.windows(2).find(|pair| pair[0] >= pair[1]), None, "a duplicate, or disorder");
}

#[track_caller]
pub(crate) fn assert_error(reply: Result<Vec<u64>, String>, kind: &str, words: &str) {
    let error = reply.unwrap_err();
    assert!(error.starts_with(kind) && error.contains(words), "{error}");
}
