//! The `schemars1` and `utoipa6` features: what serde writes is checked against the schema.

use serde_json::{Value, json};
use tickflake::{
    Id, TypedId,
    public_id::{Keys, Prefix, PublicId, TypedCodec},
};
use utoipa::OpenApi;

use crate::ID;

type OrderId = TypedId<Order>;
type PublicOrderId = PublicId<Order>;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, utoipa::ToSchema)]
struct Order {
    plain: Id,
    typed: OrderId,
    public: PublicOrderId,
    parent: Option<OrderId>,
    items: Vec<Id>,
}

impl Prefix for Order {
    const PREFIX: &str = "ord";
}

#[utoipa::path(get, path = "/orders/{id}", params(("id" = PublicOrderId, Path)), responses((status = 200, body = Order)))]
#[expect(dead_code)]
fn show() {}

#[derive(OpenApi)]
#[openapi(paths(show))]
struct Api;

/// Checks the schema at `pointer` in `document`. `examples` are those of the three kinds of ID.
fn check(document: &Value, pointer: &str, [plain, typed, public]: [&Value; 3]) {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:test", document.clone()).unwrap();
    let schema = compiler.compile(&format!("urn:test#{pointer}"), &mut schemas).unwrap();
    let is_valid = |order: &Value| schemas.validate(order, schema).is_ok();

    let codec = TypedCodec::new(&Keys::new([[7; 16]]).unwrap());
    let written = |plain, typed, parent| {
        json!(Order { plain, typed, public: codec.conceal(typed), parent, items: vec![plain] })
    };
    let order = written(ID, ID.into(), Some(ID.into()));
    assert!(is_valid(&order));
    assert!(is_valid(&written(Id::new(0), OrderId::new(0), None)));
    assert!(is_valid(&written(Id::new(u64::MAX), OrderId::new(i64::MAX as u64), None)));

    let examples = json!({"plain": plain[0], "typed": typed[0], "public": public[0], "items": []});
    assert!(is_valid(&examples) && serde_json::from_value::<Order>(examples).is_ok());

    let wrong = [
        ("plain", json!(7)),
        ("plain", json!("")),
        ("typed", json!("7a")),
        ("parent", json!("18446744073709551615")),
        ("items", json!(["-1"])),
        ("public", json!("usr_1j2Jbk67NIJzGQazQjlsHX")),
        ("public", json!("ord_1j2Jbk67NIJzGQazQjlsH")),
    ];
    for (field, value) in wrong {
        let mut changed = order.clone();
        changed[field] = value;
        assert!(!is_valid(&changed), "{changed}");
    }
}

#[test]
fn json_schema_describes_what_is_written() {
    let schema = json!(schemars::schema_for!(Order));
    let examples = ["plain", "typed", "public"].map(|name| &schema["properties"][name]["examples"]);
    check(&schema, "", examples);
}

#[test]
fn openapi_describes_what_is_written() {
    let api = json!(Api::openapi());
    let components = &api["components"]["schemas"];
    let examples = ["Id", "TypedId", "PublicId_ord"].map(|name| &components[name]["examples"]);
    check(&api, "/components/schemas/Order", examples);

    let parameter = &api["paths"]["/orders/{id}"]["get"]["parameters"][0]["schema"];
    assert_eq!(parameter["$ref"], "#/components/schemas/PublicId_ord");
}
