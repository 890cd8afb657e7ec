//! The consistent-hash ring.

use std::collections::{HashMap, HashSet};

use tickflake::{Error, ErrorKind::InvalidConfig, route::Ring};

use crate::{assert_even, assert_refused, quiet_ids, tally};

fn ring_of(virtual_nodes: u32, members: impl IntoIterator<Item = u32>) -> Ring {
    let builder = Ring::builder().virtual_nodes(virtual_nodes);
    members.into_iter().fold(builder, |ring, n| ring.member(format!("db{n}"), 1)).build().unwrap()
}

#[test]
fn the_order_of_members_makes_no_difference() {
    let mut members: Vec<_> = (0..50).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut members);
    let (sorted, shuffled) = (ring_of(160, 0..50), ring_of(160, members));
    assert!((0..10_000).all(|key| sorted.route(key) == shuffled.route(key)));
    assert_eq!(sorted.plan(&shuffled).moves(), []);
}

#[test]
fn by_default_the_heaviest_of_100_is_within_a_tenth_of_the_mean() -> Result<(), Error> {
    let names: [fn(u8) -> String; 5] = [
        |n| n.to_string(),
        |n| char::from(n).to_string(),
        |n| format!("db{n}"),
        |n| format!("10.0.0.{n}:6379"),
        |n| format!("orders-{n:03}.eu-west-1.cluster.example.com"),
    ];
    for name in names {
        let ring = (0..100).fold(Ring::builder(), |ring, n| ring.member(name(n), 1)).build()?;
        assert_eq!(ring.shares().map(|(_, share)| share).sum::<f64>(), 1.0);
        for (member, share) in ring.shares() {
            assert!((0.009..=0.011).contains(&share), "{member} holds {share}");
        }
    }
    Ok(())
}

#[test]
fn counters_and_ids_spread_evenly() {
    let ring = ring_of(4096, 0..10);
    assert_even((0..50_000).map(|key| ring.route(key)), 10);
    assert_even(quiet_ids(50_000).map(|id| ring.route(id)), 10);
}

#[test]
fn shares_follow_weights_and_match_the_keys() -> Result<(), Error> {
    let ring = Ring::builder().member("b", 3).member("a", 1).member("c", 6).build()?;
    let counts = tally((0..100_000).map(|key| ring.route(key)));
    for ((member, share), expected) in ring.shares().zip([0.1, 0.3, 0.6]) {
        assert!((share - expected).abs() < 0.01, "{member} holds {share}");
        assert!((share - f64::from(counts[member]) / 1e5).abs() < 0.005);
    }
    Ok(())
}

#[test]
fn one_point_holds_everything() {
    let ring = ring_of(1, [7]);
    assert_eq!(ring.shares().collect::<Vec<_>>(), [("db7", 1.0)]);
    assert!((0..100).all(|key| ring.route(key) == "db7" && ring.replicas(key).eq(["db7"])));
}

#[test]
fn a_new_member_takes_keys_and_no_others_move() {
    let (old, new) = (ring_of(160, 1..=10), ring_of(160, 0..=10));
    assert!((0..20_000).all(|key| [old.route(key), "db0"].contains(&new.route(key))));

    let plan = old.plan(&new);
    assert!(plan.moves().iter().all(|step| step.to() == "db0"));
    assert_eq!(new.shares().next(), Some(("db0", plan.moved())));
}

#[test]
fn the_keys_of_a_leaver_spread_over_all_survivors() {
    let (old, new) = (ring_of(4096, 0..=10), ring_of(4096, 1..=10));
    let plan = old.plan(&new);
    assert_eq!(plan.moves().len(), 10);
    for step in plan.moves() {
        assert_eq!(step.from(), "db0");
        assert!((0.07..0.13).contains(&(step.share() / plan.moved())), "{step:?}");
    }
}

#[test]
fn a_plan_turns_the_old_shares_into_the_new_exactly() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..30 {
        let mut ring = || ring_of(rng.u32(1..20), rng.u32(..3)..rng.u32(3..8));
        let (old, new) = (ring(), ring());
        let plan = old.plan(&new);
        let counts = tally((0..10_000).map(|key| (old.route(key), new.route(key))));

        let mut shares: HashMap<_, _> = old.shares().collect();
        for step in plan.moves() {
            *shares.entry(step.from()).or_default() -= step.share();
            *shares.entry(step.to()).or_default() += step.share();
            let seen = counts.get(&(step.from(), step.to())).map_or(0.0, |&n| f64::from(n) / 1e4);
            assert!((step.share() - seen).abs() < 0.025, "{step:?} but {seen} moved");
        }
        shares.retain(|_, share| *share != 0.0);
        assert_eq!(shares, new.shares().collect());
        assert_eq!(plan.moved(), plan.moves().iter().map(|step| step.share()).sum::<f64>());
    }
}

#[test]
fn each_replica_is_where_the_key_goes_once_those_before_it_leave() {
    let ring = ring_of(8, 0..6);
    for key in 0..200 {
        let mut left: HashSet<u32> = (0..6).collect();
        for replica in ring.replicas(key) {
            assert_eq!(ring_of(8, left.iter().copied()).route(key), replica);
            assert!(left.remove(&replica[2..].parse().unwrap()));
        }
        assert!(left.is_empty());
    }
}

#[test]
fn a_point_takes_16_bytes() {
    let mut ring = None;
    let held = allocation_counter::measure(|| ring = Some(ring_of(4096, 0..3))).bytes_current;
    assert_eq!(held / 1024, 3 * 64);
}

#[test]
fn bad_rings_are_refused() {
    let one = || Ring::builder().member("a", 1);
    assert_refused(Ring::builder().build(), InvalidConfig, &["empty"]);
    assert_refused(
        one().member("b", 1).member("a", 2).build(),
        InvalidConfig,
        &["duplicate", "\"a\""],
    );
    assert_refused(one().member("b", 0).build(), InvalidConfig, &["\"b\"", "weight 0"]);
    assert_refused(one().member("", 1).build(), InvalidConfig, &["name"]);
    assert_refused(one().member("b".repeat(513), 1).build(), InvalidConfig, &["513", "512"]);
    assert_refused(one().virtual_nodes(0).build(), InvalidConfig, &["0 virtual nodes"]);
    assert_refused(one().member("b", 4096).build(), InvalidConfig, &["16781312", "16777216"]);

    let huge = one().virtual_nodes(u32::MAX).member("b", u32::MAX).member("c", u32::MAX);
    assert_refused(huge.build(), InvalidConfig, &["16777216"]);
}
