//! Where users' rows are. A change that fails one of these tests loses their data.
//!
//! The values come from the Python port in docs/protocols.md, on the reference xxHash library.

use tickflake::{
    Error,
    route::{self, Modulo, Ring, RingBuilder},
};

#[test]
fn keys() {
    assert_eq!(route::key(b""), 0x2d06_8005_38d3_94c2);
    assert_eq!(route::key(b"user:189"), 0x8854_493a_0494_4d07);
    assert_eq!(route::key(&189u64.to_le_bytes()), 0x7e78_01f7_50c0_7ba1);
    assert_eq!(route::key(b"550e8400-e29b-41d4-a716-446655440000"), 0x05da_c8bd_cc9c_8ac3);
    assert_eq!(route::key(&[b'x'; 300]), 0xa5d1_b460_7dc8_3554);
}

#[test]
fn hashed_modulo() -> Result<(), Error> {
    let router = Modulo::new(4, 16)?.hashed();
    let shards = [0, 189, u64::MAX].map(|key| router.route(key).to_string());
    assert_eq!(shards, ["db1.table9", "db2.table1", "db1.table3"]);
    Ok(())
}

#[track_caller]
fn assert_ring(builder: RingBuilder, replicas: [&str; 5], positions_held: [u32; 3]) {
    let ring = builder.member("db0", 1).member("db1", 2).member("db2", 1).build().unwrap();
    for (key, expected) in [0, 1, 189, 1593572310593806338, u64::MAX].into_iter().zip(replicas) {
        assert_eq!(ring.route(key), &expected[..3]);
        assert_eq!(ring.replicas(key).collect::<Vec<_>>().join(" "), expected);
    }
    let held: Vec<_> = ring.shares().map(|(_, share)| share * 2f64.powi(32)).collect();
    assert_eq!(held, positions_held.map(f64::from));
}

#[test]
fn ring_with_160_virtual_nodes() {
    assert_ring(
        Ring::builder().virtual_nodes(160),
        ["db1 db0 db2", "db0 db2 db1", "db1 db2 db0", "db1 db2 db0", "db2 db1 db0"],
        [1088937822, 2102272372, 1103757102],
    );
}

#[test]
fn ring_with_default_settings() {
    assert_ring(
        Ring::builder(),
        ["db1 db0 db2", "db1 db0 db2", "db0 db2 db1", "db0 db1 db2", "db1 db2 db0"],
        [1066138830, 2121316182, 1107512284],
    );
}

/// Twenty pairs of this ring's points share a position, so it pins the rule for ties too.
#[test]
fn large_ring() -> Result<(), Error> {
    let add = |ring: RingBuilder, n: u32| ring.member(format!("数据库-{n}"), 1 + n % 3);
    let ring = (0..50).fold(Ring::builder(), add).build()?;

    let lines: String = (0..100_000).flat_map(|key| [ring.route(key), "\n"]).collect();
    assert_eq!(route::key(lines.as_bytes()), 0x626d_3638_2bdb_ae86);

    let held = ring.shares().flat_map(|(_, share)| ((share * 2f64.powi(32)) as u64).to_le_bytes());
    assert_eq!(route::key(&held.collect::<Vec<_>>()), 0xae97_89d3_239f_c8c4);
    Ok(())
}
