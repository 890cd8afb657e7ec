//! What each request is answered with. `openapi.json` describes the same routes, and must be kept
//! in step.

use std::sync::Arc;

use axum::{
    Router,
    body::{self, HttpBody},
    extract::{FromRequestParts, Path, Request, State, rejection::PathRejection},
    http::{HeaderMap, Method, StatusCode, request::Parts},
    response::Response,
    routing::{get, post},
};
use jiff::tz::TimeZone;
use tickflake::{Encoding, Generator, Id};
use tokio::sync::OwnedSemaphorePermit;

use super::{
    admission::{Admission, FEW, MAX_WAIT},
    answer::{self, Refusal},
    metrics::{self, Counters},
    query::{MAX_BODY, Query},
    token::Tokens,
};
use crate::decoded::{Decoded, Printer};

pub(super) struct Service {
    pub(super) generator: Generator,
    pub(super) admission: Admission,
    pub(super) counters: Arc<Counters>,
    pub(super) tokens: Tokens,
    pub(super) has_gene: bool,
}

pub(super) fn router(service: Service) -> Router {
    Router::new()
        .route("/ids", post(issue))
        .route("/ids/{id}", get(decode))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics))
        .route("/openapi.json", get(openapi))
        .method_not_allowed_fallback(wrong_method)
        .fallback(not_found)
        .with_state(Arc::new(service))
}

/// The service, for a request that has the token if one is needed.
struct Authorized(Arc<Service>);

impl FromRequestParts<Arc<Service>> for Authorized {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Authorized, Refusal> {
        service.tokens.check(&parts.headers)?;
        Ok(Authorized(Arc::clone(service)))
    }
}

async fn issue(Authorized(service): Authorized, request: Request) -> Result<Response, Refusal> {
    let batch = async {
        let (query, _memory) = read(&service, request).await?;
        let turn = service.admission.turn(&query).await;
        let turn = turn.inspect_err(|_| service.counters.requests_refused.add(1))?;
        let json = batch(&service, &query).await.map_err(Refusal::no_id)?;
        service.counters.ids_issued.add(query.count() as u64);
        Ok::<_, Refusal>(turn.finish(json))
    };
    let body = tokio::time::timeout(MAX_WAIT, batch).await.map_err(|_| {
        service.counters.requests_refused.add(1);
        Refusal::unavailable("timeout", format_args!("the request took over {MAX_WAIT:?}"))
    })??;
    Ok(answer::json(body))
}

/// The request's query, and the memory that its body and then its keys take.
async fn read(
    service: &Service,
    request: Request,
) -> Result<(Query, Option<OwnedSemaphorePermit>), Refusal> {
    let (head, body) = request.into_parts();
    let query = head.uri.query().unwrap_or_default();
    if body.is_end_stream() {
        return Ok((Query::parse(query, b"", service.has_gene)?, None));
    }
    let too_long =
        || Refusal::bad_request(format_args!("the body is cut short, or over {MAX_BODY} bytes"));
    let len = body.size_hint().upper().unwrap_or(MAX_BODY as u64);
    if len > MAX_BODY as u64 {
        return Err(too_long());
    }
    let memory = service.admission.reserve_for_body(len as usize);
    let memory = memory.inspect_err(|_| service.counters.requests_refused.add(1))?;
    let body = body::to_bytes(body, MAX_BODY).await.map_err(|_| too_long())?;
    Ok((Query::parse(query, &body, service.has_gene)?, memory))
}

/// A large batch yields after each part, to let other requests through.
async fn new_ids(service: &Service, query: &Query) -> Result<Vec<Id>, tickflake::Error> {
    let (generator, part_len) = (&service.generator, service.admission.part_len());
    let end_part = async || {
        if query.count() > FEW {
            tokio::task::yield_now().await;
        }
    };
    let mut ids = vec![Id::default(); query.count()];
    match *query {
        Query::Count { key, .. } => {
            for part in ids.chunks_mut(part_len) {
                match key {
                    Some(key) => generator.fill_for_async(key, part).await?,
                    None => generator.fill_async(part).await?,
                }
                end_part().await;
            }
        }
        Query::Keys(ref keys) => {
            let turns = in_turns(keys, generator.layout().gene_count().unwrap_or(1));
            let part_of = |&(turn, _): &(u32, u32)| turn as usize / part_len;
            for part in turns.chunk_by(|a, b| part_of(a) == part_of(b)) {
                for index in part.iter().map(|&(_, index)| index as usize) {
                    ids[index] = generator.next_id_for_async(keys[index]).await?;
                }
                end_part().await;
            }
        }
    }
    Ok(ids)
}

/// The JSON of some new IDs. They are strings, since JavaScript would round numbers.
async fn batch(service: &Service, query: &Query) -> Result<Vec<u8>, tickflake::Error> {
    let ids = new_ids(service, query).await?;
    let mut json = Vec::with_capacity(query.answer_len());
    json.extend_from_slice(br#"{"ids":["#);
    for id in ids {
        json.push(b'"');
        json.extend_from_slice(id.encode(Encoding::Decimal).as_bytes());
        json.extend_from_slice(b"\",");
    }
    json.pop_if(|last| *last == b',');
    json.extend_from_slice(b"]}\n");
    Ok(json)
}

/// Each key's turn within its gene and its index, in the order of the turns. By the time one gene has
/// used up a tick, the others have had as much of it. `fill_for_keys` would block the server's one thread.
fn in_turns(keys: &[u64], gene_count: u64) -> Vec<(u32, u32)> {
    let mut seen = vec![0; gene_count as usize];
    let turn = |(index, key): (usize, &u64)| {
        let count = &mut seen[(key % gene_count) as usize];
        *count += 1;
        (*count - 1, index as u32)
    };
    let mut turns = Vec::from_iter(keys.iter().enumerate().map(turn));
    turns.sort_unstable();
    turns
}

async fn decode(
    Authorized(service): Authorized,
    id: Result<Path<String>, PathRejection>,
) -> Result<Response, Refusal> {
    let layout = service.generator.layout();
    let id: Id = id.map_err(Refusal::bad_request)?.parse().map_err(Refusal::bad_request)?;
    let parts = layout.decode(id).map_err(Refusal::bad_request)?;
    let decoded = Decoded::new(id, parts).map_err(Refusal::bad_request)?;
    let mut json = Vec::new();
    Printer::new(&layout, TimeZone::UTC).json(&decoded, &mut json).expect("a Vec takes any write");
    Ok(answer::json(json))
}

/// This needs no token, because probes send none. So its answer must reveal nothing about the
/// store.
async fn ready(State(service): State<Arc<Service>>) -> Result<Response, Refusal> {
    match service.generator.status().is_ready() {
        true => Ok(answer::json("{\"ready\":true}\n")),
        false => {
            Err(Refusal::unavailable("not_ready", "no ID can be issued now; POST /ids says why"))
        }
    }
}

async fn metrics(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    service.tokens.check_for_metrics(&headers)?;
    let status = service.generator.status();
    let text = metrics::render(&service.counters, &status);
    Ok(answer::typed(metrics::CONTENT_TYPE, text))
}

async fn openapi(_: Authorized) -> Response {
    answer::json(include_str!("openapi.json"))
}

async fn wrong_method(method: Method) -> Refusal {
    let message =
        format_args!("{method} is not allowed here: use POST for /ids, and GET elsewhere");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message)
}

async fn not_found() -> Refusal {
    let message = "the paths are /ids, /ids/ID, /ready, /metrics and /openapi.json";
    Refusal::new(StatusCode::NOT_FOUND, "not_found", message)
}

#[cfg(test)]
mod tests;
