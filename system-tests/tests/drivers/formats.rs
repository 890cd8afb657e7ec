//! The `serde` feature, in formats that have ways of their own.

use serde::{Deserialize, Serialize};
use tickflake::prelude::*;

use crate::{ID, assert_fails};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    #[serde(rename = "@shop")]
    shop: Id,
    id: Id,
    typed: TypedId<Order>,
    #[serde(with = "tickflake::serde::number")]
    number: Id,
    item: Vec<Id>,
}

#[test]
fn xml_carries_ids_in_elements_and_attributes() {
    let read = |xml: &str| quick_xml::de::from_str::<Id>(xml);
    assert_eq!(read("<id>809402089079287825</id>").unwrap(), Id::new(809402089079287825));
    assert_eq!(read("<id type='long'>\n  7\n</id>").unwrap(), Id::new(7));
    assert_fails(read("<id>1.8E+18</id>"), "scientific notation");
    assert_fails(read("<id/>"), "expected an ID");
    assert_fails(read("<id>1<b/>2</id>"), "expected an ID");

    let order = Order { shop: ID, id: ID, typed: ID.into(), number: ID, item: vec![ID, ID] };
    let xml = quick_xml::se::to_string(&order).unwrap();
    assert_eq!(quick_xml::de::from_str::<Order>(&xml).unwrap(), order);
}

#[test]
fn a_cursor_that_no_bigint_holds_is_refused_in_the_query_string() {
    #[derive(Debug, Deserialize)]
    struct Page {
        after: Option<TypedId<Order>>,
        #[serde(with = "tickflake::serde::string::option", default)]
        before: Option<Id>,
    }

    let page: Page = serde_urlencoded::from_str(&format!("after={ID}&before={ID}")).unwrap();
    assert_eq!((page.after, page.before), (Some(ID.into()), Some(ID)));
    for query in ["after=18446744073709551615", "before=18446744073709551615"] {
        assert_fails(serde_urlencoded::from_str::<Page>(query), "does not fit");
    }
}

/// A filter is made with one of bson's serializers, and a stored document with the other.
#[test]
fn with_an_adapter_both_of_bsons_serializers_agree() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Adapted {
        #[serde(with = "tickflake::serde::number::typed")]
        number: TypedId<Order>,
        #[serde(with = "tickflake::serde::string")]
        string: Id,
    }

    let row = Adapted { number: ID.into(), string: ID };
    let expected = bson::doc! { "number": i64::try_from(ID).unwrap(), "string": ID.to_string() };
    let stored = bson::serialize_to_vec(&row).unwrap();
    assert_eq!(bson::Document::from_reader(&stored[..]).unwrap(), expected);
    assert_eq!(bson::serialize_to_document(&row).unwrap(), expected);
    assert_eq!(bson::deserialize_from_slice::<Adapted>(&stored).unwrap(), row);
    assert_eq!(bson::deserialize_from_document::<Adapted>(expected).unwrap(), row);
}
