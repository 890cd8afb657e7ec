use crate::support::run;

#[test]
fn the_default_layout_is_drawn() {
    let expected = "\
+--------+----------------------+------------+--------+----------+
| unused |         time         | datacenter | worker | sequence |
| 1 bit  |       41 bits        |   5 bits   | 5 bits | 12 bits  |
|   63   |        62-22         |   21-17    | 16-12  |   11-0   |
+--------+----------------------+------------+--------+----------+
spec     time:41,datacenter:5,worker:5,sequence:12,epoch=1288834974657,tick=1ms
epoch    2010-11-04T01:42:54.657Z
expires  2080-07-10T17:30:30.209Z
tick     1ms
nodes    1,024
ceiling  4,096,000 IDs per second per node
";
    assert_eq!(run(&["layout"]).ok(), expected);
}

#[test]
fn genes_and_expiry_are_spelled_out() {
    let shows = |layout, text| assert!(run(&["layout", layout]).ok().contains(text), "{layout}");
    shows("gene", "128, each with 32,000 IDs per second");
    shows("time:30,sequence:12,epoch=0", "(expired)");
    shows("time:60,sequence:2,epoch=0", "after the year 9999");
}

#[test]
fn the_help_lists_every_preset() {
    let refusal = run(&["layout", "?"]).stderr;
    let presets = refusal.split_once("one of ").unwrap().1.split_once(", or a spec").unwrap().0;
    assert!(run(&["layout", "--help"]).ok().contains(presets), "{presets}");
}
