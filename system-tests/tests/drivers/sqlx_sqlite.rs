use sqlx::{Connection, SqliteConnection};
use tickflake::{Generator, Id, TypedId};

#[tokio::test]
async fn an_id_is_an_integer_and_nothing_wraps() -> Result<(), Box<dyn std::error::Error>> {
    let db = &mut SqliteConnection::connect("sqlite::memory:").await?;
    sqlx::query("CREATE TABLE t (id BIGINT PRIMARY KEY, parent BIGINT)").execute(&mut *db).await?;

    let id = Generator::builder().node(1).build()?.next_id()?;
    let insert = || sqlx::query("INSERT INTO t VALUES (?, ?)");
    insert().bind(id).bind(None::<Id>).execute(&mut *db).await?;
    let error = insert().bind(Id::new(1 << 63)).bind(id).execute(&mut *db).await.unwrap_err();
    assert!(error.to_string().contains("does not fit"), "{error}");

    let select = sqlx::query_as("SELECT id, parent, typeof(id) FROM t");
    let rows: Vec<(Id, Option<Id>, String)> = select.fetch_all(&mut *db).await?;
    assert_eq!(rows, [(id, None, "integer".to_owned())]);

    enum Row {}
    let find = sqlx::query_scalar("SELECT id FROM t WHERE id = ?").bind(TypedId::<Row>::from(id));
    let found: TypedId<Row> = find.fetch_one(&mut *db).await?;
    assert_eq!(found.untyped(), id);

    for (query, cause) in [("SELECT -1", "the lowest ID is 0"), ("SELECT 1.5e18", "REAL")] {
        let error = sqlx::query_scalar::<_, Id>(query).fetch_one(&mut *db).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}
