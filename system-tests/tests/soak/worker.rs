//! One process that issues IDs flat out, and the handle that torments it.

use std::{
    env,
    io::{self, BufRead, BufReader, Read, Write},
    iter::Cycle,
    process::{self, Child, Command, Stdio},
    slice::Iter,
    sync::{Arc, LazyLock, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use tickflake::{AnyStore, ErrorKind, Generator, Layout, TickerClock};

use crate::ledger::Ledger;
use testkit::{
    signal,
    wall_clock::{self, WallClock},
};

const URL_VARIABLE: &str = "SOAK_WORKER_URL";
const POOL_VARIABLE: &str = "SOAK_WORKER_POOL";
const SPAN_VARIABLE: &str = "SOAK_WORKER_SPAN";

/// Over the pool's one-second margin, so that a holder can resume after the store loses its data.
pub(crate) const TTL: Duration = Duration::from_millis(1_500);

pub(crate) fn layout() -> Layout {
    static LAYOUT: LazyLock<Layout> =
        LazyLock::new(|| "time:41,node:7,sequence:10,epoch=1288834974657".parse().unwrap());
    *LAYOUT
}

pub(crate) fn requested() -> Option<String> {
    env::var(URL_VARIABLE).ok()
}

/// The child's side. It prints `START END` for each run of IDs, and closes when its input ends.
pub(crate) fn main(url: &str) {
    let store = AnyStore::new(url).unwrap().pool(env::var(POOL_VARIABLE).unwrap()).ttl(TTL);
    let span = env::var(SPAN_VARIABLE).ok().map(|span| span.parse().unwrap());
    let builder = Generator::builder().layout(layout()).store(store);
    let builder = match span {
        Some(span @ ..=32) => builder.node_span(span).nodes(..32),
        Some(span) => builder.node_span(span),
        None => builder,
    };
    let builder = match process::id() % 3 {
        0 => builder,
        1 => builder.clock(TickerClock::new()),
        _ => builder.max_lead(TTL / 5),
    };

    let current = Arc::new(Mutex::new(None::<Generator>));
    let to_close = Arc::clone(&current);
    thread::spawn(move || {
        io::stdin().read_to_end(&mut Vec::new()).unwrap();
        // It races with the calls below, and may fail while the store is down.
        let _ = to_close.lock().unwrap().as_ref().map(Generator::close);
        process::exit(0);
    });

    let retry = || thread::sleep(Duration::from_millis(20));
    let ids = loop {
        match builder.clone().build() {
            Ok(ids) => break ids,
            Err(error) if error.kind() == ErrorKind::PoolMismatch => {
                io::stdout().write_all(b"refused\n").unwrap();
                thread::sleep(TTL / 5);
            }
            Err(_) => retry(),
        }
    };
    *current.lock().unwrap() = Some(ids.clone());

    let (mut run, mut node_count) = (0..0, 1);
    loop {
        let next = ids.next_id().map(|id| id.get());
        if next.as_ref().is_ok_and(|&id| id == run.end) {
            run.end += 1;
            continue;
        }
        if !run.is_empty() {
            // One write, or the other thread's exit could flush half a line.
            io::stdout().write_all(format!("{} {}\n", run.start, run.end).as_bytes()).unwrap();
        }
        if span.is_none() && next.is_ok() {
            let new_count = ids.status().nodes().len().max(1);
            if std::mem::replace(&mut node_count, new_count) != new_count {
                io::stdout().write_all(b"scaled\n").unwrap();
            }
        }
        run = match next {
            Ok(id) => id..id + 1,
            Err(error) => {
                use ErrorKind::*;
                let kinds =
                    [LeaseExpired, LeaseNotStarted, ClockRegression, SequenceExhausted, Closed];
                assert!(kinds.contains(&error.kind()), "{error}");
                retry();
                0..0
            }
        };
    }
}

/// The parent's side: a place that is refilled whenever its process ends.
pub(crate) struct Worker {
    url: String,
    pool: &'static str,
    spans: Cycle<Iter<'static, Option<u64>>>,
    ledger: Arc<Mutex<Ledger>>,
    clock: WallClock,
    process: Option<(Child, JoinHandle<()>)>,
    paused_until: Option<Instant>,
}

impl Worker {
    pub(crate) fn new(
        url: String,
        pool: &'static str,
        spans: &'static [Option<u64>],
        ledger: &Arc<Mutex<Ledger>>,
    ) -> Worker {
        let (ledger, clock) = (Arc::clone(ledger), WallClock::new());
        Worker {
            url,
            pool,
            spans: spans.iter().cycle(),
            ledger,
            clock,
            process: None,
            paused_until: None,
        }
    }

    /// Resumes or restarts the process, if it is time to.
    pub(crate) fn tend(&mut self) {
        if let Some((child, _)) = &mut self.process {
            if let Some(status) = child.try_wait().unwrap() {
                assert!(status.success(), "a worker failed by itself: {status}");
                self.kill();
            } else if self.paused_until.take_if(|until| *until <= Instant::now()).is_some() {
                signal(child.id(), "CONT");
            }
        }
        if self.process.is_none() {
            self.process = Some(self.spawn());
        }
    }

    fn spawn(&mut self) -> (Child, JoinHandle<()>) {
        let mut command = Command::new(env::current_exe().unwrap());
        command.env(URL_VARIABLE, &self.url);
        command.envs(self.spans.next().unwrap().map(|span| (SPAN_VARIABLE, span.to_string())));
        command.env(POOL_VARIABLE, self.pool).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = self.clock.govern(&mut command).spawn().unwrap();

        let (output, ledger) = (child.stdout.take().unwrap(), Arc::clone(&self.ledger));
        let reader = thread::spawn(move || {
            let mut previous_end = 0;
            for line in BufReader::new(output).lines().map(Result::unwrap) {
                let mut ledger = ledger.lock().unwrap();
                let Some((start, end)) = line.split_once(' ') else {
                    match &*line {
                        "refused" => ledger.refusals += 1,
                        "scaled" => ledger.scaling_count += 1,
                        _ => panic!("unexpected line {line:?}"),
                    }
                    continue;
                };
                let run = start.parse().unwrap()..end.parse().unwrap();
                if run.start < std::mem::replace(&mut previous_end, run.end) {
                    ledger.fail(format!("disorder at {}", run.start));
                }
                ledger.record(run);
            }
        });
        (child, reader)
    }

    pub(crate) fn kill(&mut self) {
        self.paused_until = None;
        if let Some((mut child, reader)) = self.process.take() {
            child.kill().unwrap();
            child.wait().unwrap();
            wall_clock::tidy_after(child.id());
            reader.join().unwrap();
        }
    }

    pub(crate) fn close(&mut self) {
        if let Some((child, _)) = &mut self.process {
            child.stdin = None;
        }
    }

    pub(crate) fn pause(&mut self, length: Duration) {
        if let (Some((child, _)), None) = (&self.process, self.paused_until) {
            signal(child.id(), "STOP");
            self.paused_until = Some(Instant::now() + length);
        }
    }

    pub(crate) fn set_clock_offset_ms(&self, offset: i64) {
        self.clock.set_offset_ms(offset);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}
