# shellcheck shell=bash
# The bugs of `scripts/plant-bugs loom`, which the loom models must catch.
#
#   plant NAME TESTS FILE OLD NEW    replaces the first OLD in src/FILE, and runs the tests named like TESTS
#   sample plant ...                 the same, for one of the few that CI plants

state=generator/state.rs issue=generator/issue.rs transition=generator/transition.rs slots=lease/slots.rs
held=lease/renewer/held.rs

sample plant "a store for the increment's CAS" two_threads_get $state \
    'self.0.compare_exchange(old, new, Relaxed, Relaxed).is_ok()' '{ self.0.store(new, Relaxed); old != new }'
for models in open_a_quiet_tick exhausted_callers the_move_races_a_call the_move_races_a_tick; do
    plant "a store for the CAS that starts a tick ($models)" $models $state \
        'self.0.compare_exchange(old, new, Release, Relaxed).is_ok()' '{ self.0.store(new, Release); old != new }'
done
plant "no second reading of the clock" a_stale_reading_is $issue \
    'self.confirm_stall(seen, gene_bits)' \
    'self.compute_next_id(seen, gene_bits, now_ms).map(drop).map_err(|stall| (stall, self.clock.read(0)))'
sample plant "a Relaxed load of the last ID" a_stale_reading $state 'last_id.0.load(Acquire)' 'last_id.0.load(Relaxed)'
plant "a Relaxed CAS that starts a tick" a_stale_reading $state 'new, Release,' 'new, Relaxed,'
plant "a Relaxed load of min_tick" another_genes $state 'min_tick.load(Acquire)' 'min_tick.load(Relaxed)'
plant "a Relaxed write of min_tick" another_genes $state 'max(tick, Release)' 'max(tick, Relaxed)'
plant "min_tick never rises" an_unused_gene $state '&& tick > seen.min_tick' '&& tick < seen.min_tick'
plant "a swap for min_tick's max" an_unused_gene $state 'fetch_max(tick' 'swap(tick'
plant "a range stores its first ID" fill_races $issue 'first_id + (count - 1) * transition.sequence_unit' 'first_id'
plant "no check for a full sequence" the_last_number $transition 'next_id & wrap_mask == 0' 'wrap_mask == 0'
plant "no check for a regression" refuse_errs $transition 'return Err(Stall::Regressed { resume_ms });' ''

plant "try_start_tick restarts a tick" open_a_quiet_tick $issue 'tick > transition.get_tick' 'tick >= transition.get_tick'
plant "try_start_tick ignores close" close_races_a_call $issue '.filter(|_| self.state.is_open())' ''
plant "try_start_tick keeps a lost node" known_to_be_lost $slots \
    'self.0[0].write(held.min_by_key(|lease| lease.get_node_bits(layout)));' \
    'held.min_by_key(|lease| lease.get_node_bits(layout)).inspect(|&lease| self.0[0].write(Some(lease)));'
plant "try_start_tick ignores min_tick" a_quiet_gene $issue '(seen.min_tick..' '(0..'
plant "try_start_tick does not raise min_tick" a_quiet_gene $issue '            ids.raise_min_tick(seen, tick);' ''

plant "try_increment ignores close" close_races_a_call $issue 'self.state.is_open() && last_id' 'last_id'
plant "a local handle ignores close" close_races_a_local generator/local.rs ' && self.generator.0.state.is_open()' ''
sample plant "close only loads the last IDs" a_release_covers $state 'swap(CLOSED, Relaxed)' 'load(Relaxed)'

plant "a lease has no end" a_renewal_races $slots 'tick < self.get_end_tick(layout)' 'self.get_end_tick(layout) > 0'
for models in the_gap_after the_move_races_the_loss; do
    plant "a lease has no start ($models)" $models $slots 'self.start_tick <= tick && ' ''
done
plant "a Relaxed load of a lease's end" the_gap $slots 'end.load(Acquire)' 'end.load(Relaxed)'
sample plant "a Relaxed store of a lease's end" the_gap $slots 'store(end, Release)' 'store(end, Relaxed)'
plant "a slot's start can decrease" a_new_start $slots 'start_tick.fetch_max' 'start_tick.swap'
for models in known_to_be_lost the_move_races_the_loss the_release_of_an_extra; do
    plant "a removed lease stays published ($models)" $models $held \
        $'= None;\n        self.publish_slot(index);' '= None;'
done
plant "a move goes to a lower node" the_move_races_a_call $transition 'id > last_id' 'id != last_id'

sample plant "scaling: an extra node's lease is shortened on release" the_release_of_an_extra $held \
    'self.release_quietly(leases, u64::MAX);' 'self.release_quietly(leases, self.clock.read().ms());'
plant "scaling: close releases only the first node" growth_races_close $held \
    'let leases = self.table.list_all();' 'let leases = self.table.list(0..1);'
plant "scaling: a pending growth hides close" growth_races_close lease/control.rs \
    'messages.request < Some(request)' 'messages.request.is_none()'
plant "scaling: an extra node is used before its lease" growth_to_a_lower $slots 'self.start_tick <= tick && ' ''
plant "scaling: exhaustion requests nothing" growth_races_calls lease/control.rs \
    'self.send_request(&mut messages, Request::Grow);' ''

system=clock/system.rs ticker=clock/ticker.rs
plant "counter: a cached reading never expires" no_id_is_older $system '< self.valid_counts' '< u64::MAX && self.valid_counts > 1'
sample plant "counter: it is read after the wall clock" no_id_is_older $system \
    'cell.set(Cache { start_count, valid_counts' 'cell.set(Cache { start_count: read_counter().0, valid_counts'
plant "ticker: a swap for a call's CAS" a_burst_ends $ticker \
    'self.published_ms.compare_exchange(old_ms, Reading::from_os().ms(), Relaxed, Relaxed)' \
    'Ok::<_, u64>(self.published_ms.swap(Reading::from_os().ms(), Relaxed))'
plant "ticker: a call does not wake the thread" the_rate_rises $ticker '            self.wake_up.notify_one();' ''
plant "ticker: a call wakes the thread without the mutex" the_rate_rises $ticker \
    'self.is_stopped.try_lock().is_ok_and(|_guard| publish().is_ok())' 'publish().is_ok()'
plant "ticker: stop does not wake the thread" the_thread_stops $ticker $'= true;\n        self.wake_up.notify_one();' '= true;'
plant "ticker: a high rate never reads the clock" a_burst_ends $issue '(key, self.wrap_mask)' '(key, self.transition.sequence_mask)'
plant "ticker: a low rate uses the published time" exact_beside $ticker 'if self.rate.is_high()' 'if true'
plant "ticker: the rate never drops" a_burst_ends $ticker '_ => id_count.min(1),' '_ => count,'

plant "keys: a short range skips an index" a_batch_of_keys generator/batch.rs 'buffer[indexes[at]] = id;' 'buffer[indexes[at / 2]] = id;'

lock=sys/fork/lock.rs
plant "a fork does not wait for the lock's holders" a_fork_never $lock '% FORK == u64::from(is_holder)' '> u64::from(is_holder)'
plant "a Relaxed lock_shared" a_fork_never $lock 'try_update(Acquire' 'try_update(Relaxed'
plant "a Relaxed unlock_shared" a_fork_never $lock 'fetch_sub(1, Release)' 'fetch_sub(1, Relaxed)'
plant "a Relaxed lock_exclusive" a_fork_never $lock 'load(Acquire)' 'load(Relaxed)'
plant "a Relaxed unlock_exclusive" a_fork_never $lock 'fetch_sub(FORK, Release)' 'fetch_sub(FORK, Relaxed)'
