//! A loopback proxy that does what a network can: delay, lose, and lead somewhere else.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread,
    time::{Duration, Instant},
};

pub struct Proxy {
    pub port: u16,
    rules: Arc<Mutex<Rules>>,
}

#[derive(Default)]
struct Rules {
    target: u16,
    /// In each direction.
    delay: Duration,
    connections: usize,
    /// Connections numbered below this carry nothing, but stay open.
    dead_below: usize,
    replies_to_spare: usize,
    replies_to_lose: usize,
    /// A word in requests, and what it becomes.
    garbled: Option<(&'static str, &'static str)>,
    garblings: usize,
}

impl Proxy {
    pub fn to(port: u16) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy { port: listener.local_addr().unwrap().port(), rules: Arc::default() };
        proxy.lead_to(port);
        let rules = Arc::clone(&proxy.rules);
        thread::spawn(move || {
            for (number, client) in listener.incoming().flatten().enumerate() {
                let target = rules.lock().unwrap().target;
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                rules.lock().unwrap().connections = number + 1;
                relay(client, server, number, &rules);
            }
        });
        proxy
    }

    /// Its URL, if it leads to Redis.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Sends new connections to another server, as a name does that has moved.
    pub fn lead_to(&self, port: u16) {
        self.rules().target = port;
    }

    pub fn set_round_trip(&self, time: Duration) {
        self.rules().delay = time / 2;
    }

    /// How many connections there have been.
    pub fn connections(&self) -> usize {
        self.rules().connections
    }

    /// Silences the connections that are open, as a firewall does when it forgets them.
    pub fn forget_connections(&self) {
        let mut rules = self.rules();
        rules.dead_below = rules.connections;
    }

    /// Silences every connection, old and new.
    pub fn cut(&self) {
        self.rules().dead_below = usize::MAX;
    }

    /// Lets the next `count` of Redis's scripts run, and loses their replies.
    pub fn lose_replies(&self, count: usize) {
        self.lose_replies_after(0, count);
    }

    pub fn lose_replies_after(&self, spared: usize, count: usize) {
        let mut rules = self.rules();
        (rules.replies_to_spare, rules.replies_to_lose) = (spared, count);
    }

    pub fn replies_to_lose(&self) -> usize {
        self.rules().replies_to_lose
    }

    /// Replaces `word` in requests with another of the same length.
    pub fn garble(&self, word: &'static str, with: &'static str) {
        self.rules().garbled = Some((word, with));
    }

    pub fn garblings(&self) -> usize {
        self.rules().garblings
    }

    fn rules(&self) -> MutexGuard<'_, Rules> {
        self.rules.lock().unwrap()
    }
}

fn relay(client: TcpStream, server: TcpStream, number: usize, rules: &Arc<Mutex<Rules>>) {
    let is_deaf = Arc::new(Mutex::new(false));
    let (rules_up, is_deaf_up) = (Arc::clone(rules), Arc::clone(&is_deaf));
    pump(&client, &server, move |request| {
        let mut rules = rules_up.lock().unwrap();
        let is_script = find(request, "EVAL\r\n").is_some();
        if is_script && rules.replies_to_spare > 0 {
            rules.replies_to_spare -= 1;
        } else if is_script && rules.replies_to_lose > 0 {
            rules.replies_to_lose -= 1;
            *is_deaf_up.lock().unwrap() = true;
        }
        if let Some((word, with)) = rules.garbled
            && let Some(at) = find(request, word)
        {
            request[at..at + word.len()].copy_from_slice(with.as_bytes());
            rules.garblings += 1;
        }
        (number >= rules.dead_below).then_some(rules.delay)
    });
    let rules = Arc::clone(rules);
    pump(&server, &client, move |_| {
        let Rules { dead_below, delay, .. } = *rules.lock().unwrap();
        (number >= dead_below && !*is_deaf.lock().unwrap()).then_some(delay)
    });
}

fn find(bytes: &[u8], word: &str) -> Option<usize> {
    bytes.windows(word.len()).position(|window| window == word.as_bytes())
}

/// `delay_of` says how long some bytes take to arrive, or `None` if they never do.
fn pump(
    from: &TcpStream,
    to: &TcpStream,
    delay_of: impl Fn(&mut [u8]) -> Option<Duration> + Send + 'static,
) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            if let Some(delay) = delay_of(&mut buffer[..len]) {
                let _ = sender.send((Instant::now() + delay, buffer[..len].to_vec()));
            }
        }
    });
    thread::spawn(move || {
        let _ = in_flight.into_iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        let _ = to.shutdown(Shutdown::Write);
    });
}
