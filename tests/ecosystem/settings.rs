//! Settings, as code and as text.

use std::time::Duration;

use tickflake::{Encoding, ErrorKind, Layout, SequenceStart};

#[test]
fn the_builder_makes_what_a_spec_does() {
    let gene = Layout::builder().time(41).node("datacenter", 5).node("worker", 5).sequence(5);
    assert_eq!(gene.gene(7).epoch_unix_ms(1_288_834_974_657).build().unwrap(), Layout::GENE);

    let sony = Layout::builder().tick(Duration::from_millis(10)).epoch_unix_ms(1_409_529_600_000);
    assert_eq!(sony.time(39).sequence(8).node("machine", 16).build().unwrap(), Layout::SONYFLAKE);
}

#[test]
fn the_builder_keeps_a_specs_limits() {
    let timed = || Layout::builder().epoch_unix_ms(0).time(41);
    let whole = || timed().sequence(12);
    let cases = [
        (Layout::builder().time(41).sequence(12), "no epoch"),
        (Layout::builder().epoch_unix_ms(0).sequence(12).time(41), "must start with its time"),
        (timed(), "needs a sequence"),
        (timed().sequence(268), "sequence cannot have 268 bits: use 1 to 62"),
        (whole().gene(13), "gene cannot have 13 bits"),
        (whole().node("host", 12), "add up to 65 bits"),
        (whole().node("Host", 1), "is not a field name"),
        (whole().node("gene", 1), "cannot be called gene"),
        (whole().node("a", 1).node("a", 1), "more than one field called a"),
        ((0..7).fold(whole(), |more, n| more.node(&format!("n{n}"), 1)), "has 9 fields"),
        (whole().epoch_unix_ms(1_735_689_600), "looks like seconds"),
        (whole().epoch_unix_ms(u64::MAX), "time ends at"),
        (whole().tick(Duration::from_micros(1500)), "1.5ms is not a tick"),
    ];
    for (builder, cause) in cases {
        let error = builder.build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidLayout);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn names_are_read_in_any_letter_case() {
    for start in [SequenceStart::Spread, SequenceStart::Zero] {
        assert_eq!(start.to_string().parse::<SequenceStart>().unwrap(), start);
    }
    assert_eq!(" Zero\n".parse::<SequenceStart>().unwrap(), SequenceStart::Zero);
    assert!("0".parse::<SequenceStart>().unwrap_err().to_string().contains("spread or zero"));
    assert_eq!("HEX".parse::<Encoding>().unwrap(), Encoding::Hex);
    assert_eq!(" Base62 ".parse::<Encoding>().unwrap(), Encoding::Base62);
}

#[test]
fn no_error_shows_a_piece_of_a_password() {
    let urls = [
        "postgres://ids:hunter2@db/shop",
        "postgres://ids:hunter2=x@db/shop",
        "postgres://ids:hunter2,x@db/shop",
        "postgres://ids:hunter2@a,b/shop?sslmode=require",
        "redis://:hunter2,hunter2@db",
        "postgres://db:5432/shop?password=x@hunter2",
        "mysql://db/shop?user=ids&Password=hunter2",
        "host=db password=hunter2",
    ];
    for url in urls {
        let errors = [
            url.parse::<tickflake::Layout>().unwrap_err(),
            url.parse::<tickflake::Id>().unwrap_err(),
            url.parse::<tickflake::Encoding>().unwrap_err(),
            url.parse::<tickflake::Regression>().unwrap_err(),
            url.parse::<tickflake::SequenceStart>().unwrap_err(),
        ];
        assert!(!format!("{errors:?}").contains("hunter"), "{errors:?}");
    }
    let error = "ids:hunter2@tcp(db)/shop".parse::<tickflake::Layout>().unwrap_err();
    assert!(error.to_string().starts_with("a URL or a login is not a layout"), "{error}");
}
