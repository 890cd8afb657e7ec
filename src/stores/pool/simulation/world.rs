//! The store's contents, the faults, and whose turn it is.

use std::{
    collections::BTreeMap,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use fastrand::Rng;
use testkit::simulation::Ledger;
use xxhash_rust::xxh3::xxh3_128;

use super::member::Member;
use crate::{
    stores::{pool::format::Head, server::MARGIN},
    time::millis,
};

pub(super) const TTL_MS: u64 = 6_000;
/// The pool whose keys have no prefix. In most runs it is the only one.
pub(super) const POOL: &str = "pool";
const TURNS: u64 = 1_500;

type Keys = BTreeMap<String, String>;

pub(super) struct Shared {
    world: Mutex<World>,
    /// One for each actor, which waits on it for its turn.
    turns: Vec<Condvar>,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) rng: Rng,
    pub(super) now_ms: u64,
    pub(super) keys: Keys,
    pub(super) identity: u64,
    pub(super) keys_can_vanish: bool,
    pub(super) ledger: Ledger,
    /// Members as they were at some moment.
    pub(super) snapshots: Vec<Member>,
    /// Time stands still, nothing goes wrong, and the running actor keeps its turn.
    pub(super) is_frozen: bool,
    rates: Rates,
    longest_step_ms: u64,
    turn: u64,
    running: usize,
    /// The turn until which each actor is paused.
    paused_until: Vec<u64>,
    /// Each with the time at which it was taken.
    backups: Vec<(u64, Keys)>,
    late: Vec<Write>,
}

/// Chances in 1,000. Each run has its own mix, since some bugs need one fault to be rare and another
/// common.
#[derive(Debug, Default)]
struct Rates {
    switch: u32,
    pause: u32,
    jump: u32,
    flush: u32,
    rollback: u32,
    vanish: u32,
    bad_swap: u32,
    landing: u32,
}

/// A swap, or with no new value a removal.
#[derive(Debug)]
pub(super) struct Write {
    pub(super) key: String,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

impl Shared {
    pub(super) fn new(seed: u64, actors: usize, keys_can_vanish: bool) -> Shared {
        let mut rng = Rng::with_seed(seed);
        let mut pick = |rates: [u32; 3]| rates[rng.usize(..3)];
        let rates = Rates {
            switch: pick([30, 100, 300]),
            pause: pick([2, 10, 30]),
            jump: pick([3, 10, 30]),
            flush: pick([0, 2, 10]),
            rollback: pick([0, 3, 12]) * u32::from(!keys_can_vanish),
            vanish: pick([3, 10, 30]) * u32::from(keys_can_vanish),
            bad_swap: pick([0, 50, 200]),
            landing: pick([3, 20, 100]),
        };
        let (now_ms, paused_until) = (1_000_000, vec![0; actors]);
        let longest_step_ms = [4, 40][rng.usize(..2)];
        let world = World {
            rng,
            now_ms,
            keys_can_vanish,
            rates,
            longest_step_ms,
            paused_until,
            ..World::default()
        };
        Shared { world: Mutex::new(world), turns: (0..actors).map(|_| Condvar::new()).collect() }
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for an actor's first turn. When the guard drops, the run is over and the next one ends.
    pub(super) fn enter(&self, actor: usize) -> impl Drop {
        struct Exit<'a>(&'a Shared, usize);
        impl Drop for Exit<'_> {
            fn drop(&mut self) {
                let mut world = self.0.world();
                (world.turn, world.paused_until[self.1]) = (TURNS, u64::MAX);
                world.running =
                    world.paused_until.iter().position(|&turn| turn < u64::MAX).unwrap_or(0);
                self.0.turns[world.running].notify_one();
            }
        }
        drop(self.turns[actor].wait_while(self.world(), |world| world.running != actor));
        Exit(self, actor)
    }

    /// Lets time pass, faults happen and others run. Returns whether the run goes on.
    pub(super) fn next_turn(&self, actor: usize) -> bool {
        let mut world = self.world();
        if world.is_frozen {
            return true;
        }
        if world.turn < TURNS {
            world.turn += 1;
            world.cause_faults();
            world.schedule();
            self.turns[world.running].notify_one();
            world = self.turns[actor].wait_while(world, |world| world.running != actor).unwrap();
        }
        world.turn < TURNS
    }
}

impl World {
    /// As far below an earlier reading as a store's clock may be, or not at all, or in between.
    pub(super) fn read_clock(&mut self) -> u64 {
        let margin_ms = if self.is_frozen { 0 } else { millis(MARGIN) };
        self.now_ms - self.rng.u64(..=3 * margin_ms).saturating_sub(margin_ms).min(margin_ms)
    }

    /// `None` if the sender gets no answer.
    pub(super) fn send(&mut self, write: Write) -> Option<bool> {
        if self.is_frozen || !self.chance(self.rates.bad_swap) {
            return Some(self.apply(write));
        }
        match self.rng.u8(..4) {
            0 => self.ledger.count("swap lost"),
            1 => drop(self.apply(write)),
            _ => self.late.push(write),
        }
        None
    }

    pub(super) fn loses_data(&self) -> bool {
        self.rates.flush + self.rates.rollback + self.rates.vanish > 0
    }

    /// Puts back a backup that knows nothing of a lease that ends at `end_ms`, if there is one, and
    /// leaves the identity as it is. It then freezes the world.
    pub(super) fn roll_back_unseen(&mut self, end_ms: u64) -> bool {
        let is_older = |(taken_ms, _): &&(u64, Keys)| taken_ms + TTL_MS + millis(MARGIN) < end_ms;
        let backup = self.backups.iter().rfind(is_older).filter(|_| self.rates.rollback > 0);
        let Some((_, keys)) = backup else { return false };
        (self.keys, self.is_frozen) = (keys.clone(), true);
        self.ledger.count("unseen rollback");
        true
    }

    fn apply(&mut self, Write { key, old, new }: Write) -> bool {
        if self.keys.get(&key) != old.as_ref() {
            return false;
        }
        match new {
            Some(new) => drop(self.keys.insert(key, new)),
            None if key == "head" => self.delete_pool(),
            None => drop(self.keys.remove(&key)),
        }
        true
    }

    fn delete_pool(&mut self) {
        // A late removal can meet a head that a rollback brought back. That is no real deletion.
        let head = self.keys.remove("head").and_then(|head| Head::parse(&head));
        let identity = xxh3_128(self.identity.to_string().as_bytes());
        if head.is_some_and(|head| head.identity == identity) {
            self.ledger.count("deletion");
            let live = self.ledger.times().find(|time| time.end > self.now_ms).cloned();
            live.inspect(|time| self.ledger.fail(format!("the pool was deleted under {time:?}")));
        }
    }

    fn cause_faults(&mut self) {
        self.now_ms = self.next_time();
        if self.chance(30) {
            self.backups.push((self.now_ms, self.keys.clone()));
        }
        if self.chance(self.rates.flush) {
            self.ledger.count("flush");
            self.keys.clear();
        }
        if self.chance(self.rates.rollback) && !self.backups.is_empty() {
            self.ledger.count("rollback");
            let age = self.rng.usize(..self.backups.len().min(4));
            self.keys = self.backups[self.backups.len() - 1 - age].1.clone();
            self.identity += 1;
        }
        if self.chance(self.rates.vanish) {
            let key =
                ["node-0", "node-0", "node-0", "node-1", "node-1", "head"][self.rng.usize(..6)];
            self.keys.remove(key).inspect(|_| self.ledger.count("key vanished"));
        }
        if self.chance(self.rates.landing) && !self.late.is_empty() {
            let write = self.late.swap_remove(self.rng.usize(..self.late.len()));
            self.apply(write).then(|| self.ledger.count("late swap landed"));
        }
    }

    /// Mostly a small step. Some jumps stop at the end of a lease, which is where margins matter.
    fn next_time(&mut self) -> u64 {
        if !self.chance(self.rates.jump) {
            return self.now_ms + self.rng.u64(..self.longest_step_ms);
        }
        let ends = self.ledger.times().map(|time| time.end);
        match (self.rng.u8(..3), ends.filter(|&end_ms| end_ms > self.now_ms).min()) {
            (0, Some(end_ms)) => end_ms,
            (1, _) => self.now_ms + self.rng.u64(..TTL_MS / 3),
            _ => self.now_ms + self.rng.u64(..2 * TTL_MS),
        }
    }

    fn schedule(&mut self) {
        let is_paused = self.chance(self.rates.pause);
        if is_paused {
            self.ledger.count("pause");
            self.paused_until[self.running] = self.turn + self.rng.u64(..300);
        }
        if is_paused || self.chance(self.rates.switch) {
            let awake =
                (0..self.paused_until.len()).filter(|&actor| self.paused_until[actor] <= self.turn);
            self.running = self.rng.choice(Vec::from_iter(awake)).unwrap_or(self.running);
        }
    }

    fn chance(&mut self, in_1000: u32) -> bool {
        self.rng.u32(..1_000) < in_1000
    }
}
