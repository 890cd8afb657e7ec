//! The `public-id` feature.

use std::hint::black_box;

use tickflake::{
    ErrorKind, Id, TypedId,
    public_id::{Codec, Keys, Prefix, PublicId, TypedCodec},
};

const OLD: &str = "000102030405060708090a0b0c0d0e0f";
const NEW: &str = "2b7e151628aed2a6abf7158809cf4f3c";
const ID: Id = Id::new(809402089079287825);
const TEXT: &str = "ord_1j2Jbk67NIJzGQazQjlsHX";
const DIGITS: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

enum Order {}

impl Prefix for Order {
    const PREFIX: &str = "ord";
}

fn codec(prefix: &str, keys: &str) -> Codec {
    Codec::new(prefix, &keys.parse().unwrap()).unwrap()
}

/// The vectors were made with OpenSSL, from the description of the format alone.
#[test]
fn the_vectors_in_the_manual_hold() {
    let page = include_str!("../../docs/protocols.md");
    let rows = page.lines().filter(|line| line.contains(OLD) || line.contains(NEW));
    let rows: Vec<_> = rows.filter(|line| line.starts_with("| `")).collect();
    assert_eq!(rows.len(), 7);
    for row in rows {
        let cells: Vec<_> = row.split(['|', '`', ' ']).filter(|cell| !cell.is_empty()).collect();
        let [key, prefix, id, text] = cells[..] else { panic!("{row}") };
        let (codec, id) = (codec(prefix, key), id.parse().unwrap());
        assert_eq!(codec.conceal(id).as_str(), text);
        assert_eq!(codec.reveal(text).unwrap(), id);
    }
    assert_eq!(codec("ord", OLD).conceal(ID).as_str(), TEXT);
}

#[test]
fn every_id_comes_back_under_any_key_and_prefix() {
    let mut rng = fastrand::Rng::with_seed(1);
    for len in 1..=32 {
        let prefix: String = (0..len).map(|_| rng.digit(36)).collect();
        let codec = Codec::new(&prefix, &Keys::new([rng.u128(..).to_be_bytes()]).unwrap()).unwrap();
        for _ in 0..200 {
            let id = Id::new(rng.u64(..) >> rng.u32(..64));
            let public = codec.conceal(id);
            assert_eq!(public.strip_prefix(&prefix).unwrap().len(), 23);
            assert_eq!(codec.reveal(&public).unwrap(), id);
        }
    }
}

#[test]
fn any_other_text_gets_the_same_error() {
    let changed = (0..TEXT.len()).flat_map(|at| {
        let with = move |c| format!("{}{c}{}", &TEXT[..at], &TEXT[at + 1..]);
        DIGITS.chars().chain(['_', '-', ' ', 'é']).map(with).filter(|text| text != TEXT)
    });
    let other_prefix = codec("usr", OLD).conceal(ID);
    let others = [
        other_prefix.to_string(),
        other_prefix.replace("usr", "ord"),
        codec("ord", NEW).conceal(ID).to_string(),
        TEXT.replace('_', "_0"),
        TEXT[..25].to_owned(),
        format!("{TEXT}\n"),
        ID.to_string(),
        String::new(),
    ];
    let orders = codec("ord", OLD);
    for text in changed.chain(others) {
        let error = orders.reveal(&text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_eq!(
            error.to_string(),
            format!("{text:?} is not a valid public ID for the prefix ord")
        );
    }
    assert!(orders.reveal(&"ord_".repeat(1 << 20)).unwrap_err().to_string().len() < 200);
}

#[test]
fn a_block_plus_two_to_the_128_is_not_a_second_spelling() {
    // Adds 2^128, which is 7n42DGM5Tflk9n8mt7Fhc8, digit by digit.
    let value = |c| DIGITS.find(c).unwrap();
    let pairs = TEXT[4..].chars().rev().zip("7n42DGM5Tflk9n8mt7Fhc8".chars().rev());
    let (mut digits, mut carry) = (String::new(), 0);
    for (ours, theirs) in pairs {
        let sum = value(ours) + value(theirs) + carry;
        digits.insert_str(0, &DIGITS[sum % 62..][..1]);
        carry = sum / 62;
    }
    let wrapped = |text: &str| {
        text.chars().fold(0u128, |sum, c| sum.wrapping_mul(62).wrapping_add(value(c) as u128))
    };
    assert_eq!(wrapped(&digits), wrapped(&TEXT[4..]));
    assert!(codec("ord", OLD).reveal(&format!("ord_{digits}")).is_err());
}

#[test]
fn old_links_outlive_a_change_of_key() {
    let rotated = codec("ord", &format!(" {} , {OLD},\n", NEW.to_uppercase()));
    assert_eq!(rotated.conceal(ID), codec("ord", NEW).conceal(ID));
    assert_eq!(rotated.reveal(TEXT).unwrap(), ID);
    assert_eq!(rotated.reveal(&rotated.conceal(ID)).unwrap(), ID);
    assert!(codec("ord", NEW).reveal(TEXT).is_err());
}

#[test]
fn a_key_never_shows() {
    let keys: Keys = NEW.parse().unwrap();
    let shown = format!("{:?}", TypedCodec::<Order>::new(&keys));
    assert_eq!(shown, r#"TypedCodec(Codec { prefix: "ord", keys: Keys { count: 1, .. } })"#);

    let cases = [
        (format!("{OLD},{}", &NEW[1..]), "key 2 is 31 bytes long"),
        (format!("{NEW} {OLD}"), "key 1 is 65 bytes long"),
        (format!(",{NEW}"), "key 1 is 0 bytes long"),
        (format!("+{}", &NEW[1..]), "key 1 is not hex"),
        (NEW.replace('f', "g"), "key 1 is not hex"),
        ([NEW; 65].join(","), "the limit is 64"),
        (" ".to_owned(), "there is no key"),
    ];
    for (text, cause) in cases {
        let error = format!("{:?}", text.parse::<Keys>().unwrap_err());
        assert!(error.contains(cause) && !error.contains(&NEW[2..8]), "{error}");
    }
}

#[test]
fn a_wrong_prefix_is_refused() {
    let keys = OLD.parse().unwrap();
    for prefix in ["", "Ord", "_ord", "ord_", "_", "or-d", "é", &"a".repeat(33)] {
        let error = Codec::new(prefix, &keys).unwrap_err();
        assert!(error.to_string().contains("use 1 to 32 of a-z, 0-9 and _"), "{error}");
    }
}

#[test]
fn a_prefix_may_have_underscores_inside() {
    enum Account {}
    impl Prefix for Account {
        const PREFIX: &str = "user_account";
    }
    let (accounts, users) = (codec("user_account", OLD), codec("user", OLD));
    let public: PublicId<Account> = accounts.conceal(ID).parse().unwrap();
    assert_eq!(TypedCodec::new(&OLD.parse().unwrap()).reveal(&public).unwrap().untyped(), ID);
    assert!(users.reveal(&public).is_err() && accounts.reveal(&users.conceal(ID)).is_err());
    assert!(users.reveal(&public.replace("user_account", "user")).is_err());
}

#[test]
fn neither_way_allocates() {
    let orders = TypedCodec::<Order>::new(&format!("{NEW},{OLD}").parse().unwrap());
    let counted = allocation_counter::measure(|| {
        let id = orders.reveal(&black_box(TEXT).parse().unwrap()).unwrap();
        assert_eq!(orders.reveal(&orders.conceal(id)).unwrap(), TypedId::from(ID));
    });
    assert_eq!(counted.count_total, 0);
}

#[test]
fn a_typed_one_is_parsed_without_keys_and_checked_with_them() {
    let forged: PublicId<Order> = TEXT.replace('X', "Y").parse().unwrap();
    assert!(TypedCodec::new(&OLD.parse().unwrap()).reveal(&forged).is_err());
    assert!(TEXT.replace("ord", "usr").parse::<PublicId<Order>>().is_err());
}

#[test]
#[cfg(feature = "serde")]
fn it_is_a_string_in_every_format() {
    let public: PublicId<Order> = TEXT.parse().unwrap();
    let json = serde_json::to_string(&public).unwrap();
    assert_eq!(json, format!("{TEXT:?}"));
    assert_eq!(serde_json::from_str::<PublicId<Order>>(&json).unwrap(), public);
    assert!(serde_json::from_str::<PublicId<Order>>("809402089079287825").is_err());

    let bytes = postcard::to_vec(&public).unwrap();
    assert_eq!(postcard::from_bytes::<PublicId<Order>>(&bytes).unwrap(), public);
}
