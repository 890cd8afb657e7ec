//! The OpenAPI document, checked against real answers.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::server::{Server, command, head, wait_until};
use crate::support::{Ran, Sandbox};

const TOKEN: &str = "Authorization: Bearer s3cret\r\n";

#[test]
#[ignore = "needs python3-jsonschema"]
fn every_documented_answer_occurs_and_fits_its_schema() {
    let sandbox = Sandbox::new();
    let start =
        |args: &[&str]| Server::spawn(command(&sandbox, args).env("TICKFLAKE_TOKEN", "s3cret"));
    sandbox.run(&["pool", "create", "--state-dir=gone"]).ok();
    let lost = start(&["--state-dir=gone", "--must-exist"]);
    fs::rename(sandbox.path().join("gone"), sandbox.path().join("moved")).unwrap();
    wait_until(|| lost.ask("GET /ready").status == 503);
    let (open, full) = (
        start(&["--layout=gene", "--state-dir=genes"]),
        start(&["--max-connections=1", "--idle-timeout=1h"]),
    );
    let mut only_client = full.connect();
    // It is not idle while the server waits for the body.
    only_client.send(&head("POST /ids", &format!("{TOKEN}Content-Length: 2\r\n")));
    let document = open.connect().ask("GET /openapi.json", TOKEN).json();

    let requests = [
        ("/ids", "POST /ids?n=3&key=189"),
        ("/ids", "POST /ids?n=0"),
        ("/ids/{id}", "GET /ids/1593572310593806338"),
        ("/ids/{id}", "GET /ids/x"),
        ("/ready", "GET /ready"),
        ("/metrics", "GET /metrics"),
        ("/openapi.json", "GET /openapi.json"),
    ];
    let (mut schemas, mut instances, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (path, request) in requests {
        let method = request.split(' ').next().unwrap().to_lowercase();
        for answer in [
            open.connect().ask(request, TOKEN),
            open.ask(request),
            full.ask(request),
            lost.ask(request),
        ] {
            let status = answer.status.to_string();
            let mut response = &document["paths"][path][&method]["responses"][&status];
            if let Some(shared) = response["$ref"].as_str() {
                response = document.pointer(&shared[1..]).unwrap();
            }
            let media = answer.header("content-type").unwrap().split(';').next().unwrap();
            let mut schema = response["content"][media]["schema"].clone();
            assert!(schema.is_object(), "{request} has no {status} in {media}");
            if schema.get("$ref").is_some() {
                // This makes it a failure too if an answer has a property that the document lacks.
                schema["unevaluatedProperties"] = json!(false);
            }
            schemas.push(schema);
            instances.push(if media == "text/plain" { json!(answer.body) } else { answer.json() });

            for (name, header) in response["headers"].as_object().into_iter().flatten() {
                let value = answer.header(name).unwrap();
                schemas.push(header["schema"].clone());
                instances.push(value.parse::<u64>().map_or(json!(value), Value::from));
            }
            assert_eq!(answer.header("cache-control"), Some("no-store"));
            seen.insert(format!("{method} {path} {status}"));
        }
    }

    let members = |value: &Value| value.as_object().unwrap().clone();
    let mut documented = BTreeSet::new();
    for (path, item) in members(&document["paths"]) {
        for (method, operation) in members(&item) {
            let statuses = members(&operation["responses"]);
            documented.extend(statuses.keys().map(|status| format!("{method} {path} {status}")));
        }
    }
    assert_eq!(seen, documented);

    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "components": document["components"],
        "prefixItems": schemas,
    });
    fs::write(sandbox.path().join("schema"), schema.to_string()).unwrap();
    let validate = |instances: &[Value]| {
        fs::write(sandbox.path().join("answers"), json!(instances).to_string()).unwrap();
        Ran::from(sandbox.program("jsonschema", &["-i", "answers", "schema"]).output().unwrap())
    };
    validate(&instances).ok();
    instances[0]["ids"][0] = json!(1);
    validate(&instances).fails(1, "is not of type 'string'");
}
