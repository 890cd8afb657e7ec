//! The `postgres-types02` feature.

use tickflake::{Id, TypedId};

use crate::{ID, TOO_HIGH, assert_fails};
use testkit::postgres::PostgresServer;

enum Order {}
type OrderId = TypedId<Order>;

#[tokio::test]
#[ignore = "needs postgresql"]
async fn an_id_is_a_bigint_alone_and_in_arrays() -> Result<(), tokio_postgres::Error> {
    let server = PostgresServer::start();
    let (db, connection) = tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    db.batch_execute("CREATE TABLE t (id BIGINT PRIMARY KEY, other BIGINT)").await?;

    let (first, second) = (OrderId::new(7), OrderId::from(ID));
    let insert = "INSERT INTO t VALUES ($1, $2)";
    db.execute(insert, &[&first, &None::<Id>]).await?;
    db.execute(insert, &[&second, &ID]).await?;

    let wanted = [first, second, OrderId::new(8)];
    let rows = db.query("SELECT * FROM t WHERE id = ANY($1) ORDER BY id", &[&&wanted[..]]).await?;
    let rows: Vec<(OrderId, Option<Id>)> = rows.iter().map(|r| (r.get(0), r.get(1))).collect();
    assert_eq!(rows, [(first, None), (second, Some(ID))]);
    let all = db.query_one("SELECT array_agg(id ORDER BY id) FROM t", &[]).await?;
    assert_eq!(all.get::<_, Vec<OrderId>>(0), [first, second]);

    assert_fails(db.execute(insert, &[&TOO_HIGH, &ID]).await, "does not fit");
    let wrong = db.query_one("SELECT -1::BIGINT, 1::FLOAT8", &[]).await?;
    assert_fails(wrong.try_get::<_, OrderId>(0), "the lowest ID is 0");
    assert_fails(wrong.try_get::<_, Id>(1), "WrongType");
    Ok(())
}
