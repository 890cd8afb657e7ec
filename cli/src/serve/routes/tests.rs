//! The order in which requests get IDs. Over a socket that depends on timing, so these poll the
//! handler themselves, on a clock that stands still.

use std::{future::poll_fn, pin::Pin, task::Poll, time::Duration};

use tickflake::{Layout, ManualClock, SequenceStart};

use super::*;

fn service(layout: &str) -> Arc<Service> {
    let layout: Layout = layout.parse().unwrap();
    let clock = ManualClock::new(1_800_000_000_000);
    Arc::new(Service {
        generator: Generator::builder()
            .layout(layout)
            .node(0)
            .clock(clock)
            .sequence_start(SequenceStart::Zero)
            .build()
            .unwrap(),
        admission: Admission::new(layout, 1, Duration::ZERO),
        counters: Arc::default(),
        tokens: Tokens::for_address(([127, 0, 0, 1], 0).into(), false).unwrap(),
        has_gene: layout.gene_count().is_some(),
    })
}

fn ask(
    service: &Arc<Service>,
    uri: &str,
    body: &str,
) -> Pin<Box<impl Future<Output = bool> + use<>>> {
    let request = Request::post(uri).body(body.to_owned().into()).unwrap();
    let answer = issue(Authorized(Arc::clone(service)), request);
    Box::pin(async { answer.await.is_ok() })
}

/// Runs a request until it has to yield or wait.
async fn advance<F: Future>(request: &mut Pin<Box<F>>) -> Poll<F::Output> {
    poll_fn(|context| Poll::Ready(request.as_mut().poll(context))).await
}

/// If a batch took each tick whole, a small request could have to wait for the batch's end.
#[tokio::test]
async fn a_batch_yields_while_its_tick_has_ids_left_for_a_small_request() {
    // 32 IDs a tick are too few for the runtime to force a yield.
    let plain = "time:39,node:10,sequence:5,epoch=1288834974657,tick=10ms";
    let genes = "time:39,node:10,sequence:5,gene:2,epoch=1288834974657,tick=10ms";
    let keys = serde_json::json!({ "keys": vec![1; 500] }).to_string();
    for (layout, uri, body, single) in [
        (plain, "/ids?n=500", "", "/ids"),
        (genes, "/ids?n=500&key=1", "", "/ids?key=1"),
        (genes, "/ids", &*keys, "/ids?key=1"),
    ] {
        let service = service(layout);
        let mut batch = ask(&service, uri, body);
        assert!(advance(&mut batch).await.is_pending());

        let mut served = 0;
        while advance(&mut ask(&service, single, "")).await == Poll::Ready(true) {
            served += 1;
        }
        assert_eq!(served, 16, "the batch at {uri} takes the other half of the tick");
        // It renews the runtime's budget for this task.
        tokio::task::yield_now().await;
    }
}
