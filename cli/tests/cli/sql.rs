//! What `sql` prints and refuses. `sql_servers` runs the output on real servers.

use crate::support::{Ran, run};

/// Runs `sql` with `options`, which are split at spaces.
pub(crate) fn sql(options: &str, more: &[&str]) -> Ran {
    run(&[&["sql"][..], &options.split(' ').collect::<Vec<_>>(), more].concat())
}

#[test]
fn a_partition_starts_with_the_lowest_id_that_range_gives() {
    let options = "postgres --partition shop.orders --by Month --from 2024-09-12 --to 2024-11";
    let script = sql(options, &["--tz", "+08:00"]).ok();
    let [sep, oct, nov] = ["2024-09", "2024-10", "2024-11"].map(|month| {
        run(&["range", "--tz", "+08:00", month, "2025"]).ok().lines().next().unwrap().to_owned()
    });
    let partition = |month, start, end| {
        format!(
            "CREATE TABLE IF NOT EXISTS \"shop\".\"orders_2024_{month}\" PARTITION OF \
             \"shop\".\"orders\"\n  FOR VALUES FROM ({start}) TO ({end});\n"
        )
    };
    assert!(script.ends_with(&(partition("09", &sep, &oct) + &partition("10", &oct, &nov))));
    assert_eq!(script.matches("CREATE").count(), 2);
}

#[test]
fn a_span_is_cut_to_the_layouts_time() {
    let script = sql("postgres --partition t --by year --from 1990 --to 2100", &[]).ok();
    assert_eq!(script.matches("CREATE").count(), 71);
    assert!(script.contains("\"t_2010\" PARTITION OF \"t\"\n  FOR VALUES FROM (0)"), "{script}");
    assert!(script.ends_with("TO (MAXVALUE);\n") && script.contains("t_2080"), "{script}");
}

#[test]
fn what_cannot_be_right_is_refused_before_anything_is_printed() {
    let year = "--by day --from 2024 --to 2025 --partition";
    let cases = [
        ("postgres --partition t".to_owned(), 2, "--by"),
        ("postgres --by day".to_owned(), 2, "--partition"),
        ("mysql --node 1".to_owned(), 2, "only PostgreSQL"),
        ("postgres --node 1024".to_owned(), 2, "1023"),
        ("postgres --pool orders".to_owned(), 2, "--node"),
        ("postgres --separate".to_owned(), 2, "--generator"),
        ("postgres --generator --node 1".to_owned(), 2, "cannot be used with"),
        ("postgres --node 1 --pool a\nb".to_owned(), 2, "control character"),
        (format!("postgres --node 1 --name {}", "t".repeat(52)), 2, "1 to 51 bytes, not 52"),
        (format!("postgres --node 1 {year} t"), 2, "cannot be used with"),
        ("mysql --add".to_owned(), 2, "--partition"),
        ("mysql --partition t --by day --from 2025 --to 2024".to_owned(), 2, "range is empty"),
        ("mysql --partition t --by day --from 2024 --to 2060".to_owned(), 2, "over 8192"),
        ("mysql --partition t --by day --from 2001 --to 2002".to_owned(), 1, "outside the layout"),
        (format!("postgres {year} {}", "t".repeat(53)), 2, "has 64 bytes: use 1 to 63"),
        (format!("postgres {year} a.b.c"), 2, "NAME or SCHEMA.NAME"),
        (format!("postgres {year} a\nb"), 2, "may not have '\\n'"),
        ("mysql --name a\\b".to_owned(), 2, "may not have"),
        ("mysql --name .a".to_owned(), 2, "has 0 characters"),
    ];
    for (options, status, cause) in cases {
        assert_eq!(sql(&options, &[]).fails(status, cause), "");
    }
}
