//! Real processes, signals and clock steps. This binary is also the child that the tests run.

use libtest_mimic::{Arguments, Trial};

mod backfill;
mod clock_steps;
mod file_store;
mod footprint;
mod fork;
mod fork_storm;
mod mishaps;
mod redis;
mod scaling;
mod worker;

/// Lists tests by path. libtest-mimic has no reason for ignoring one, so it goes in the kind.
macro_rules! trials {
    ($needs:expr; $($test:path),+ $(,)?) => {
        [$((stringify!($test), $test as fn())),+].map(|(name, test)| {
            let needs: Option<&str> = $needs;
            Trial::test(name, move || Ok(test()))
                .with_kind(needs.map_or(String::new(), |what| format!("needs {what}")))
                .with_ignored_flag(needs.is_some())
        })
    };
}

fn main() {
    if worker::is_requested() {
        return worker::main();
    }
    let mut tests = Vec::new();
    tests.extend(trials![None;
        file_store::fifty_processes_get_fifty_nodes,
        file_store::a_pool_of_killed_holders_recovers,
        file_store::a_stopped_holder_keeps_its_node,
        file_store::a_call_that_is_stopped_while_it_waits_succeeds,
        file_store::kills_at_random_moments_repeat_nothing,
        file_store::a_full_disk_is_an_error_and_then_recovers,
        file_store::a_read_only_directory_is_an_error,
        mishaps::a_lock_that_does_not_exclude_is_found_out,
        mishaps::a_thousand_builds_at_once_on_a_new_directory_all_get_nodes,
        footprint::an_idle_generator_never_wakes,
        footprint::a_quiet_generator_wakes_no_thread_and_a_busy_one_does,
        footprint::a_process_that_cannot_start_a_thread_still_issues,
        footprint::issuing_allocates_nothing,
        footprint::no_thread_is_left_after_close,
        footprint::no_thread_takes_a_signal_that_the_program_waits_for,
        clock_steps::no_id_is_older_than_its_call_after_a_pause,
        scaling::on_a_directory,
        fork_storm::a_child_can_build_whatever_its_parent_was_doing,
        fork_storm::a_child_can_build_during_its_parents_first_build,
        fork::a_child_gets_errors_and_leaves_the_lease_alone,
        fork::children_of_one_parent_have_seeds_of_their_own,
        clock_steps::quick_restarts_on_a_fixed_node_repeat_nothing,
        clock_steps::the_time_zone_plays_no_part,
    ]);
    let name = "mishaps::root_leaves_a_services_directory_usable";
    tests.push(Trial::ignorable_test(name, mishaps::root_leaves_a_services_directory_usable));
    tests.extend(trials![Some("libfaketime");
        clock_steps::a_step_back_is_refused,
        clock_steps::a_step_back_is_waited_out,
        clock_steps::a_step_forward_is_followed,
        clock_steps::steps_under_load_repeat_nothing,
        clock_steps::a_killed_holder_restarts_with_the_clock_back,
    ]);
    tests.extend(trials![Some("redis-server");
        redis::fifty_processes_get_fifty_nodes,
        redis::a_pool_of_killed_holders_recovers,
        redis::a_burst_with_a_lead_is_not_repeated_after_a_restart,
        redis::a_stopped_holder_shares_nothing_with_its_successor,
        redis::a_holder_stopped_through_a_loss_shares_nothing_with_a_newcomer,
        redis::a_forked_child_leaves_the_lock_alone,
        scaling::on_redis,
    ]);
    tests.extend(trials![Some("postgresql"); scaling::on_postgres]);
    tests.extend(trials![Some("mariadb"); scaling::on_mysql]);
    tests.extend(trials![Some("kube-apiserver, etcd and curl"); scaling::on_api_server]);
    tests.extend(trials![Some("redis-server and libfaketime");
        redis::a_killed_holder_restarts_with_the_clock_back,
        redis::a_holder_whose_clock_stalls_shares_nothing_with_its_successor,
    ]);
    tests.extend(trials![Some("redis-server, postgresql and mariadb");
        fork_storm::a_child_can_build_on_any_server_whatever_its_parent_was_doing,
        fork_storm::a_child_keeps_none_of_its_parents_connections,
    ]);
    tests.extend(trials![Some("redis-server and postgresql");
        backfill::a_server_gives_a_backfill_only_a_node_that_it_has_never_granted,
    ]);
    libtest_mimic::run(&Arguments::from_args(), tests).exit();
}
