//! An order service. It keeps its rows in PostgreSQL, and its replicas lease their nodes there too.
//!
//! ```sh
//! export DATABASE_URL=postgres://localhost/shop TICKFLAKE_KEYS=$(openssl rand -hex 16)
//! cargo run -p tickflake-examples --example axum_service --features service
//!
//! curl -X POST localhost:3000/users
//! curl localhost:3000/users/usr_.../orders --json '{"item": "tea"}'
//! curl 'localhost:3000/users/usr_.../orders?limit=20&before=ord_...'
//! curl localhost:3000/orders/ord_...
//! ```
//!
//! The very first start waits 16 s, because a new pool looks just like one that was lost.
//!
//! Set `LISTEN` to start another replica on the same host. Rows have typed keys, and clients see
//! only public IDs. Public IDs are not access control: a real service also checks who is asking.

use std::{env, error::Error, io, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::PgPool;
use tickflake::{
    AnyStore, ErrorKind,
    prelude::*,
    public_id::{Keys, Prefix, TypedCodec},
};
use tokio::net::TcpListener;

enum User {}
enum Order {}
type UserId = TypedId<User>;
type OrderId = TypedId<Order>;

impl Prefix for User {
    const PREFIX: &str = "usr";
}

impl Prefix for Order {
    const PREFIX: &str = "ord";
}

/// The advisory lock keeps replicas that start at the same time from racing to create the tables.
const TABLES: &str = "
    SELECT pg_advisory_xact_lock(1);
    CREATE TABLE IF NOT EXISTS users (id BIGINT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS orders (
        id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL REFERENCES users, item TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS orders_by_user ON orders (user_id, id);";

const LAYOUT: Layout = Layout::TWITTER;

const MAX_PAGE: u16 = 100;

struct Shop {
    db: PgPool,
    ids: Generator,
    users: TypedCodec<User>,
    orders: TypedCodec<Order>,
}

impl Shop {
    fn show(&self, (id, user, item): (OrderId, UserId, String)) -> Value {
        json!({ "id": self.orders.conceal(id), "user": self.users.conceal(user), "item": item })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to a PostgreSQL URL")?;
    let keys: Keys = env::var("TICKFLAKE_KEYS").map_err(|_| "set TICKFLAKE_KEYS")?.parse()?;
    let address = env::var("LISTEN").unwrap_or_else(|_| "127.0.0.1:3000".to_owned());

    let listener = TcpListener::bind(address).await?;
    let db = PgPool::connect(&url).await?;
    sqlx::raw_sql(TABLES).execute(&db).await?;
    let store = AnyStore::new(&url)?;
    let ids = Generator::builder().layout(LAYOUT).store(store).build_async().await?;
    let (users, orders) = (TypedCodec::new(&keys), TypedCodec::new(&keys));

    let app = Router::new()
        .route("/users", post(sign_up))
        .route("/users/{user}/orders", post(place).get(list))
        .route("/orders/{order}", get(find))
        .route("/ready", get(ready))
        .with_state(Arc::new(Shop { db, ids: ids.clone(), users, orders }));
    let stop = stop_signal()?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, app).with_graceful_shutdown(stop).await?;

    // All requests have been answered. Closing frees the node at once, for the next replica to use.
    Ok(ids.close_async().await?)
}

type Answer = Result<Json<Value>, Refusal>;

async fn sign_up(State(shop): State<Arc<Shop>>) -> Answer {
    let id: UserId = shop.ids.next_typed_async().await?;
    sqlx::query("INSERT INTO users VALUES ($1)").bind(id).execute(&shop.db).await?;
    Ok(Json(json!({ "id": shop.users.conceal(id) })))
}

#[derive(Deserialize)]
struct NewOrder {
    item: String,
}

async fn place(
    State(shop): State<Arc<Shop>>,
    Path(user): Path<String>,
    Json(NewOrder { item }): Json<NewOrder>,
) -> Answer {
    let user = shop.users.reveal(&user.parse()?)?;
    let id: OrderId = shop.ids.next_typed_async().await?;
    let insert = sqlx::query("INSERT INTO orders VALUES ($1, $2, $3)");
    insert.bind(id).bind(user).bind(&item).execute(&shop.db).await?;
    Ok(Json(shop.show((id, user, item))))
}

/// The handlers parse public IDs themselves, so that every bad one gets 404. With
/// `Path<PublicId<Order>>`, axum would answer 400 to those of the wrong type or shape.
async fn find(State(shop): State<Arc<Shop>>, Path(order): Path<String>) -> Answer {
    let select = sqlx::query_as("SELECT id, user_id, item FROM orders WHERE id = $1");
    let row = select.bind(shop.orders.reveal(&order.parse()?)?).fetch_one(&shop.db).await?;
    Ok(Json(shop.show(row)))
}

#[derive(Deserialize)]
struct Page {
    before: Option<String>,
    limit: Option<u16>,
}

/// The newest orders first. IDs sort by time, so the last ID of a page is the cursor for the next,
/// and a page costs the same however deep it is.
async fn list(
    State(shop): State<Arc<Shop>>,
    Path(user): Path<String>,
    Query(page): Query<Page>,
) -> Answer {
    let before = page.before.map(|cursor| shop.orders.reveal(&cursor.parse()?)).transpose()?;
    let limit = page.limit.unwrap_or(MAX_PAGE).clamp(1, MAX_PAGE);
    let select = sqlx::query_as(
        "SELECT id, user_id, item FROM orders
         WHERE user_id = $1 AND id < coalesce($2, 9223372036854775807)
         ORDER BY id DESC LIMIT $3",
    );
    let select =
        select.bind(shop.users.reveal(&user.parse()?)?).bind(before).bind(i32::from(limit));
    let rows = select.fetch_all(&shop.db).await?;

    let orders: Vec<_> = rows.into_iter().map(|row| shop.show(row)).collect();
    let next = orders.get(usize::from(limit) - 1).map(|last| &last["id"]);
    Ok(Json(json!({ "orders": orders, "next": next })))
}

/// `status` does no I/O and uses up no ID, so a probe may call it as often as it likes.
async fn ready(State(shop): State<Arc<Shop>>) -> Response {
    let status = shop.ids.status();
    let code = if status.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (code, Json(json!({ "ready": status.is_ready(), "node": status.node() }))).into_response()
}

enum Refusal {
    /// No such row, or a public ID that is not genuine. A client cannot tell which.
    NotFound,
    NoId(tickflake::Error),
    Database(sqlx::Error),
}

impl From<tickflake::Error> for Refusal {
    fn from(error: tickflake::Error) -> Refusal {
        match error.kind() {
            ErrorKind::InvalidInput => Refusal::NotFound,
            _ => Refusal::NoId(error),
        }
    }
}

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Refusal {
        match error {
            sqlx::Error::RowNotFound => Refusal::NotFound,
            sqlx::Error::Database(cause) if cause.is_foreign_key_violation() => Refusal::NotFound,
            error => Refusal::Database(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (code, label, wait) = match self {
            Refusal::NotFound => (StatusCode::NOT_FOUND, "not_found", None),
            Refusal::NoId(error) => {
                eprintln!("cannot issue an ID: {error}");
                (StatusCode::SERVICE_UNAVAILABLE, error.kind().as_str(), error.retry_after())
            }
            Refusal::Database(error) => {
                eprintln!("a query failed: {error}");
                (StatusCode::INTERNAL_SERVER_ERROR, "database", None)
            }
        };
        let retry = wait.map(|wait| [(RETRY_AFTER, wait.as_secs() + 1)]);
        (code, retry, Json(json!({ "error": label }))).into_response()
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

#[cfg(all(test, unix))]
mod tests;
