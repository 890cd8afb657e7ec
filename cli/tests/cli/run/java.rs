//! The programs of `examples/java`, each in a PID namespace of its own as in a container. They
//! write one table, which has no primary key, so that it keeps their duplicates.

use std::{
    fs::{self, File},
    process::{Child, Command, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use testkit::{postgres::PostgresServer, succeed};

use super::{Scene, pod::contained};
use crate::support::{Ran, pipe};

/// Several JVMs have to start, on a machine that may be under load.
const ROW_TIMEOUT: Duration = Duration::from_secs(180);

static LATEST_CLASS_PATH: LazyLock<String> = LazyLock::new(|| build_examples(&[]));

/// Runs `scripts/build-java`, and returns the class path that it prints.
fn build_examples(arguments: &[&str]) -> String {
    let mut build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/build-java"));
    succeed(build.args(arguments).stderr(Stdio::inherit())).trim().to_owned()
}

/// A database that holds the table and the pool, and the JVMs that write to it.
struct Fixture<'a> {
    class_path: &'a str,
    database: PostgresServer,
    scene: Scene,
    processes: Vec<Child>,
}

impl Fixture<'_> {
    fn new(class_path: &str) -> Fixture<'_> {
        let database = PostgresServer::start();
        database.sql("CREATE TABLE orders (id bigint, writer text)");
        let scene = Scene::on_server(&database.url(), "1m");
        Fixture { class_path, database, scene, processes: Vec::new() }
    }

    /// `launcher` ends in `java`, and `arguments` start with the class.
    fn build_command(&self, mut launcher: Command, arguments: &[&str]) -> Command {
        let port = self.database.port();
        let url = format!("jdbc:postgresql://127.0.0.1:{port}/postgres?user=test");
        launcher.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]);
        launcher.args(["-cp", self.class_path]).args(arguments);
        launcher.env("SPRING_DATASOURCE_URL", &url).env("JDBC_URL", &url);
        launcher.env("LOGS", self.scene.sandbox.path());
        contained(&launcher)
    }

    fn start_jvm(&mut self, launcher: Command, arguments: &[&str]) {
        let path = self.scene.sandbox.path().join("log");
        let log = File::options().append(true).create(true).open(path).unwrap();
        let mut command = self.build_command(launcher, arguments);
        self.processes.push(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    }

    fn start_jvm_under_run(&mut self, nodes: &str, arguments: &[&str]) {
        let mut run = self.scene.command(&format!("run --nodes {nodes}"));
        run.args(["--", "java"]);
        self.start_jvm(run, arguments);
    }

    fn kill_jvms(&mut self) {
        for mut process in self.processes.drain(..) {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    fn wait_until_true(&mut self, query: &str) {
        let start = Instant::now();
        while self.database.sql(query) != "t" {
            let has_exited = self.processes.iter_mut().any(|jvm| jvm.try_wait().unwrap().is_some());
            let read_log = || fs::read_to_string(self.scene.sandbox.path().join("log")).unwrap();
            assert!(!has_exited && start.elapsed() < ROW_TIMEOUT, "{query}\n{}", read_log());
            thread::sleep(Duration::from_millis(300));
        }
    }
}

impl Drop for Fixture<'_> {
    fn drop(&mut self) {
        self.kill_jvms();
    }
}

/// With `derive_argument`, the program leaves the choice of node to its generator.
fn assert_ids_repeat_only_without_run(class: &str, derive_argument: &str) {
    let mut fixture = Fixture::new(&LATEST_CLASS_PATH);
    // An entrypoint that runs a few commands first. With a process ID below 10, MyBatis-Plus picks
    // one of 32 workers at random, and two copies would collide only that often.
    let entrypoint = r#"for _ in {1..10}; do (:); done; java "$@"; exit"#;
    for _ in 0..2 {
        let launcher = fixture.scene.sandbox.program("bash", &["-c", entrypoint, "entrypoint"]);
        fixture.start_jvm(launcher, &[class, derive_argument]);
    }
    fixture.wait_until_true("SELECT count(*) > count(DISTINCT id) FROM orders");
    drop(fixture);

    let mut fixture = Fixture::new(&LATEST_CLASS_PATH);
    for _ in 0..2 {
        fixture.start_jvm_under_run("77-78", &[class]);
    }
    // In each of these milliseconds, the two would have issued the same ID on one node.
    fixture.wait_until_true(
        "SELECT count(*) >= 10 FROM (
            SELECT FROM orders GROUP BY id >> 22, id & 4095 HAVING count(*) > 1) AS collisions",
    );
    let summary = "SELECT count(*) - count(DISTINCT id), array_agg(DISTINCT id >> 12 & 1023),
        abs((max(id) >> 22) + 1288834974657 - extract(epoch FROM now()) * 1000) < 60000 FROM orders";
    assert_eq!(fixture.database.sql(summary), "0|{77,78}|t");
}

/// The Spring profiles of `Setups.java`, each with the writers of its rows.
const SETUPS: [(&str, &str); 3] = [
    ("default", "IdWorker,orders"),
    ("own-factory", "IdWorker,orders"),
    ("two-data-sources", "IdWorker,firstOrders,secondOrders"),
];

/// The rollout's check: every row decodes to the node that `pool status` lists.
fn assert_rows_have_leased_node(class_path: &str, setups: &[(&str, &str)]) {
    for (profile, expected_writers) in setups {
        let mut fixture = Fixture::new(class_path);
        let profile_argument = format!("--spring.profiles.active={profile}");
        fixture.start_jvm_under_run("77", &["shop.Shop", &profile_argument]);
        fixture.wait_until_true("SELECT count(*) >= 100 FROM orders");

        let status = fixture.scene.call("pool status").ok();
        assert!(status.lines().any(|line| line.trim_start().starts_with("77 ")), "{status}");
        fixture.kill_jvms();
        let decoded =
            pipe(&["decode", "--csv"], fixture.database.sql("SELECT id FROM orders")).ok();
        let mut nodes = Vec::from_iter(decoded.lines().map(|row| row.split(',').nth(3).unwrap()));
        nodes.dedup();
        assert_eq!(nodes, ["node", "77"], "{profile}");

        let summary = r#"SELECT count(*) - count(DISTINCT id),
            string_agg(DISTINCT writer COLLATE "C", ',') FROM orders"#;
        assert_eq!(fixture.database.sql(summary), format!("0|{expected_writers}"), "{profile}");
    }
}

#[test]
#[ignore = "needs a JDK, Maven, postgresql and unshare"]
fn hutool_repeats_ids_only_without_run() {
    assert_ids_repeat_only_without_run("HutoolWriter", "--derive-node");
}

#[test]
#[ignore = "needs a JDK, Maven, postgresql and unshare"]
fn mybatis_plus_repeats_ids_only_without_run() {
    assert_ids_repeat_only_without_run("shop.Shop", "--spring.profiles.active=derived-node");
}

#[test]
#[ignore = "needs a JDK, Maven, postgresql and unshare"]
fn mybatis_plus_uses_the_leased_node_in_every_setup() {
    // The test above covers the default profile.
    assert_rows_have_leased_node(&LATEST_CLASS_PATH, &SETUPS[1..]);
}

#[test]
#[ignore = "needs a JDK, Maven, postgresql and unshare"]
fn mybatis_plus_3_5_5_uses_the_leased_node_in_every_setup() {
    assert_rows_have_leased_node(&build_examples(&["mybatis-plus-3.5.5"]), &SETUPS);
}

#[test]
#[ignore = "needs a JDK, Maven, postgresql and unshare"]
fn mybatis_plus_does_not_start_without_run() {
    let fixture = Fixture::new(&LATEST_CLASS_PATH);
    let launcher = fixture.scene.sandbox.program("java", &[]);
    let ran = Ran::from(fixture.build_command(launcher, &["shop.Shop"]).output().unwrap());
    assert_eq!(ran.status, Some(1), "{ran:#?}");
    assert!(ran.stdout.contains("TICKFLAKE_WORKER is not set"), "{ran:#?}");
}

#[test]
fn the_manual_shows_the_tested_class() {
    let source = include_str!("../../../../examples/java/shop/LeasedNodeConfigurer.java");
    let class = &source[source.find("@Component").unwrap()..];
    assert!(include_str!("../../../../docs/java.md").contains(class));
}
