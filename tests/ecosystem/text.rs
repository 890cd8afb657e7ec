//! Conversions and text forms.

use std::time::{Duration, SystemTime};

use tickflake::{Encoding, ErrorKind, Id, Layout};

const ENCODINGS: [Encoding; 4] =
    [Encoding::Decimal, Encoding::Hex, Encoding::Base32, Encoding::Base62];

/// IDs of every length, and those around each power of each radix.
fn samples() -> Vec<Id> {
    let mut rng = fastrand::Rng::with_seed(1);
    let random = (0..20_000).map(|_| rng.u64(..) >> rng.u32(..64));
    let powers =
        [2u64, 10, 62].into_iter().flat_map(|radix| (0..).map_while(move |n| radix.checked_pow(n)));
    let edges = powers.flat_map(|power| [power - 1, power, power + 1]);
    random.chain(edges).chain([u64::MAX]).map(Id::new).collect()
}

#[test]
fn the_forms_are_pinned() {
    let vectors = [
        (0, ["0", "0000000000000000", "0000000000000", "00000000000"]),
        (61, ["61", "000000000000003d", "000000000001X", "0000000000z"]),
        (
            809402089079287825,
            ["809402089079287825", "0b3b92e96007b011", "0PEWJX5G0FC0H", "0xn4LfvbneL"],
        ),
        (u64::MAX, ["18446744073709551615", "ffffffffffffffff", "FZZZZZZZZZZZZ", "LygHa16AHYF"]),
    ];
    for (raw, texts) in vectors {
        assert_eq!(ENCODINGS.map(|encoding| Id::new(raw).encode(encoding).to_string()), texts);
    }
}

#[test]
fn every_form_reads_back() {
    for id in samples() {
        for encoding in ENCODINGS {
            assert_eq!(Id::parse(&id.encode(encoding), encoding).unwrap(), id, "{encoding}");
        }
        assert_eq!(*id.encode(Encoding::Decimal), id.get().to_string());
        assert_eq!(*id.encode(Encoding::Hex), format!("{:016x}", id.get()));
        assert_eq!(id.to_string().parse::<Id>().unwrap(), id);
        assert_eq!(Id::from_be_bytes(id.to_be_bytes()), id);
    }
}

#[test]
fn every_group_of_four_decimal_digits_is_right_in_every_place() {
    for raw in (0..10_000).map(|group| group * 1_000_100_010_001) {
        assert_eq!(*Id::new(raw).encode(Encoding::Decimal), raw.to_string());
    }
}

#[test]
fn fixed_width_forms_and_bytes_sort_as_the_numbers_do() {
    let mut ids = samples();
    ids.sort();
    assert!(ids.is_sorted_by_key(|id| id.to_be_bytes()));
    for encoding in [Encoding::Hex, Encoding::Base32, Encoding::Base62] {
        assert!(ids.is_sorted_by_key(|id| id.encode(encoding).to_string()), "{encoding}");
    }
}

#[test]
fn other_spellings_are_read() {
    let read = |text, encoding| Id::parse(text, encoding).unwrap().get();
    assert_eq!(read("0xFF", Encoding::Hex), 255);
    assert_eq!(read("0pewjx5g0fc0h", Encoding::Base32), 809402089079287825);
    assert_eq!(read("0PEWJ-X5G0-FC0H", Encoding::Base32), 809402089079287825);
    assert_eq!(read("Oo00000000IlL", Encoding::Base32), 1024 + 32 + 1);
    assert_eq!(read("10", Encoding::Base62), 62);
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    let cases = [
        ("", Encoding::Decimal, "no digits"),
        ("0x", Encoding::Hex, "no digits"),
        ("-1", Encoding::Decimal, "'-'"),
        ("+1", Encoding::Decimal, "'+'"),
        (" 1", Encoding::Decimal, "' '"),
        ("１", Encoding::Decimal, "'１'"),
        ("1.83E+18", Encoding::Decimal, "export the column as text"),
        ("1,83E+18", Encoding::Decimal, "export the column as text"),
        ("18446744073709551616", Encoding::Decimal, "18446744073709551615"),
        ("10000000000000000", Encoding::Hex, "16 digits"),
        ("G000000000000", Encoding::Base32, "FZZZZZZZZZZZZ"),
        ("0PEWJX5G0FC0U", Encoding::Base32, "'U'"),
        ("0PEWJX5G0FC0", Encoding::Base32, "12 digits, not 13"),
        ("0PEWJ-X5G0-FC0", Encoding::Base32, "12 digits, not 13"),
        ("0PEWJ-X5G0-FC0HH", Encoding::Base32, "the limit is 13"),
        ("-0PEWJX5G0FC0H", Encoding::Base32, "'-'"),
        ("0xn4L-fvbne", Encoding::Base62, "'-'"),
        ("LygHa16AHYG", Encoding::Base62, "LygHa16AHYF"),
    ];
    for (text, encoding, cause) in cases {
        let error = Id::parse(text, encoding).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!("9".repeat(1 << 20).parse::<Id>().unwrap_err().to_string().len() < 200);
}

#[test]
fn random_text_is_accepted_exactly_when_it_is_a_number() {
    let mut rng = fastrand::Rng::with_seed(2);
    let alphabet: Vec<_> = "01234567890123456789012345678901234567899eéxZ.".chars().collect();
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(..21)).map(|_| *rng.choice(&alphabet).unwrap()).collect();
        let [decimal, ..] = ENCODINGS.map(|encoding| Id::parse(&text, encoding));
        assert_eq!(decimal.ok().map(Id::get), text.parse().ok(), "{text}");
    }
}

#[test]
fn signed_conversions_are_checked_both_ways() {
    assert_eq!(i64::try_from(Id::try_from(i64::MAX).unwrap()).unwrap(), i64::MAX);
    assert_eq!(Id::try_from(0i64).unwrap(), Id::new(0));
    assert_eq!(Id::try_from(-1i64).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(i64::try_from(Id::new(1 << 63)).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn an_id_has_a_system_time() {
    let parts = Layout::DISCORD.decode(Id::new(175928847299117063)).unwrap();
    let expected = SystemTime::UNIX_EPOCH + Duration::from_millis(1462015105796);
    assert_eq!(parts.system_time().unwrap(), expected);
}

#[test]
fn every_character_has_the_same_value_at_full_width_as_in_other_forms() {
    let parse = |text: String, encoding| Id::parse(&text, encoding).ok().map(Id::get);
    for c in '\0'..='\u{17f}' {
        let hex = c.to_digit(16).map(u64::from);
        assert_eq!(parse(format!("{c:0>16}"), Encoding::Hex), hex, "{c:?}");
        assert_eq!(parse(format!("0x{c}"), Encoding::Hex), hex, "{c:?}");

        let base62 = c.to_digit(36).map(|n| u64::from(n) + 26 * u64::from(c.is_lowercase()));
        assert_eq!(parse(format!("{c:0>11}"), Encoding::Base62), base62, "{c:?}");
        assert_eq!(parse(format!("{c}"), Encoding::Base62), base62, "{c:?}");

        let base32 = match c.to_ascii_uppercase() {
            'O' => Some(0),
            'I' | 'L' => Some(1),
            upper => "0123456789ABCDEFGHJKMNPQRSTVWXYZ".find(upper).map(|index| index as u64),
        };
        assert_eq!(parse(format!("{c:0>13}"), Encoding::Base32), base32, "{c:?}");
        assert_eq!(parse(format!("0-{c:0>12}"), Encoding::Base32), base32, "{c:?}");
    }
}
