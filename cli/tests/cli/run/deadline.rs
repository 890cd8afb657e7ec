//! A fault while a command runs on node 5, or under a lock. `TIMESTAMP_WRITER` prints `survived`
//! unless all of its processes are killed.

use std::{
    fs, os::unix::process::ExitStatusExt, path::Path, process::Command, thread, time::Duration,
};

use testkit::{redis::RedisServer, signal, wait_until, wall_clock::WallClock};

use super::{Running, Scene, TIMESTAMP_WRITER, now_ms, pod::contained};

const TTL: &str = "5s";

/// It leaves a second between the SIGKILL and the lease's expiry, which a loaded machine needs.
const DEFAULT_TTL: &str = "15s";

const WAIT_FOR_STDIN: &str = "echo $$; cat";

#[derive(Clone, Copy, Debug)]
enum Wrapper {
    Run,
    Lock,
}

/// A Redis of its own, on which either wrapper can hold its lease.
struct Fixture {
    wrapper: Wrapper,
    ttl: &'static str,
    server: RedisServer,
    scene: Scene,
}

impl Fixture {
    fn new(wrapper: Wrapper, ttl: &'static str) -> Fixture {
        let server = RedisServer::start();
        Fixture { wrapper, ttl, scene: Scene::on_server(&server.url(), ttl), server }
    }

    fn build_command(&self, script: &str) -> Command {
        match self.wrapper {
            Wrapper::Run => self.scene.shell("--node 5 --claim-timeout 60s", script),
            Wrapper::Lock => {
                let flags = ["lock", "--timeout=60s", "--redis", &self.server.url(), "--ttl"];
                let mut command = self.scene.sandbox.command(&flags);
                command.args([self.ttl, "job", "--", "bash", "-c", script]);
                command
            }
        }
    }

    fn start(&self, script: &str) -> Running {
        Running::start(&mut self.build_command(script))
    }

    /// The Unix millisecond at which Redis ends the lease.
    fn read_expiry_ms(&self) -> u64 {
        let reply = match self.wrapper {
            Wrapper::Run => {
                let record = self.server.command(&["HGET", "tickflake:pool:default", "node:5"]);
                record.split(' ').nth(1).expect(&record).to_owned()
            }
            Wrapper::Lock => self.server.command(&["PEXPIRETIME", "tickflake:{lock:job}"]),
        };
        reply.parse().expect(&reply)
    }

    /// Blocks renewals, and returns when the lease expires.
    fn start_outage(&self) -> u64 {
        self.server.ok("CLIENT PAUSE 60000 WRITE");
        self.read_expiry_ms()
    }

    #[track_caller]
    fn assert_stopped_before(&self, unix_ms: u64) {
        let last_ms = self.scene.read_last_timestamp();
        assert!((1..unix_ms).contains(&last_ms), "{last_ms} is not before {unix_ms}");
    }
}

/// Runs `test` under both wrappers at once.
fn test_each_wrapper(ttl: &'static str, test: impl Fn(Fixture) + Sync) {
    thread::scope(|scope| {
        for wrapper in [Wrapper::Run, Wrapper::Lock] {
            let (thread, test) = (thread::Builder::new().name(format!("{wrapper:?}")), &test);
            thread.spawn_scoped(scope, move || test(Fixture::new(wrapper, ttl))).unwrap();
        }
    });
}

fn sleep_until(unix_ms: u64) {
    thread::sleep(Duration::from_millis(unix_ms.saturating_sub(now_ms())));
}

fn wait_for_exit(pid: u32) {
    wait_until("the process has been reaped", || !Path::new(&format!("/proc/{pid}")).exists());
}

#[test]
#[ignore = "needs redis-server"]
fn an_outage_stops_the_command_before_the_lease_expires() {
    test_each_wrapper(DEFAULT_TTL, |fixture| {
        let running = fixture.start(TIMESTAMP_WRITER);
        let expiry_ms = fixture.start_outage();
        let result = running.wait();
        assert_eq!(result.stderr.matches("error: ").count(), 1, "{result:?}");
        assert_eq!(result.fails(1, "--ttl is 15s; use three times"), "");
        assert!(fixture.scene.has_received_sigterm());
        fixture.assert_stopped_before(expiry_ms);
    });
}

/// scripts/bench-run measures the time. This counts reads, which a scan of `/proc` would need.
#[test]
#[ignore = "needs unshare"]
fn the_kill_reads_nothing_about_unrelated_processes() {
    const UNRELATED_COUNT: u32 = 500;
    let scene = Scene::in_directory(DEFAULT_TTL);
    // A process's count includes those of the children that it has reaped.
    let script = format!(
        r#"mkfifo idle ready; exec 3<> idle
        for _ in {{1..{UNRELATED_COUNT}}}; do read -r -u 3 & done
        count_reads() {{ while read -r name n; do [[ $name == syscr: ]] && reads=$n; done < /proc/$$/io; }}
        count_reads; initial_reads=$reads
        "$0" run --state-dir ids -- sh -c 'setsid sh -c "echo > ready; exec sleep 60" & wait' &
        read -r < ready
        read -r watchdog < /proc/$!/task/$!/children
        kill -KILL "$watchdog"
        wait $!; status=$?
        count_reads; echo $status $((reads - initial_reads))"#
    );
    let shell = scene.sandbox.program("bash", &["-c", &script, env!("CARGO_BIN_EXE_tickflake")]);
    let output = testkit::succeed(&mut contained(&shell));
    let read_count = output.trim().strip_prefix("1 ").expect(&output).parse::<u32>().unwrap();
    assert!((1..UNRELATED_COUNT).contains(&read_count), "{read_count}");
}

#[test]
#[ignore = "needs chrt"]
fn the_watchdog_changes_its_own_scheduling_policy_and_not_the_commands() {
    let scene = Scene::in_directory(TTL);
    let running = Running::start(scene.shell("", WAIT_FOR_STDIN).env_remove("INVOCATION_ID"));
    let read_policy = |pid: u32| {
        let output = testkit::succeed(Command::new("chrt").args(["--pid", &pid.to_string()]));
        output.replace(&pid.to_string(), "")
    };
    wait_until("the watchdog has set its policy", || {
        read_policy(running.find_watchdog()).contains("SCHED_RESET_ON_FORK")
    });
    assert_eq!(read_policy(running.command_pid), read_policy(std::process::id()));
    running.close_stdin_and_wait();
}

#[test]
#[ignore = "needs redis-server"]
fn the_command_is_killed_with_the_wrapper() {
    test_each_wrapper(TTL, |fixture| {
        let running = fixture.start(TIMESTAMP_WRITER);
        running.send_signal("KILL");
        assert_eq!(running.wait().stdout, "");
        fixture.assert_stopped_before(fixture.read_expiry_ms());
    });
}

#[test]
#[ignore = "needs redis-server"]
fn the_command_is_killed_with_the_watchdog() {
    test_each_wrapper("10m", |fixture| {
        let running = fixture.start(TIMESTAMP_WRITER);
        signal(running.find_watchdog(), "KILL");
        assert_eq!(running.wait().fails(1, "the watchdog process"), "");
        // It starts only if the lease was released.
        fixture.start(WAIT_FOR_STDIN).close_stdin_and_wait();
    });
}

#[test]
fn the_command_itself_dies_when_run_and_the_watchdog_are_killed_together() {
    let scene = Scene::in_directory(TTL);
    let running = Running::start(&mut scene.shell("", "echo $$; read -rt 60; echo survived"));
    running.send_signal("STOP");
    signal(running.find_watchdog(), "KILL");
    running.send_signal("KILL");
    assert_eq!(running.wait().stdout, "");
}

#[test]
fn a_command_that_keeps_forking_daemons_dies_with_run() {
    let scene = Scene::in_directory(TTL);
    let script = "for count in {1..100}; do
        (setsid sh -c 'sleep 20; echo survived' &); ((count == 5)) && echo $$; done; sleep 20";
    for _ in 0..5 {
        let mut running = Running::start(&mut scene.shell("", script));
        running.wrapper.kill().unwrap();
        assert_eq!(running.wait().stdout, "");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn the_watchdog_kills_the_command_in_time_while_the_wrapper_is_paused() {
    test_each_wrapper(DEFAULT_TTL, |fixture| {
        let running = fixture.start(TIMESTAMP_WRITER);
        running.send_signal("STOP");
        let expiry_ms = fixture.read_expiry_ms();
        sleep_until(expiry_ms + 300);
        running.send_signal("CONT");
        assert_eq!(running.wait().fails(1, "tickflake was paused for"), "");
        fixture.assert_stopped_before(expiry_ms);
    });
}

#[test]
#[ignore = "needs redis-server"]
fn a_pause_that_leaves_time_to_renew_does_not_stop_the_command() {
    test_each_wrapper(DEFAULT_TTL, |fixture| {
        let running = fixture.start(WAIT_FOR_STDIN);
        running.send_signal("STOP");
        let expiry_ms = fixture.read_expiry_ms();
        // In an outage, SIGTERM comes with 3.75 s left. The renewal is held up, so that the wrapper
        // is certain to check the old lease first.
        sleep_until(expiry_ms - 3_200);
        fixture.server.ok("CLIENT PAUSE 200 WRITE");
        running.send_signal("CONT");
        sleep_until(expiry_ms);
        running.close_stdin_and_wait();
    });
}

#[test]
fn run_reports_the_pause_even_if_the_next_renewal_succeeds() {
    // A directory keeps the node of a paused holder.
    let scene = Scene::in_directory(TTL);
    let running = Running::start(&mut scene.shell("--node 5", TIMESTAMP_WRITER));
    running.send_signal("STOP");
    wait_for_exit(running.command_pid);
    running.send_signal("CONT");
    assert_eq!(running.wait().fails(1, "tickflake was paused for"), "");
}

#[test]
#[ignore = "needs redis-server"]
fn a_container_that_was_paused_past_the_ttl_is_killed_when_it_resumes() {
    test_each_wrapper(TTL, |fixture| {
        let running = fixture.start("echo $$; read -rt 60; echo survived");
        running.send_signal("STOP");
        signal(running.find_watchdog(), "STOP");
        let next_holder = fixture.start(WAIT_FOR_STDIN);
        running.send_signal("CONT");
        assert_eq!(running.wait().fails(1, "tickflake was paused for"), "");
        next_holder.close_stdin_and_wait();
    });
}

#[test]
fn orphans_get_30_seconds_while_the_lease_is_renewed_and_are_dead_before_its_release() {
    let scene = Scene::in_directory(TTL);
    let script = TIMESTAMP_WRITER.replace("write_timestamps command", "exit 3");
    let start_ms = now_ms();
    let running = Running::start(&mut scene.shell("--node 5", &script));
    assert_eq!(running.wait().fails(3, "did not exit within 30s of SIGTERM"), "");
    let (last_ms, next_holder_ms) = (scene.read_last_timestamp(), scene.wait_for_next_holder());
    assert!((start_ms + 28_000..next_holder_ms).contains(&last_ms), "{start_ms}, {last_ms}");
}

#[test]
#[ignore = "needs redis-server"]
fn an_outage_cuts_the_orphans_time_short() {
    let fixture = Fixture::new(Wrapper::Run, DEFAULT_TTL);
    let running = fixture.start(&TIMESTAMP_WRITER.replace("write_timestamps command", ""));
    let expiry_ms = fixture.start_outage();
    assert_eq!(running.wait().fails(1, "is about to expire"), "");
    fixture.assert_stopped_before(expiry_ms);
}

#[test]
#[ignore = "needs redis-server"]
fn the_command_keeps_its_node_through_a_restart_with_data_loss() {
    let mut fixture = Fixture::new(Wrapper::Run, "8s");
    let running = fixture.start(TIMESTAMP_WRITER);
    let expiry_ms = fixture.read_expiry_ms();
    fixture.server.restart();
    fixture.scene.call("next --node 5 --claim-timeout 13s").fails(1, "claim timeout");
    fixture.scene.wait_for_timestamp_after(expiry_ms + 2_000);
    assert!(!fixture.scene.has_received_sigterm());
    running.send_signal("KILL");
    assert_eq!(running.wait_for_status().signal(), Some(9));
}

#[test]
#[ignore = "needs redis-server"]
fn a_node_that_another_client_takes_kills_the_command_though_another_node_is_free() {
    let Fixture { server, scene, .. } = Fixture::new(Wrapper::Run, "20s");
    // Node 6 is taken for now, so the command gets node 5.
    let other = Running::start(&mut scene.shell("--node 6", WAIT_FOR_STDIN));
    let running = Running::start(&mut scene.shell("--nodes 5-6", TIMESTAMP_WRITER));
    other.close_stdin_and_wait();

    running.send_signal("STOP");
    server.flush();
    scene.call("pool create --assume-unused").ok();
    let next_holder = Running::start(&mut scene.shell("--node 5", WAIT_FOR_STDIN));
    running.send_signal("CONT");
    assert_eq!(running.wait().fails(1, "no longer has the lease on node 5"), "");
    assert!(!scene.has_received_sigterm());
    next_holder.close_stdin_and_wait();
}

#[test]
fn a_directory_that_is_moved_kills_the_command() {
    let scene = Scene::in_directory(TTL);
    let running = Running::start(&mut scene.shell("--node 5", TIMESTAMP_WRITER));
    fs::rename(scene.sandbox.path().join("ids"), scene.sandbox.path().join("moved")).unwrap();
    assert_eq!(running.wait().fails(1, "no longer has the lease on node 5"), "");
    assert!(!scene.has_received_sigterm());
}

#[test]
#[ignore = "needs redis-server and faketime"]
fn a_clock_step_out_of_the_lease_kills_the_command() {
    for (step_ms, cause) in [(3_600_000, "clock jumped forward"), (-3_600_000, "stepped back")] {
        let (fixture, clock) = (Fixture::new(Wrapper::Run, "30s"), WallClock::new());
        // After an earlier holder, the lease has a recent start.
        fixture.scene.wait_for_next_holder();
        let running = Running::start(clock.govern(&mut fixture.build_command(TIMESTAMP_WRITER)));
        clock.set_offset_ms(step_ms);
        assert_eq!(running.wait().fails(1, cause), "");
        assert!(!fixture.scene.has_received_sigterm());
    }
}

#[test]
#[ignore = "needs redis-server and faketime"]
fn a_clock_that_is_ahead_of_the_stores_is_named_as_the_cause() {
    let (fixture, clock) = (Fixture::new(Wrapper::Run, DEFAULT_TTL), WallClock::new());
    let running = Running::start(clock.govern(&mut fixture.build_command(WAIT_FOR_STDIN)));
    clock.set_offset_ms(11_500);
    running.wait().fails(1, "is about to expire: the system clock is");
}

#[test]
#[ignore = "needs redis-server and faketime"]
fn a_clock_step_does_not_affect_a_lock() {
    let (fixture, clock) = (Fixture::new(Wrapper::Lock, DEFAULT_TTL), WallClock::new());
    let running = Running::start(clock.govern(&mut fixture.build_command(WAIT_FOR_STDIN)));
    clock.set_offset_ms(3_600_000);
    thread::sleep(Duration::from_millis(500));
    running.close_stdin_and_wait();
}

/// As under WSL2, where the store's clock steps too. The steps add up to more than the ttl.
#[test]
#[ignore = "needs faketime"]
fn repeated_backward_steps_do_not_stop_the_command() {
    let (scene, clock) = (Scene::in_directory(TTL), WallClock::new());
    let mut running = Running::start(clock.govern(&mut scene.shell("", WAIT_FOR_STDIN)));
    for step_count in 1..=6 {
        thread::sleep(Duration::from_millis(1_300));
        clock.set_offset_ms(-1_000 * step_count);
    }
    thread::sleep(Duration::from_millis(300));
    drop(running.wrapper.stdin.take());
    running.wait().fails(0, "the system clock has stepped back by");
}

/// A generator that counts on the monotonic clock is not set back by the step.
#[test]
#[ignore = "needs redis-server and faketime"]
fn a_backward_step_does_not_postpone_the_deadline() {
    let (fixture, clock) = (Fixture::new(Wrapper::Run, DEFAULT_TTL), WallClock::new());
    let mut command = fixture.build_command(r#"exec env -u LD_PRELOAD bash -c "$WRITER""#);
    let running = Running::start(clock.govern(command.env("WRITER", TIMESTAMP_WRITER)));
    thread::sleep(Duration::from_secs(3));
    clock.set_offset_ms(-2_500);
    let expiry_ms = fixture.start_outage();
    assert_eq!(running.wait().fails(1, "is about to expire"), "");
    fixture.assert_stopped_before(expiry_ms);
}

#[test]
#[ignore = "needs redis-server and faketime"]
fn after_a_backward_step_the_node_is_released_from_after_the_last_timestamp() {
    let (fixture, clock) = (Fixture::new(Wrapper::Run, "30s"), WallClock::new());
    fixture.scene.wait_for_next_holder();
    let running = Running::start(clock.govern(&mut fixture.build_command(WAIT_FOR_STDIN)));
    thread::sleep(Duration::from_secs(3));
    let last_ms = now_ms();
    clock.set_offset_ms(-2_900);
    running.close_stdin_and_wait();
    assert!((last_ms + 1..now_ms() + 10).contains(&fixture.read_expiry_ms()));
}
