//! Who may take IDs, and who may touch the state.

use super::*;

const ORDERS: &str = "
    CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT tickflake_next_id(), n int);
    GRANT INSERT ON orders TO app";

/// As Supabase has them.
const OPEN_DEFAULTS: &str = "
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO anon;
    ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON FUNCTIONS TO anon";

fn with_users() -> Shop {
    let shop = Shop::start();
    shop.server.sql("CREATE USER app PASSWORD 'shop'; CREATE USER anon PASSWORD 'shop'");
    shop
}

#[test]
#[ignore = "needs postgresql"]
fn a_writer_needs_one_call_and_cannot_set_the_state_back() {
    let shop = with_users();
    shop.install("--generator");
    shop.query(ORDERS);
    let insert = "INSERT INTO orders (n) SELECT generate_series(1, 5000); COPY orders (n) FROM STDIN;\n1\n2\n\\.\n";
    shop.run_as("app", insert).fails(3, "permission denied for sequence");
    shop.run_as("app", &recipes::in_manual("tickflake_grant('app')")).fails(3, "permission denied");
    shop.query(&recipes::in_manual("tickflake_grant('app')"));
    shop.install("--generator");
    shop.run_as("app", insert).ok();
    assert_eq!(shop.query("SELECT count(*) FROM orders WHERE tickflake_node(id) = 1023"), "5002");
    let set_back = format!("SELECT setval('{}', 1)", shop.sequence("state_0"));
    shop.run_as("app", &set_back).fails(3, "permission denied for sequence");
    shop.run_as("app", "TABLE tickflake.tickflake_pools").fails(3, "permission denied for table");

    shop.install("--generator --layout gene --name g --pool genes --separate");
    shop.query("SELECT g_grant('app')");
    shop.run_as("app", "SELECT g_next_id(n) FROM generate_series(1, 200) AS n").ok();
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn default_privileges_open_nothing() {
    let attempts = |shop: &Shop, schema: &str| {
        [
            format!("DELETE FROM {schema}.tickflake_pools"),
            format!("DELETE FROM {schema}.tickflake_pools_token"),
            format!("SELECT setval('{}', 1)", shop.sequence("checkpoint")),
            "SELECT tickflake_open_tick()".to_owned(),
            "SELECT tickflake_next_id()".to_owned(),
        ]
        .map(|attempt| shop.run_as("anon", &attempt))
    };
    let everywhere = OPEN_DEFAULTS.replace("IN SCHEMA public", "")
        + "; ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO anon";
    let no_new_schema = format!("{OPEN_DEFAULTS}; REVOKE CREATE ON DATABASE postgres FROM shop");
    for (defaults, schema) in [(everywhere, "tickflake"), (no_new_schema, "public")] {
        let shop = with_users();
        shop.query(&defaults);
        shop.install("--generator");
        for attempt in attempts(&shop, schema) {
            attempt.fails(3, "permission denied");
        }
        shop.take(1);
    }

    let shop = with_users();
    shop.query(OPEN_DEFAULTS);
    shop.try_install_released("--node 1023").ok();
    attempts(&shop, "public").into_iter().for_each(|attempt| drop(attempt.ok()));
}

#[test]
#[ignore = "needs postgresql and Git's history"]
fn an_upgrade_keeps_the_writers_and_shuts_out_the_rest() {
    let shop = with_users();
    shop.try_install_released("--node 1023").ok();
    shop.query(&format!("{ORDERS}; GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO app"));
    let open_tick = || shop.run_as("anon", "SELECT tickflake_open_tick()");
    open_tick().ok();

    shop.install("--generator");
    open_tick().fails(3, "permission denied for function");
    shop.run_as("app", "INSERT INTO orders DEFAULT VALUES").ok();
    shop.run_as("app", "SELECT setval('tickflake_state_0', 1)").fails(3, "permission denied");
}
