//! The calendar and interval routers.

use std::ops::Range;

use jiff::{Span, Timestamp, civil::date};
use tickflake::{
    Error,
    ErrorKind::{InvalidConfig, InvalidInput, TimeOutOfRange},
    Id, Layout,
    route::{Calendar, Every, Interval},
};

use crate::assert_refused;

fn ms(instant: &str) -> u64 {
    instant.parse::<Timestamp>().unwrap().as_millisecond().try_into().unwrap()
}

fn every(length: Every) -> Interval {
    Interval::new(Layout::TWITTER, length).unwrap()
}

fn at(router: &Interval, instant: &str) -> String {
    router.route_at(ms(instant)).unwrap().to_string()
}

fn span(router: &Interval, unix_ms: Range<u64>) -> Vec<String> {
    router.route_span(unix_ms).unwrap().map(|period| period.to_string()).collect()
}

#[test]
fn calendar_takes_year_and_day_in_its_zone() -> Result<(), Error> {
    let utc = Calendar::new(Layout::TWITTER, 3, 3)?;
    assert_eq!(utc.route_at(ms("2024-09-12T00:00Z"))?.to_string(), "db2.table0");

    let new_year = Layout::TWITTER.compose(ms("2025-01-02T00:00+08"), 1, 0, None)?;
    assert_eq!(utc.route_id(new_year)?.to_string(), "db0.table1");
    let shanghai = utc.zone("Asia/Shanghai")?;
    assert_eq!(shanghai.route_id(new_year)?.to_string(), "db0.table2");
    assert_eq!(shanghai.route_at(ms("2024-12-31T23:59:59.999+08"))?.to_string(), "db2.table1");
    assert_eq!(shanghai.route_at(ms("2025-01-01T00:00+08"))?.to_string(), "db0.table1");
    Ok(())
}

#[test]
fn the_last_millisecond_of_a_month_stays_in_it_by_id_and_by_date() -> Result<(), Error> {
    for layout in [Layout::TWITTER, Layout::SONYFLAKE] {
        for (zone, offset) in [("UTC", "Z"), ("+05:45", "+05:45"), ("America/Denver", "-06")] {
            let router = Interval::new(layout, Every::Months(1))?.zone(zone)?;
            let last = ms(&format!("2024-09-30T23:59:59.999{offset}"));
            for (unix_ms, month) in [(last, "2024-09"), (last + 1, "2024-10")] {
                let by_id = router.route_id(layout.compose(unix_ms, 1023, 255, None)?)?;
                assert_eq!(by_id, router.route_at(unix_ms)?);
                assert_eq!(by_id.to_string(), month);
            }
        }
    }
    Ok(())
}

#[test]
fn two_day_intervals_count_from_their_start() -> Result<(), Error> {
    let router = every(Every::Days(2)).start(2014, 5, 21)?;
    assert_eq!(at(&router, "2014-05-22T00:00Z"), "2014-05-21");
    let third = router.route_at(ms("2014-05-26T23:59Z"))?;
    assert_eq!((third.index(), third.year(), third.month(), third.day()), (2, 2014, 5, 25));
    let too_early = router.route_at(ms("2014-05-20T23:59:59.999Z"));
    assert_refused(too_early, TimeOutOfRange, &["2014-05-20T23:59:59.999Z", "2014-05-21"]);
    Ok(())
}

#[test]
fn a_period_is_named_as_briefly_as_its_start_allows() -> Result<(), Error> {
    for (router, name) in [
        (every(Every::Years(1)), "2024"),
        (every(Every::Years(10)), "2020"),
        (every(Every::Months(3)), "2024-07"),
        (every(Every::Days(1)), "2024-09-01"),
        (every(Every::Years(1)).start(2020, 10, 1)?, "2023-10"),
        (every(Every::Months(1)).start(2024, 1, 31)?, "2024-08-31"),
        (every(Every::Days(u32::MAX)).start(1, 1, 1)?, "0001-01-01"),
        (every(Every::Years(u32::MAX)), "1970"),
    ] {
        assert_eq!(at(&router, "2024-09-01T12:00Z"), name);
    }
    Ok(())
}

#[test]
fn each_period_runs_from_one_local_midnight_to_another() -> Result<(), Error> {
    // Sao Paulo's clocks skipped midnight, and Lord Howe's change by half an hour.
    let zones = ["UTC", "America/Sao_Paulo", "Australia/Lord_Howe", "Europe/Berlin"];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let (zone, n, index) = (zones[rng.usize(..4)], rng.u32(1..8), rng.u32(1..400));
        let (length, unit) = match rng.u8(..3) {
            0 => (Every::Days(n), Span::new().days(n)),
            1 => (Every::Months(n), Span::new().months(n)),
            _ => (Every::Years(n), Span::new().years(n)),
        };
        let start = date(2012, 1, 1) + Span::new().days(rng.i32(0..1500));
        let router = every(length).zone(zone)?;
        let router = router.start(start.year() as u32, start.month() as u32, start.day() as u32)?;

        let first_day = start + unit * i64::from(index);
        let begins = first_day.in_tz(zone).unwrap().timestamp().as_millisecond() as u64;
        let period = router.route_at(begins)?;
        assert_eq!(period.index(), index, "{router:?}");
        assert_eq!(date(period.year() as i16, period.month() as i8, period.day() as i8), first_day);
        assert_eq!(router.route_at(begins - 1)?.index(), index - 1, "{router:?}");
    }
    Ok(())
}

#[test]
fn a_span_is_half_open_and_cut_to_fit() -> Result<(), Error> {
    let router = every(Every::Months(1)).start(2024, 11, 1)?;
    let (december, february) = (ms("2024-12-01T00:00Z"), ms("2025-02-01T00:00Z"));
    assert_eq!(span(&router, december..february), ["2024-12", "2025-01"]);
    assert_eq!(span(&router, february - 1..february + 1), ["2025-01", "2025-02"]);
    assert_eq!(span(&router, 0..december), ["2024-11"]);
    assert_eq!(router.route_span(0..u64::MAX)?.next_back().unwrap().to_string(), "9999-12");

    assert_refused(router.route_span(december..december), InvalidInput, &["empty"]);
    assert_refused(router.route_span(0..ms("2024-11-01T00:00Z")), TimeOutOfRange, &["2024-11-01"]);
    Ok(())
}

#[test]
fn a_span_misses_no_date_where_the_clock_goes_back_across_midnight() -> Result<(), Error> {
    // At 02:31 UTC, one minute into November, Newfoundland went back to 23:01.
    let router = every(Every::Months(1)).zone("America/St_Johns")?;
    for start in ["2009-11-01T02:00Z", "2009-11-01T02:30:30Z"] {
        assert_eq!(span(&router, ms(start)..ms("2009-11-01T03:00Z")), ["2009-10", "2009-11"]);
    }
    Ok(())
}

#[test]
fn a_span_covers_the_ids_of_a_tick_that_straddles_midnight() -> Result<(), Error> {
    let layout: Layout = "time:40,sequence:12,epoch=1288834974657,tick=1s".parse()?;
    let router = Interval::new(layout, Every::Months(1))?;
    let midnight = ms("2024-10-01T00:00Z");
    assert_eq!(router.route_id(layout.compose(midnight, 0, 0, None)?)?.to_string(), "2024-09");
    assert_eq!(span(&router, midnight..midnight + 1), ["2024-09", "2024-10"]);
    Ok(())
}

#[test]
fn bad_settings_and_instants_are_refused() -> Result<(), Error> {
    let calendar = Calendar::new(Layout::MASTODON, 3, 3)?;
    for zone in ["Mars/Olympus", "Etc/Unknown", "localtime", "+99:00", ""] {
        assert_refused(calendar.clone().zone(zone), InvalidConfig, &[zone, "IANA"]);
    }
    assert_refused(calendar.route_at(u64::MAX), TimeOutOfRange, &["9999"]);
    assert_refused(calendar.route_id(Id::new(u64::MAX)), TimeOutOfRange, &["9999"]);

    assert_refused(Interval::new(Layout::TWITTER, Every::Days(0)), InvalidConfig, &["0"]);
    assert_refused(every(Every::Days(1)).start(2023, 2, 29), InvalidConfig, &["2023-02-29"]);
    assert_refused(every(Every::Days(1)).start(2023, 257, 1), InvalidConfig, &["2023-257-01"]);
    assert_refused(every(Every::Days(1)).route_id(Id::new(u64::MAX)), InvalidInput, &["63 bits"]);
    Ok(())
}
