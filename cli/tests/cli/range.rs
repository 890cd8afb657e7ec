use jiff::Timestamp;
use tickflake::Layout;

use crate::support::{Ran, Sandbox, run};

/// The instant that `range` takes `text` for.
#[track_caller]
fn instant(text: &str, zone: &str) -> Timestamp {
    let output = run(&["range", "--tz", zone, text, "2080"]).ok();
    let lowest = output.lines().next().unwrap().parse().unwrap();
    Timestamp::from_millisecond(Layout::TWITTER.decode(lowest).unwrap().unix_ms() as i64).unwrap()
}

#[test]
fn it_prints_the_ends_of_the_half_open_span_whatever_the_hosts_zone() {
    let first_of = |unix_ms: u64| (unix_ms - 1288834974657) << 22;
    let expected = format!("{}\n{}\n", first_of(1726099200000), first_of(1726185600000) - 1);
    for host in ["UTC", "Asia/Shanghai"] {
        let sandbox = Sandbox::new();
        let output =
            sandbox.command(&["range", "2024-09-12", "2024-09-13"]).env("TZ", host).output();
        assert_eq!(Ran::from(output.unwrap()).ok(), expected);
    }
    let hex =
        run(&["range", "--layout=mastodon", "--format=hex", "1960", "1970-01-01T00:00:00.0001Z"]);
    assert_eq!(hex.ok(), "0000000000000000\n000000000000ffff\n");
}

#[test]
fn dates_and_instants_are_read_as_people_write_them() {
    let cases: [(&str, &[&str]); 4] = [
        (
            "2024-09-12T16:00:00Z",
            &[
                "2024-09-13",
                "2024/9/13",
                "20240913",
                "13.09.2024",
                "9/13/2024",
                "13 Sep 2024",
                "Fri Sep 13 2024",
                "September 13, 2024",
                "2024年9月13日",
            ],
        ),
        ("2023-12-31T16:00:00Z", &["2024", "2024-01", "Jan 2024", "01/01/2024"]),
        (
            "2024-09-12T12:30:00Z",
            &[
                "2024-09-12 20:30",
                "2024/9/12 8:30 PM",
                "2024-09-12T12:30:00Z",
                "2024-09-12 14:30:00+02",
                "2024-09-12 07:30:00 -0500",
                "2024-09-12 12:30:00 UTC",
                "2024-09-12T08:30[America/New_York]",
                "Thu, 12 Sep 2024 12:30:00 GMT",
                "Thu Sep 12 12:30:00 +0000 2024",
                "Thu Sep 12 12:30:00 UTC 2024",
                "Thu Sep 12 20:30:00 2024",
                "Thu Sep 12 2024 14:30:00 GMT+0200 (Central European Summer Time)",
                "Thursday, September 12, 2024 8:30 PM",
                "@1726144200",
                "1726144200",
                "1726144200000",
            ],
        ),
        ("2024-09-12T12:30:00.250Z", &["2024-09-12 20:30:00.25", "2024/09/12 20:30:00.250999"]),
    ];
    for (expected, texts) in cases {
        for text in texts {
            assert_eq!(instant(text, "Asia/Shanghai"), expected.parse().unwrap(), "{text}");
        }
    }
    assert_eq!(instant("2024-09-12", "-05:00"), "2024-09-12T05:00:00Z".parse().unwrap());
    // That day began at one o'clock.
    assert_eq!(instant("2018-11-04", "America/Sao_Paulo"), "2018-11-04T03:00:00Z".parse().unwrap());
}

#[test]
fn relative_times_count_from_now() {
    let before = Timestamp::now().as_second();
    let [ago, yesterday] =
        ["2 hours ago", "yesterday"].map(|text| instant(text, "UTC").as_second());
    let after = Timestamp::now().as_second();
    assert!((before..=after).contains(&(ago + 7200)));
    assert!([before, after].map(|now| now - now % 86_400).contains(&(yesterday + 86_400)));
}

#[test]
fn what_is_ambiguous_or_no_date_is_refused() {
    let cases = [
        ("01/02/2024", "write 2024-01-02 or 2024-02-01"),
        ("01/02/24", "ambiguous"),
        ("2024-11-03 01:30", "2024-11-03T01:30:00-04 or 2024-11-03T01:30:00-05"),
        ("2024-03-10 02:30", "skip that time"),
        ("2024-09-12 08:30 CST", "ambiguous"),
        ("12 Sep 2024 08:30 CST", "ambiguous"),
        ("Thu, 12 Sep 2024 08:30:00 CET", "ambiguous"),
        ("2024-02-30", "not a date"),
        ("2024-09-12 25:00", "not a date"),
        ("Thu Sep 12 08:30:00 CST 2024", "ambiguous"),
        ("Fri Sep 12 2024", "is a Thursday"),
        ("soon", "not a date"),
        ("", "not a date"),
    ];
    for (text, cause) in cases {
        assert_eq!(run(&["range", "--tz=America/New_York", text, "2080"]).fails(2, cause), "");
    }
    run(&["range", "--tz=UTC+8", "2024", "2025"]).fails(2, "unknown zone");
    run(&["range", "2024-09-12", "2024-09-12"]).fails(2, "empty");
}

#[test]
fn a_span_is_clamped_to_the_epoch_unless_it_ends_before_it() {
    assert!(run(&["range", "1969", "2024"]).ok().starts_with("0\n"));
    run(&["range", "2001", "2002"]).fails(1, "2010-11-04");
    run(&["range", "1950", "1960"]).fails(1, "epoch");
}

#[test]
#[cfg(unix)]
#[ignore = "needs tzdata"]
fn a_missing_zone_database_is_named() {
    // As in a slim container, which has one zone at most.
    let sandbox = Sandbox::new();
    std::fs::copy("/usr/share/zoneinfo/UTC", sandbox.path().join("UTC")).unwrap();
    let with_zone = |zone| {
        let mut command = sandbox.command(&["range", "2024", "2025", "--tz", zone]);
        Ran::from(command.env("TZDIR", sandbox.path()).output().unwrap())
    };
    with_zone("Asia/Shanghai").fails(2, "time zone database is missing");
    assert_eq!(
        [with_zone("Z").ok(), with_zone("utc").ok()],
        [(); 2].map(|()| with_zone("+00").ok())
    );
}
