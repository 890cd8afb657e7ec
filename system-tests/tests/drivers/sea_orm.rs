//! The `sea-orm2` feature.

use sea_orm::{Database, IntoActiveModel, QueryOrder, Schema, Set, entity::prelude::*};
use tickflake::{Id, TypedId};

use crate::{ID, TOO_HIGH, assert_fails};

type UserId = TypedId<user::Entity>;
type OrderId = TypedId<order::Entity>;

#[expect(unreachable_pub, reason = "SeaORM's derives want public models")]
mod user {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "users")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: UserId,
        pub invite: Option<Id>,
    }

    impl ActiveModelBehavior for ActiveModel {}
}

#[expect(unreachable_pub, reason = "SeaORM's derives want public models")]
mod order {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "orders")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: OrderId,
        pub user_id: UserId,
        pub parent: Option<OrderId>,
        #[sea_orm(belongs_to, from = "user_id", to = "id")]
        pub user: HasOne<super::user::Entity>,
    }

    impl ActiveModelBehavior for ActiveModel {}
}

async fn check_rows(url: &str) -> Result<DatabaseConnection, DbErr> {
    let db = Database::connect(url).await?;
    let schema = Schema::new(db.get_database_backend());
    db.execute(&schema.create_table_from_entity(user::Entity)).await?;
    db.execute(&schema.create_table_from_entity(order::Entity)).await?;

    let user = user::Model { id: ID.into(), invite: Some(Id::new(i64::MAX as u64)) };
    let inserted = user::Entity::insert(user.clone().into_active_model()).exec(&db).await?;
    assert_eq!(inserted.last_insert_id, user.id);
    assert_eq!(user::Entity::find_by_id(user.id).one(&db).await?, Some(user.clone()));

    let new = |id, user_id| order::Model { id: OrderId::new(id), user_id, parent: None };
    let first = new(7, user.id).into_active_model().insert(&db).await?;
    let mut second = new(8, user.id).into_active_model().insert(&db).await?.into_active_model();
    second.parent = Set(Some(first.id));
    let second = second.update(&db).await?;
    assert_eq!((first.parent, second.parent), (None, Some(first.id)));

    let later = order::Entity::find().filter(order::Column::Id.gt(first.id));
    let joined = later.find_also_related(user::Entity).all(&db).await?;
    assert_eq!(joined, [(second, Some(user.clone()))]);
    let orders = order::Entity::find().order_by_asc(order::Column::Id).all(&db).await?;
    assert_eq!(orders.load_one(user::Entity, &db).await?, [Some(user.clone()), Some(user)]);

    let orphan = new(9, UserId::new(1)).into_active_model().insert(&db).await.unwrap_err();
    assert!(matches!(orphan.sql_err(), Some(SqlErr::ForeignKeyConstraintViolation(_))), "{orphan}");

    let too_high = user::Model { id: TOO_HIGH.into(), invite: None };
    assert!(too_high.into_active_model().insert(&db).await.is_err());
    assert_eq!(user::Entity::find().count(&db).await?, 1);
    db.execute_unprepared("INSERT INTO users VALUES (-1, NULL)").await?;
    assert_fails(user::Entity::find().all(&db).await, "the lowest ID is 0");
    Ok(db)
}

#[tokio::test]
async fn keys_on_sqlite() -> Result<(), DbErr> {
    check_rows("sqlite::memory:").await?.close().await
}

#[tokio::test]
#[ignore = "needs postgresql"]
async fn keys_on_postgres() -> Result<(), DbErr> {
    let server = testkit::postgres::PostgresServer::start();
    check_rows(&server.url()).await?.close().await
}
