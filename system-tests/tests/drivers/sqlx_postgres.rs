use sqlx::{Connection, PgConnection};
use tickflake::{Backfill, Id, Layout, TypedId};

use testkit::postgres::PostgresServer;

#[tokio::test]
#[ignore = "needs postgresql"]
async fn an_id_is_a_bigint_alone_and_in_arrays() -> Result<(), Box<dyn std::error::Error>> {
    let server = PostgresServer::start();
    let db = &mut PgConnection::connect(&server.url()).await?;
    sqlx::query("CREATE TABLE t (id BIGINT PRIMARY KEY)").execute(&mut *db).await?;

    let (layout, then) = (Layout::TWITTER, 1_600_000_000_000);
    let mut backfill = Backfill::assuming_unused(layout, 1)?;
    let ids = (then..then + 10).map(|time| backfill.id_at(time)).collect::<Result<Vec<_>, _>>()?;
    sqlx::query("INSERT INTO t SELECT unnest($1)").bind(&ids).execute(&mut *db).await?;

    let span = layout.id_range(then + 2..then + 5)?;
    let between = sqlx::query_scalar("SELECT id FROM t WHERE id BETWEEN $1 AND $2 ORDER BY id");
    let found: Vec<Id> = between.bind(span.start()).bind(span.end()).fetch_all(&mut *db).await?;
    assert_eq!(found, ids[2..5]);

    let any = sqlx::query_scalar("SELECT array_agg(id ORDER BY id) FROM t WHERE id = ANY($1)");
    let found: Vec<Id> = any.bind(&ids[7..]).fetch_one(&mut *db).await?;
    assert_eq!(found, ids[7..]);

    let holes = sqlx::query_scalar("SELECT $1").bind([Some(ids[0]), None]);
    let found: Vec<Option<Id>> = holes.fetch_one(&mut *db).await?;
    assert_eq!(found, [Some(ids[0]), None]);

    enum Row {}
    let typed = [TypedId::<Row>::from(ids[0])];
    let found: Vec<TypedId<Row>> =
        sqlx::query_scalar("SELECT $1").bind(typed).fetch_one(&mut *db).await?;
    assert_eq!(found, typed);

    let too_high = sqlx::query("INSERT INTO t SELECT unnest($1)").bind([Id::new(1 << 63)]);
    let error = too_high.execute(&mut *db).await.unwrap_err();
    assert!(error.to_string().contains("does not fit"), "{error}");
    let negative = sqlx::query_scalar::<_, Vec<Id>>("SELECT ARRAY[-1::BIGINT]");
    let error = negative.fetch_one(&mut *db).await.unwrap_err();
    assert!(error.to_string().contains("the lowest ID is 0"), "{error}");
    Ok(())
}
