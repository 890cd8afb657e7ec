//! The shipped script on a real server, under seeded pauses, losses and late messages.
//!
//! Only the answers of `TIME` and `INFO` are simulated, so that a run is quick and can be repeated.

use std::{collections::BTreeMap, ops::Range};

use fastrand::Rng;
use redis::Connection;

use testkit::{
    redis::RedisServer,
    simulation::{Events, Ledger, assert_happened, over_seeds},
};

const SCRIPT: &str = include_str!("../../../src/stores/redis/pool/pool.lua");

/// Takes the time and the server's identity from two extra arguments.
const PRELUDE: &str = "#!lua
local ms, identity, real = ARGV[1], ARGV[2], redis
local ARGV = { unpack(ARGV, 3) }
local function call(name, ...)
  if name == 'TIME' then return { math.floor(ms / 1000), ms % 1000 * 1000 } end
  if name == 'INFO' then return 'master_replid:' .. identity end
  return real.call(name, ...)
end
local redis = { call = call, pcall = call }
";

const TTL: u64 = 3_000;
const MARGIN: u64 = 1_000;
const SEEDS: u64 = 200;
const STEPS: usize = 600;

/// The nodes, of which a member may hold both.
const NODES: u64 = 2;

/// What `RedisSession` and the renewal thread keep.
#[derive(Clone, Default)]
struct Member {
    name: u64,
    token: u64,
    held: BTreeMap<u64, Range<u64>>,
    /// For each node, its writes that the record may show.
    writes: BTreeMap<u64, Vec<String>>,
    /// The time before this is shared with a twin, or was the original's.
    inherited: BTreeMap<u64, u64>,
    /// It gives back nothing before this time, which a twin may be using.
    shared_until: u64,
    /// It has been told that the pool is behind its range.
    distrusts: bool,
    /// The only request whose reply it will still read.
    awaited: u64,
}

/// A request's number, and its arguments.
type Request = (u64, Vec<String>);

struct World<'a> {
    redis: &'a mut Connection,
    script: &'a str,
    rng: Rng,
    now: u64,
    /// How far the server's clock is behind.
    lag: u64,
    identity: u64,
    /// Only a run that keeps its data restores members whose leases are still live.
    loses_data: bool,
    snapshot: Option<Vec<u8>>,
    snapshot_time: u64,
    members: Vec<Member>,
    /// Members as they were at some moment.
    images: Vec<Member>,
    requests: Vec<Request>,
    replies: Vec<(u64, Vec<String>)>,
    ledger: Ledger,
}

impl World<'_> {
    fn step(&mut self) {
        let who = self.rng.usize(..self.members.len());
        match self.rng.u32(..215) {
            0..90 => {
                self.ask(who);
                self.deliver_request();
                self.deliver_reply();
            }
            90..100 => self.ask(who),
            100..125 => self.deliver_request(),
            125..140 => self.deliver_reply(),
            140..170 => self.now += self.rng.u64(..TTL / 3),
            170..172 => self.now += self.rng.u64(..TTL * 2),
            172..178 => self.lag = MARGIN * self.rng.u64(..2),
            178..194 => self.close(who),
            194 => self.members[who] = self.new_member(),
            195..199 => self.take_image(who),
            199..202 => self.restore_image(who),
            _ if !self.loses_data => {}
            202..204 => self.take_snapshot(),
            204 => self.flush(),
            205..207 => self.roll_back(),
            207 => self.remake_with_another_ttl(),
            208..212 => self.roll_back_unannounced(who),
            _ => self.delete_and_create(),
        }
    }

    fn new_member(&mut self) -> Member {
        Member { name: self.rng.u64(..), token: self.rng.u64(..), ..Member::default() }
    }

    /// A memory snapshot, taken between two requests.
    fn take_image(&mut self, who: usize) {
        let member = &mut self.members[who];
        if member.awaited == 0 {
            member.shared_until =
                member.held.values().map(|time| time.end).fold(member.shared_until, u64::max);
            self.images.push(member.clone());
        }
    }

    /// An image whose leases have ended is promised to be safe through any fault. A newer one shares
    /// what is left of them with its twin, and is promised only that no more is shared.
    fn restore_image(&mut self, who: usize) {
        let Some(image) = self.rng.choice(&self.images[self.images.len().saturating_sub(3)..])
        else {
            return;
        };
        let is_old = image.shared_until <= self.now;
        if is_old || !self.loses_data {
            self.ledger.count(if is_old {
                "old snapshot restored"
            } else {
                "new snapshot restored"
            });
            let inherited = image.held.iter().map(|(&node, time)| (node, time.end)).collect();
            self.members[who] = Member { name: self.rng.u64(..), inherited, ..image.clone() };
        }
    }

    /// Claims or renews, giving up on the request before, which stays on its way.
    fn ask(&mut self, who: usize) {
        let request = self.claim_or_renewal(who);
        self.requests.push(request);
    }

    fn claim_or_renewal(&mut self, who: usize) -> Request {
        let Member { held, distrusts, .. } = self.members[who].clone();
        if !held.is_empty() {
            return self.request(who, if distrusts { "distrust" } else { "renew" }, held);
        }
        let first = self.rng.u64(..NODES);
        let last = if self.rng.u8(..4) == 0 { NODES - 1 } else { first };
        self.request(who, "claim", (first..=last).map(|node| (node, 0..0)).collect())
    }

    fn request(&mut self, who: usize, step: &str, leases: BTreeMap<u64, Range<u64>>) -> Request {
        let (member, id) = (&mut self.members[who], self.rng.u64(1..));
        let (write, clock) = (format!("{id:016x}"), self.now - TTL + self.rng.u64(..3 * TTL));
        let wanted = self.rng.u64(1..=NODES);
        member.awaited = id;
        let mut args = words(&format!("{step} {} {write} {clock} host 0 {wanted}", member.token));
        for (node, Range { start, end }) in leases {
            let writes = member.writes.entry(node).or_default();
            writes.push(write.clone());
            args.push(format!("{node} {start} {end} {}", writes.join(" ")));
        }
        (id, args)
    }

    /// Closes a generator, which has used any part of what it was granted.
    fn close(&mut self, who: usize) {
        let Member { name, mut held, shared_until, .. } = self.members[who].clone();
        for (&node, time) in &mut held {
            let used_until =
                if self.rng.u32(..4) == 0 { 0 } else { time.end - self.rng.u64(..TTL) };
            time.end = time.end.min(used_until.max(shared_until));
            self.ledger.give_back(name, node, time.end);
        }
        let release = self.request(who, "release", held);
        self.requests.push(release);
        self.members[who] = self.new_member();
    }

    fn run(&mut self, request: &[String], ttl: u64) -> Vec<String> {
        let mut call = redis::cmd("EVALSHA");
        call.arg(self.script).arg(1).arg("pool").arg(self.now - self.lag).arg(self.identity);
        call.arg(&request[0]).arg("layout").arg(ttl).arg(&[1, 0, 0]);
        call.arg(&request[1..]).query(self.redis).unwrap()
    }

    fn deliver_request(&mut self) {
        let Some((id, request)) = take(&mut self.rng, &mut self.requests) else { return };
        let reply = self.run(&request, TTL);
        self.replies.push((id, reply));
        if self.rng.u32(..4) == 0 {
            // A second copy, which may come much later.
            self.requests.insert(0, (id, request));
        }
    }

    fn deliver_reply(&mut self) {
        if let Some((id, reply)) = take(&mut self.rng, &mut self.replies) {
            self.read(id, &reply);
        }
    }

    fn read(&mut self, id: u64, reply: &[String]) {
        let Some(member) = self.members.iter_mut().find(|m| m.awaited == id) else { return };
        (member.awaited, member.distrusts) = (0, reply[0] == "behind");
        match &*reply[0] {
            "answered" => {
                for line in &reply[1..] {
                    member.note(&words(line), &mut self.ledger);
                }
            }
            "mismatch" | "twin" => {
                self.ledger.count(if reply[0] == "twin" { "twin stopped" } else { "mismatch" });
                (member.held, member.writes, member.inherited) = Default::default();
            }
            word => assert!(["nodes", "behind"].contains(&word), "{reply:?}"),
        }
    }

    fn flush(&mut self) {
        redis::cmd("DEL").arg("pool").exec(self.redis).unwrap();
    }

    fn take_snapshot(&mut self) {
        self.snapshot = redis::cmd("DUMP").arg("pool").query(self.redis).unwrap();
        self.snapshot_time = self.now;
    }

    fn restore(&mut self) {
        self.flush();
        if let Some(snapshot) = &self.snapshot {
            redis::cmd("RESTORE").arg("pool").arg(0).arg(snapshot).exec(self.redis).unwrap();
        }
    }

    /// A restart from a snapshot, or the promotion of a replica that is behind.
    fn roll_back(&mut self) {
        self.identity += 1;
        self.restore();
    }

    /// `RESTORE` or `SWAPDB`. Nothing is promised unless a holder that can tell is the first to ask.
    fn roll_back_unannounced(&mut self, who: usize) {
        let oldest_end = (self.snapshot_time + TTL).max(self.now) + MARGIN;
        if self.members[who].held.values().all(|time| time.end <= oldest_end) {
            return;
        }
        self.ledger.count("unseen rollback");
        self.restore();
        for _ in 0..2 {
            let (id, request) = self.claim_or_renewal(who);
            let reply = self.run(&request, TTL);
            self.read(id, &reply);
        }
    }

    /// After a flush, a stranger with a short ttl asks once and leaves.
    fn remake_with_another_ttl(&mut self) {
        self.flush();
        self.run(&words(&format!("claim stranger 0 {} host 0 1", self.now)), 100);
    }

    /// Whoever has deleted the pool may vouch that nobody uses it.
    fn delete_and_create(&mut self) {
        // A stranger's pool has waited only for its own ttl, which is an assumption broken.
        let ttl = redis::cmd("HGET").arg("pool").arg("ttl").query(self.redis);
        if ttl == Ok(Some(TTL)) && self.run(&words("delete"), TTL)[0] == "deleted" {
            self.run(&words("create-unused"), TTL);
        }
    }
}

impl Member {
    /// Reads `NODE granted START END`, or why the node is lost.
    fn note(&mut self, line: &[String], ledger: &mut Ledger) {
        let number = |index: usize| line[index].parse::<u64>().unwrap();
        let (node, writes) = (number(0), self.writes.remove(&number(0)).unwrap());
        if line[1] != "granted" {
            ledger.count("lease lost");
            self.inherited.remove(&node);
            self.held.remove(&node);
            return;
        }
        self.writes.insert(node, writes[writes.len() - 1..].to_vec());
        self.held.insert(node, number(2)..number(3));
        let start = number(2).max(self.inherited.get(&node).copied().unwrap_or(0));
        ledger.count("grant");
        ledger.grant(self.name, node, start..number(3));
    }
}

fn words(text: &str) -> Vec<String> {
    text.split(' ').map(str::to_owned).collect()
}

/// Usually the newest message, sometimes any, and sometimes it is lost.
fn take<T>(rng: &mut Rng, messages: &mut Vec<T>) -> Option<T> {
    let newest = messages.len().checked_sub(1)?;
    let message = messages.remove(if rng.u32(..4) != 0 { newest } else { rng.usize(..=newest) });
    (rng.u32(..10) != 0).then_some(message)
}

fn simulate(server: &RedisServer, script: &str) -> Result<Events, String> {
    let mut redis = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let load = redis::cmd("SCRIPT").arg("LOAD").arg(format!("{PRELUDE}{script}")).query(&mut redis);
    let script: String = load.unwrap();
    let run = |seed: u64| {
        let mut world = World {
            redis: &mut redis,
            script: &script,
            rng: Rng::with_seed(seed),
            now: 1_800_000_000_000,
            lag: 0,
            identity: 0,
            snapshot: None,
            snapshot_time: 0,
            members: Vec::new(),
            requests: Vec::new(),
            replies: Vec::new(),
            ledger: Ledger::default(),
            images: Vec::new(),
            loses_data: !seed.is_multiple_of(4),
        };
        world.flush();
        world.members = (0..4).map(|_| world.new_member()).collect();
        (0..STEPS).for_each(|_| world.step());
        world.ledger.verdict()
    };
    over_seeds(SEEDS, run)
}

#[test]
#[ignore = "needs redis-server"]
fn ranges_never_overlap() {
    let events = simulate(&RedisServer::start(), SCRIPT).unwrap();
    assert!(events["grant"] > 10 * SEEDS, "{events:?}");
    assert_happened(&events, &["lease lost", "unseen rollback", "twin stopped"]);
    assert_happened(&events, &["old snapshot restored", "new snapshot restored"]);
}

/// Without this, the test above might pass because it tries nothing hard.
#[test]
#[ignore = "needs redis-server"]
fn each_rule_is_needed_and_the_simulation_shows_it() {
    let server = RedisServer::start();
    let shortcuts = [
        ("head[4] ~= server", "false"),
        ("now + ttl + MARGIN", "now + ttl"),
        ("now + MARGIN < lease.stop", "true"),
        ("math.max(floor, known_stop) < lease.stop", "false"),
        ("is_lost = true", "start_anew(floor)"),
        ("last_stop, held = floor, 0", "last_stop, held = 0, 0"),
        ("now < last_stop", "now < floor"),
        ("    if is_lost then note_loss() end", ""),
        ("math.max(start, lease.stop)", "lease.stop"),
        ("lease.is_mine then\n      local start", "lease.record then\n      local start"),
        ("lease.writes:find(' ' .. number, 1, true)", "true"),
        ("math.max(floor, record and record.stop or 0)", "floor"),
    ];
    for (rule, shortcut) in shortcuts {
        assert_eq!(SCRIPT.matches(rule).count(), 1, "{rule}");
        let outcome = simulate(&server, &SCRIPT.replace(rule, shortcut));
        assert!(outcome.is_err(), "no overlap without {rule}");
    }
}
