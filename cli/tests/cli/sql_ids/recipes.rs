//! The manual's SQL, run as it stands.

use super::*;

/// The block of SQL in the manual that has `words`.
pub(super) fn in_manual(words: &str) -> String {
    let manual = concat!(
        include_str!("../../../../docs/sql.md"),
        include_str!("../../../../docs/sql-ids.md"),
        include_str!("../../../../docs/services.md")
    );
    let mut blocks = manual.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.find(|block| block.contains(words)).unwrap_or_else(|| panic!("no {words}")).to_owned()
}

#[test]
#[ignore = "needs postgresql"]
fn a_poller_on_the_id_loses_rows_and_the_manuals_loses_none() {
    let shop = Shop::start();
    shop.install("--generator");
    shop.query("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT tickflake_next_id())");
    shop.query(&in_manual("ADD COLUMN xact_id"));

    let (mut naive, mut careful, mut cursor) = (Vec::<u64>::new(), Vec::new(), (0, 0));
    let mut poll = || {
        let last = naive.last().copied().unwrap_or(0);
        naive.extend(ids(
            &shop.query(&format!("SELECT id FROM orders WHERE id > {last} ORDER BY id"))
        ));
        let variables = format!("\\set last_xact_id {}\n\\set last_id {}\n", cursor.0, cursor.1);
        for row in shop.query(&(variables + &in_manual("pg_snapshot_xmin"))).lines() {
            let [xact_id, id] = ids(&row.replace('|', "\n"))[..] else { panic!("{row}") };
            cursor = (xact_id, id);
            careful.push(id);
        }
    };
    // Three writers, whose transactions overlap at random.
    let mut writers = [(); 3].map(|()| (Session::open(&shop), false));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (writer, is_open) = &mut writers[rng.usize(..3)];
        let insert = "INSERT INTO orders DEFAULT VALUES;";
        writer.query(&if *is_open {
            format!("{insert} COMMIT;")
        } else {
            format!("BEGIN; {insert}")
        });
        *is_open = !*is_open;
        poll();
    }
    writers
        .iter_mut()
        .filter(|(_, is_open)| *is_open)
        .for_each(|(writer, _)| drop(writer.query("COMMIT;")));
    poll();

    let all = ids(&shop.query("SELECT id FROM orders ORDER BY id"));
    assert!(all.len() == 60 && naive.len() < 60, "{naive:?}");
    careful.sort_unstable();
    assert_eq!(careful, all);
}

#[test]
#[ignore = "needs postgresql"]
fn a_trigger_gives_an_order_its_users_gene() {
    let shop = Shop::start();
    shop.install("--generator --layout gene");
    shop.query(&in_manual("CREATE TRIGGER"));
    shop.query(
        "INSERT INTO users SELECT FROM generate_series(1, 3000);
         INSERT INTO orders (user_id) SELECT id FROM users",
    );
    let genes = "SELECT count(*), count(DISTINCT tickflake_gene(id)) FROM orders \
         WHERE tickflake_gene(id) = tickflake_gene(user_id)";
    assert_eq!(shop.query(genes), "3000|128");
}

#[test]
#[ignore = "needs postgresql"]
fn a_bigserial_table_is_taken_over_and_partitioned() {
    let shop = Shop::start();
    shop.query(
        "CREATE TABLE orders (id bigserial PRIMARY KEY, created_at timestamptz DEFAULT '2020-02-02 00:00+00');
         INSERT INTO orders SELECT FROM generate_series(1, 5000)",
    );
    shop.install("--generator");
    shop.query(&in_manual("SET DEFAULT"));
    shop.query("INSERT INTO orders DEFAULT VALUES");
    let times = in_manual("ELSE tickflake_time").replace("5000000", "5000");
    let is_old = Vec::from_iter(shop.query(&times).lines().map(|row| row.contains("|2020-02-0")));
    assert_eq!((is_old.len(), is_old.iter().filter(|&&is_old| is_old).count()), (5001, 5000));

    let year = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).year() + 2;
    shop.query(&in_manual("ATTACH PARTITION").replace("2027-01", &format!("{year}-01")));
    shop.install(&format!("--partition orders --by month --from {year}-01 --to {year}-03"));
    shop.query(&format!(
        "INSERT INTO orders DEFAULT VALUES; INSERT INTO orders VALUES (tickflake_first_id('{year}-01-01 00:00+00'))"
    ));
    let counts = "SELECT tableoid::regclass, count(*) FROM orders GROUP BY 1 ORDER BY 2";
    assert_eq!(shop.query(counts), format!("orders_{year}_01|1\norders_old|5002"));
}

#[test]
#[ignore = "needs postgresql"]
fn an_identity_column_is_taken_over_and_its_writers_go_on() {
    let shop = Shop::start();
    shop.server.sql("CREATE USER app PASSWORD 'shop'; CREATE USER narrow PASSWORD 'shop'");
    shop.query(
        "CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int);
         GRANT INSERT ON orders TO app; GRANT INSERT (n) ON orders TO narrow",
    );
    let insert = |user| shop.run_as(user, "INSERT INTO orders (n) VALUES (1)");
    insert("app").ok();
    shop.install("--generator");
    shop.query(&in_manual("SET DEFAULT"));
    insert("app").ok();
    insert("narrow").ok();

    shop.server.sql("CREATE USER anyone PASSWORD 'shop'; GRANT INSERT ON orders TO PUBLIC");
    insert("anyone").fails(3, "permission denied");
    shop.query(&in_manual("SET DEFAULT"));
    insert("anyone").ok();
    assert_eq!(
        shop.query("SELECT tickflake_node(id) FROM orders ORDER BY id"),
        "0\n1023\n1023\n1023"
    );
}

#[test]
#[ignore = "needs postgresql"]
fn a_table_goes_back_to_a_counter_above_its_ids() {
    let shop = Shop::start();
    shop.query("CREATE TABLE orders (id bigserial PRIMARY KEY)");
    shop.install("--generator");
    for step in ["SET DEFAULT", "AS IDENTITY"] {
        shop.query(&in_manual(step));
        shop.query("INSERT INTO orders DEFAULT VALUES");
    }
    shop.install("--generator --remove");
    assert_eq!(
        shop.query("SELECT tickflake_node(min(id)), max(id) - min(id) FROM orders"),
        "1023|1"
    );
}

#[test]
#[ignore = "needs postgresql"]
fn partitions_that_do_not_fit_those_that_exist_are_refused() {
    let shop = Shop::start();
    let create = "CREATE TABLE orders (id bigint) PARTITION BY RANGE (id)";
    shop.query(create);
    let months = |span: &str| shop.try_install(&format!("--partition orders --by month {span}"));
    months("--from 2026-01 --to 2026-03 --tz Asia/Shanghai").ok();
    let before = shop.query("SELECT count(*) FROM pg_inherits");

    months("--from 2026-01 --to 2026-05")
        .fails(3, "\"orders_2026_01\" is FOR VALUES FROM ('2006394917483446272')");
    months("--from 2026-03 --to 2026-05").fails(3, "orders_2026_02 is FOR VALUES FROM");
    months("--from 2025-10 --to 2026-01 --tz +10:00").fails(3, "leaves a gap");
    assert_eq!(shop.query("SELECT count(*) FROM pg_inherits"), before);
    months("--from 2026-02 --to 2026-05 --tz Asia/Shanghai").ok();
    months("--from 2026-08 --to 2026-09").ok();

    shop.query(&format!("ALTER TABLE orders RENAME TO archive; {create}"));
    months("--from 2026-01 --to 2026-02 --tz Asia/Shanghai")
        .fails(3, "is not a partition of orders");
}
