use fastrand::Rng;
use tickflake::{ErrorKind::*, Id, Layout};

use crate::support::*;

#[test]
fn presets_are_pinned() {
    #[rustfmt::skip]
    let presets = [
        ("twitter", Layout::TWITTER, "time:41,datacenter:5,worker:5,sequence:12,epoch=1288834974657,tick=1ms"),
        ("gene", Layout::GENE, "time:41,datacenter:5,worker:5,sequence:5,gene:7,epoch=1288834974657,tick=1ms"),
        ("wide", Layout::WIDE, "time:41,node:4,sequence:18,epoch=1288834974657,tick=1ms"),
        ("js53", Layout::JS53, "time:38,node:6,sequence:9,epoch=1767225600000,tick=10ms"),
        ("discord", Layout::DISCORD, "time:42,worker:5,process:5,sequence:12,epoch=1420070400000,tick=1ms"),
        ("instagram", Layout::INSTAGRAM, "time:41,shard:13,sequence:10,epoch=1314220021721,tick=1ms"),
        ("sonyflake", Layout::SONYFLAKE, "time:39,sequence:8,machine:16,epoch=1409529600000,tick=10ms"),
        ("sonyflake2", Layout::SONYFLAKE2, "time:39,sequence:8,machine:16,epoch=1735689600000,tick=10ms"),
        ("mastodon", Layout::MASTODON, "time:48,sequence:16,epoch=0,tick=1ms"),
        ("tsid", Layout::TSID, "time:42,node:10,sequence:12,epoch=1577836800000,tick=1ms"),
    ];
    for (name, preset, spec) in presets {
        assert_eq!(preset.to_string(), spec);
        assert_eq!((layout(name), layout(spec)), (preset, preset));
    }
    assert_eq!(Layout::default(), Layout::TWITTER);
    assert_eq!(format!("{:?}", Layout::TSID), format!("Layout({})", Layout::TSID));
}

#[test]
fn published_ids_decode() {
    let decode = |layout: Layout, raw| layout.decode(Id::new(raw)).unwrap();

    // Discord's API reference.
    let parts = decode(Layout::DISCORD, 175928847299117063);
    assert_eq!((parts.unix_ms(), parts.sequence()), (1462015105796, 7));
    assert_eq!((parts.field("worker"), parts.field("process")), (Some(1), Some(0)));
    assert_eq!((parts.gene(), parts.field("datacenter")), (None, None));
    assert_eq!(
        format!("{parts:?}"),
        "Parts { unix_ms: 1462015105796, worker: 1, process: 0, sequence: 7 }"
    );

    // The tracker of sapphiredev/utilities.
    assert_eq!(decode(Layout::TWITTER, 1593572310593806338).unix_ms(), 1668772220644);

    // Instagram's engineering blog.
    let parts = decode(Layout::INSTAGRAM, 11637205501278089);
    assert_eq!((parts.unix_ms(), parts.node(), parts.sequence()), (1315607284721, 1341, 905));

    // The README of titpetric/sonyflake.
    let parts = decode(Layout::SONYFLAKE, 133591991580950539);
    assert_eq!((parts.unix_ms(), parts.node(), parts.sequence()), (1489156632030, 11, 5));

    // Baeldung's tutorial on TSID.
    assert_eq!(decode(Layout::TSID, 809402089079287825).node(), 123);
}

#[test]
fn a_layout_knows_its_limits() {
    let limits = |layout: Layout| {
        (
            layout.expiry_unix_ms(),
            layout.max_ids_per_second(),
            layout.node_count(),
            layout.gene_count(),
        )
    };
    assert_eq!(limits(Layout::TWITTER), (1288834974657 + (1 << 41), 4_096_000, 1024, None));
    assert_eq!(limits(Layout::GENE), (1288834974657 + (1 << 41), 4_096_000, 1024, Some(128)));
    assert_eq!(limits(Layout::JS53), (1767225600000 + (10 << 38), 51_200, 64, None));
    // 64 bits: generating stops at the sign bit, halfway through the time field.
    assert_eq!(limits(Layout::MASTODON), (1 << 47, 65_536_000, 1, None));
    assert_eq!(layout("time:2,sequence:62,epoch=0").max_ids_per_second(), u64::MAX);
    assert_eq!((Layout::JS53.epoch_unix_ms(), Layout::JS53.tick()), (1767225600000, ms(10)));
}

#[test]
fn specs_may_be_written_loosely() {
    let loose = " time : 42, node:10 ,sequence:12, epoch = 2020-01-01T08:00:00+08:00";
    assert_eq!((layout(loose), layout(" TSID ")), (Layout::TSID, Layout::TSID));
    assert_eq!(layout("time:30,sequence:9,tick=1s,epoch=0").tick(), ms(1000));

    let early = layout("time:41,sequence:12,epoch=1971-01-01T00:00:00Z");
    assert_eq!(layout(&early.to_string()), early);
    assert_eq!(layout(&format!("{:512}", "tsid")), Layout::TSID);
}

#[test]
fn bad_specs_name_the_value_and_the_limit() {
    let cases: &[(&str, &[&str])] = &[
        ("", &["twitter", "tsid"]),
        ("twiter", &["twiter", "twitter"]),
        ("time:41,sequence:12,epoch=1577836800", &["1577836800", "milliseconds"]),
        ("time:41,sequence:12,epoch=-1", &["-1", "1970"]),
        ("time:41,sequence:12,epoch=1969-12-31T00:00:00Z", &["1969", "1970"]),
        ("time:41,sequence:12,epoch=2020-01-01T00:00:00.0001Z", &["whole milliseconds"]),
        ("time:41,sequence:12,epoch=2020-01-01", &["2020-01-01\"", "T00:00:00Z"]),
        ("time:41,sequence:12", &["no epoch"]),
        ("time:41,sequence:12,epoch=0,epoch=1", &["epoch", "once"]),
        ("time:41,sequence:12,epoch=0,tick=1ms,tick=2ms", &["tick", "once"]),
        ("time:41,sequence:12,epoch=0,tock=1ms", &["tock"]),
        ("time:41,sequence:12,epoch=0,tick=0ms", &["0ms", "1ms"]),
        ("time:41,sequence:12,epoch=0,tick=1500us", &["1500us", "whole"]),
        ("time:41,sequence:12,epoch=0,tick=1001ms", &["1001ms", "1s"]),
        ("time:41,node:12,sequence:12,epoch=0", &["65", "64"]),
        ("node:10,time:41,sequence:12,epoch=0", &["start with", "time"]),
        ("time:41,node:10,epoch=0", &["sequence"]),
        ("time:41,a:1,a:1,sequence:12,epoch=0", &["more than one", "a"]),
        ("time:41,node:0,sequence:12,epoch=0", &["node", "\"0\"", "1 to 62"]),
        ("time:1,sequence:12,epoch=0", &["time", "2 to 62"]),
        ("time:41,sequence:5,gene:13,epoch=0", &["13", "1 to 12"]),
        ("time:41,Node:1,sequence:12,epoch=0", &["Node", "a-z"]),
        ("time:41,abcdefghijklmnopqrstuvwxy:1,sequence:12,epoch=0", &["24"]),
        ("time:41,node,sequence:12,epoch=0", &["node", "NAME:BITS"]),
        ("time:9,a:1,b:1,c:1,d:1,e:1,f:1,g:1,sequence:1,epoch=0", &["9 fields", "8"]),
        ("time:62,sequence:1,epoch=0,tick=2ms", &["9223372036854775808", "9223372036854775807"]),
        (&" ".repeat(513), &["513", "512"]),
    ];
    for (spec, words) in cases {
        refused(spec.parse::<Layout>(), InvalidLayout, words);
    }
    // The last instant that fits.
    assert_eq!(
        layout("time:62,sequence:1,epoch=4611686018427387903").expiry_unix_ms(),
        i64::MAX as u64
    );
}

#[test]
fn values_that_do_not_fit_are_refused() {
    let (twitter, epoch) = (Layout::TWITTER, 1288834974657);
    refused(twitter.compose(T, 1024, 0, None), InvalidInput, &["node 1024", "1023"]);
    refused(twitter.compose(T, 0, 4096, None), InvalidInput, &["sequence 4096", "4095"]);
    refused(twitter.compose(T, 0, 0, 1), InvalidInput, &["gene 1"]);
    refused(Layout::GENE.compose(T, 0, 0, 128), InvalidInput, &["gene 128", "127"]);
    refused(Layout::GENE.compose(T, 0, 0, None), InvalidInput, &["gene"]);
    refused(twitter.compose(epoch - 1, 0, 0, 0), TimeOutOfRange, &["2010-11-04T01:42:54.657Z"]);
    refused(twitter.compose(epoch + (1 << 41), 0, 0, 0), TimeOutOfRange, &["2080-07-10"]);
    refused(twitter.compose(u64::MAX, 0, 0, 0), TimeOutOfRange, &["18446744073709551615"]);
    assert_eq!(twitter.compose(epoch, 0, 0, 0).unwrap(), Id::new(0));

    refused(Layout::JS53.decode(Id::new(1 << 53)), InvalidInput, &["53 bits", "9007199254740991"]);
    assert!(Layout::JS53.decode(Id::new((1 << 53) - 1)).is_ok());
}

/// Random fields, high bits first, and a spec for them.
fn random_spec(rng: &mut Rng) -> (Vec<(&'static str, u32)>, String) {
    let mut names = vec!["a", "b", "c", "d", "gene", "the_longest_name_there_1"];
    rng.shuffle(&mut names);
    names.truncate(rng.usize(..=6));
    names.insert(rng.usize(..=names.len()), "sequence");
    let mut fields: Vec<_> = names.into_iter().map(|name| (name, rng.u32(1..=8))).collect();
    let left = 64 - fields.iter().map(|(_, bits)| bits).sum::<u32>();
    fields.insert(0, ("time", if rng.bool() { left } else { rng.u32(2..=left) }.min(50)));

    let list: String = fields.iter().map(|(name, bits)| format!("{name}:{bits},")).collect();
    let (epoch, tick) = (rng.u64(100_000_000_000..T), rng.u64(1..=1000));
    (fields, format!("{list}epoch={epoch},tick={tick}ms"))
}

#[test]
fn compose_and_decode_agree_with_plain_shifting() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3_000 {
        let (fields, spec) = random_spec(&mut rng);
        let layout = layout(&spec);
        assert_eq!(layout.to_string(), spec);
        assert_eq!(layout.fields().collect::<Vec<_>>(), fields);

        let values: Vec<_> = fields.iter().map(|(_, bits)| rng.u64(..1 << bits)).collect();
        let (mut raw, mut node) = (0, 0);
        for (&(name, bits), value) in fields.iter().zip(&values) {
            raw = raw << bits | value;
            if !["time", "sequence", "gene"].contains(&name) {
                node = node << bits | value;
            }
        }

        let parts = layout.decode(Id::new(raw)).unwrap();
        assert!(fields.iter().zip(&values).all(|(f, &v)| parts.field(f.0) == Some(v)), "{spec}");
        let tick_ms = layout.tick().as_millis() as u64;
        assert_eq!(parts.unix_ms(), layout.epoch_unix_ms() + values[0] * tick_ms, "{spec}");
        assert_eq!((parts.node(), parts.gene()), (node, parts.field("gene")), "{spec}");

        let within_tick = parts.unix_ms() + rng.u64(..tick_ms);
        let id = layout.compose(within_tick, node, parts.sequence(), parts.gene());
        assert_eq!(id.unwrap().get(), raw, "{spec}");
    }
}

#[test]
fn a_mangled_spec_is_refused_or_round_trips() {
    let mut rng = Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut spec: Vec<_> = random_spec(&mut rng).1.chars().collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..spec.len());
            let junk = rng.choice("019,:= -+sé\0".chars().collect::<Vec<_>>());
            spec.splice(at..at + rng.usize(..2), junk.filter(|_| rng.bool()));
        }
        match String::from_iter(spec).parse::<Layout>() {
            Ok(parsed) => {
                assert_eq!(layout(&parsed.to_string()), parsed);
                accepted += 1;
            }
            Err(error) => assert_eq!(error.kind(), InvalidLayout),
        }
    }
    assert!((1_000..19_000).contains(&accepted), "{accepted}");
}
