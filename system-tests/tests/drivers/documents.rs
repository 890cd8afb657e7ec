//! The `serde` feature.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize, de::value};
use tickflake::prelude::*;

/// A double would turn it into 636507967185264640.
const ID: Id = Id::new(636507967185264641);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    plain: Id,
    #[serde(with = "tickflake::serde::number")]
    number: Id,
    #[serde(with = "tickflake::serde::base32")]
    base32: Id,
    #[serde(with = "tickflake::serde::number::option", default)]
    some: Option<Id>,
    #[serde(with = "tickflake::serde::base32::option", default)]
    none: Option<Id>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Config {
    layout: Layout,
    on_regression: Regression,
}

type RowId = TypedId<Row>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Strict(#[serde(with = "tickflake::serde::string")] Id);

#[test]
fn json_carries_a_string_and_reads_either() {
    assert_eq!(serde_json::to_string(&ID).unwrap(), r#""636507967185264641""#);
    for json in [r#""636507967185264641""#, "636507967185264641"] {
        assert_eq!(serde_json::from_str::<Id>(json).unwrap(), ID);
        assert_eq!(serde_json::from_reader::<_, Id>(json.as_bytes()).unwrap(), ID);
    }
    let map = BTreeMap::from([(ID, 1)]);
    let json = serde_json::to_string(&map).unwrap();
    assert_eq!(serde_json::from_str::<BTreeMap<Id, u8>>(&json).unwrap(), map);
}

#[test]
fn what_may_have_lost_digits_or_is_no_id_is_refused() {
    let cases = [
        ("6.365079671852646e17", "floating-point"),
        ("1.0", "floating-point"),
        ("18446744073709551616", "floating-point"),
        ("-1", "the lowest ID is 0"),
        (r#""1.83E+18""#, "scientific notation"),
        ("null", "expected an ID"),
        ("{}", "invalid type: map"),
        (r#"{"id":"1"}"#, "invalid type: map"),
    ];
    for (json, cause) in cases {
        let error = serde_json::from_str::<Id>(json).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_binary_format_carries_a_u64() {
    let bytes = postcard::to_vec(&ID).unwrap();
    assert_eq!(bytes, postcard::to_vec(&ID.get()).unwrap());
    assert_eq!(postcard::from_bytes::<Id>(&bytes).unwrap(), ID);
}

#[test]
fn adapters_choose_the_form_of_a_field() {
    let id = Id::new(33);
    let row = Row { plain: id, number: id, base32: id, some: Some(id), none: None };
    let json = r#"{"plain":"33","number":33,"base32":"0000000000011","some":33,"none":null}"#;
    assert_eq!(serde_json::to_string(&row).unwrap(), json);
    assert_eq!(serde_json::from_str::<Row>(json).unwrap(), row);
    assert_eq!(toml::from_str::<Row>(&toml::to_string(&row).unwrap()).unwrap(), row);
    assert_eq!(postcard::from_bytes::<Row>(&postcard::to_vec(&row).unwrap()).unwrap(), row);
}

#[test]
fn the_strict_forms_take_only_a_string_that_a_bigint_can_hold() {
    let json = r#""636507967185264641""#;
    assert_eq!(serde_json::from_str::<RowId>(json).unwrap().untyped(), ID);
    assert_eq!(serde_json::from_str::<Strict>(json).unwrap(), Strict(ID));
    assert_eq!(serde_json::to_string(&RowId::from(ID)).unwrap(), json);

    let cases = [
        ("2136492167764377600", "a number may have lost digits"),
        ("1.0", "a number may have lost digits"),
        (r#""18446744073709551615""#, "the limit is 9223372036854775807"),
    ];
    for (json, cause) in cases {
        let typed = serde_json::from_str::<RowId>(json).unwrap_err();
        for error in [typed, serde_json::from_str::<Strict>(json).unwrap_err()] {
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
    assert!(serde_json::to_string(&RowId::new(1 << 63)).is_err());
    assert!(serde_json::to_string(&Strict(Id::new(1 << 63))).is_err());
}

#[test]
fn a_typed_id_is_a_map_key_and_in_binary_a_u64() {
    let map = BTreeMap::from([(RowId::from(ID), 1)]);
    let json = serde_json::to_string(&map).unwrap();
    assert_eq!(serde_json::from_str::<BTreeMap<RowId, u8>>(&json).unwrap(), map);

    let bytes = postcard::to_vec(&RowId::from(ID)).unwrap();
    assert_eq!(bytes, postcard::to_vec(&ID).unwrap());
    assert_eq!(postcard::from_bytes::<RowId>(&bytes).unwrap().untyped(), ID);
    assert!(postcard::from_bytes::<RowId>(&postcard::to_vec(&u64::MAX).unwrap()).is_err());
}

#[test]
fn every_form_has_adapters_for_options_and_typed_ids() {
    macro_rules! check {
        ($form:ident, $json:literal) => {{
            use tickflake::serde::$form as form;

            #[derive(Debug, PartialEq, Serialize, Deserialize)]
            struct All(
                #[serde(with = "form")] Id,
                #[serde(with = "form::option")] Option<Id>,
                #[serde(with = "form::typed")] RowId,
                #[serde(with = "form::typed::option")] Option<RowId>,
                #[serde(with = "form::typed::option")] Option<RowId>,
            );

            let id = Id::new(809402089079287825);
            let all = All(id, Some(id), id.into(), Some(id.into()), None);
            let json = format!("[{0},{0},{0},{0},null]", $json);
            assert_eq!(serde_json::to_string(&all).unwrap(), json);
            assert_eq!(serde_json::from_str::<All>(&json).unwrap(), all);
            let bytes = postcard::to_vec(&all).unwrap();
            assert_eq!(postcard::from_bytes::<All>(&bytes).unwrap(), all);
            assert!(
                serde_json::to_string(&All(id, None, RowId::new(1 << 63), None, None)).is_err()
            );
        }};
    }
    check!(string, r#""809402089079287825""#);
    check!(number, "809402089079287825");
    check!(hex, r#""0b3b92e96007b011""#);
    check!(base32, r#""0PEWJX5G0FC0H""#);
    check!(base62, r#""0xn4LfvbneL""#);

    let too_high = serde_json::json!("8000000000000000");
    assert_eq!(tickflake::serde::hex::deserialize(&too_high).unwrap().get(), 1 << 63);
    assert!(tickflake::serde::hex::typed::deserialize::<_, Row>(&too_high).is_err());
}

#[test]
fn a_choice_is_its_name() {
    let choices = (SequenceStart::Zero, Encoding::Base32);
    assert_eq!(serde_json::to_string(&choices).unwrap(), r#"["zero","base32"]"#);
    assert_eq!(choices, serde_json::from_str(r#"["Zero","BASE32"]"#).unwrap());
}

#[test]
fn settings_load_from_a_file_or_from_variables() {
    let on_regression = Regression::Wait(Duration::from_millis(250));
    let config = Config { layout: Layout::SONYFLAKE, on_regression };
    let file = "layout = 'sonyflake'\non_regression = 'wait:250ms'";
    assert_eq!(toml::from_str::<Config>(file).unwrap(), config);
    assert_eq!(toml::from_str::<Config>(&toml::to_string(&config).unwrap()).unwrap(), config);

    // Crates that read the environment hand over a map of strings.
    let variables = [("layout", "SONYFLAKE"), ("on_regression", "WAIT: 250ms")];
    let variables = value::MapDeserializer::<_, value::Error>::new(variables.into_iter());
    assert_eq!(Config::deserialize(variables).unwrap(), config);

    let error = toml::from_str::<Config>(&file.replace("250ms", "250")).unwrap_err();
    assert!(error.to_string().contains("such as wait:5s"), "{error}");
}

#[test]
fn every_regression_policy_reads_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    let random = (0..1000).map(|_| Duration::from_nanos(rng.u64(..) >> rng.u32(..64)));
    let waits = random.chain([Duration::ZERO, Duration::MAX]).map(Regression::Wait);
    for policy in waits.chain([Regression::Refuse]) {
        assert_eq!(policy.to_string().parse::<Regression>().unwrap(), policy);
    }
    assert_eq!(Regression::default().to_string(), "wait:5s");
    assert_eq!("wait".parse::<Regression>().unwrap(), Regression::default());
    for text in ["", "wait:", "wait:-1s", "refuse:1s", "panic"] {
        assert!(text.parse::<Regression>().is_err(), "{text}");
    }
}
