//! Typed IDs. That mixing them does not compile is tested in `TypedId`'s documentation.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    rc::Rc,
};

use tickflake::{ErrorKind, prelude::*};

/// It has no traits, and is not even `Send`.
struct Order(#[expect(dead_code)] Rc<str>);
type OrderId = TypedId<Order>;

const ID: Id = Id::new(809402089079287825);

#[test]
fn it_is_eight_bytes_and_asks_nothing_of_its_type() {
    fn is_plain<I: Copy + Default + Ord + Send + Sync + Unpin + 'static>() {}
    is_plain::<OrderId>();
    assert_eq!((size_of::<OrderId>(), align_of::<OrderId>()), (8, align_of::<u64>()));
}

#[test]
fn it_converts_prints_and_compares_as_an_id_does() {
    let typed = OrderId::from(ID);
    assert_eq!((typed.untyped(), Id::from(typed), typed.get()), (ID, ID, ID.get()));
    assert_eq!(OrderId::from(u64::from(typed)), typed);
    assert_eq!(OrderId::try_from(i64::try_from(typed).unwrap()).unwrap(), typed);
    assert_eq!(typed.to_be_bytes(), ID.to_be_bytes());
    assert_eq!(OrderId::from_be_bytes(ID.to_be_bytes()), typed);
    for encoding in [Encoding::Decimal, Encoding::Hex, Encoding::Base32, Encoding::Base62] {
        assert_eq!(typed.encode(encoding), ID.encode(encoding));
        assert_eq!(OrderId::parse(&ID.encode(encoding), encoding).unwrap(), typed);
    }

    let shown = format!("{typed:>20} {typed:016x} {typed:#X}");
    assert_eq!(shown, "  809402089079287825 0b3b92e96007b011 0xB3B92E96007B011");
    assert_eq!(shown, format!("{ID:>20} {ID:016x} {ID:#X}"));
    assert!(format!("{typed:?}").ends_with("Order>(809402089079287825)"));

    let hasher = RandomState::new();
    assert_eq!(hasher.hash_one(typed), hasher.hash_one(ID));
    assert!(OrderId::default() < typed && typed < OrderId::new(ID.get() + 1));
}

#[test]
fn what_a_bigint_cannot_hold_is_refused_when_it_is_read() {
    assert_eq!("9223372036854775807".parse::<OrderId>().unwrap().get(), (1 << 63) - 1);
    for text in ["9223372036854775808", "18446744073709551615"] {
        let error = text.parse::<OrderId>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("the limit is 9223372036854775807"), "{error}");
    }
    assert!(OrderId::parse("8000000000000000", Encoding::Hex).is_err());
    assert!(OrderId::try_from(-1i64).is_err() && i64::try_from(OrderId::new(1 << 63)).is_err());
}

#[test]
fn typed_and_plain_ids_come_from_one_sequence() {
    let clock = ManualClock::new(1_800_000_000_000);
    let ids = Generator::builder().node(1).clock(clock).build().unwrap();
    let pair = |_| [ids.next_typed::<Order>().unwrap().untyped(), ids.next_id().unwrap()];
    assert_eq!((0..100).flat_map(pair).collect::<HashSet<_>>().len(), 200);

    ids.close().unwrap();
    assert_eq!(ids.next_typed::<Order>().unwrap_err().kind(), ErrorKind::Closed);
}
