//! The `diesel2` feature.

use diesel::{connection::SimpleConnection, prelude::*};
use tickflake::{Id, TypedId};

use crate::{ID, TOO_HIGH, assert_fails};

diesel::table! { users (id) { id -> BigInt, invite -> Nullable<BigInt> } }
diesel::table! { orders (id) { id -> BigInt, user_id -> BigInt, parent -> Nullable<BigInt> } }
diesel::joinable!(orders -> users (user_id));
diesel::allow_tables_to_appear_in_same_query!(orders, users);

const TABLES: &str = "
    CREATE TABLE users (id BIGINT PRIMARY KEY, invite BIGINT);
    CREATE TABLE orders (
        id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, parent BIGINT,
        FOREIGN KEY (user_id) REFERENCES users (id)
    );";

#[derive(Debug, PartialEq, Identifiable, Insertable, Queryable)]
struct User {
    id: TypedId<User>,
    invite: Option<Id>,
}

#[derive(Debug, PartialEq, AsChangeset, Associations, Identifiable, Insertable, Queryable)]
#[diesel(belongs_to(User))]
struct Order {
    id: TypedId<Order>,
    user_id: TypedId<User>,
    parent: Option<TypedId<Order>>,
}

/// A macro, since the bounds for a function over every backend would fill a page.
macro_rules! check_rows {
    ($db:ident) => {
        $db.batch_execute(TABLES).unwrap();
        let user = User { id: ID.into(), invite: Some(Id::new(i64::MAX as u64)) };
        let mut order = Order { id: TypedId::new(7), user_id: user.id, parent: None };
        diesel::insert_into(users::table).values(&user).execute($db).unwrap();
        diesel::insert_into(orders::table).values(&order).execute($db).unwrap();
        assert_eq!(users::table.find(ID).first::<User>($db).unwrap(), user);
        assert_eq!(Order::belonging_to(&user).first::<Order>($db).unwrap(), order);

        order.parent = Some(order.id);
        diesel::update(&order).set(&order).execute($db).unwrap();
        let joined = orders::table.inner_join(users::table).filter(users::id.eq_any([user.id]));
        assert_eq!(joined.first::<(Order, User)>($db).unwrap(), (order, user));

        let too_high = User { id: TOO_HIGH.into(), invite: None };
        assert_fails(diesel::insert_into(users::table).values(too_high).execute($db), "not fit");
        $db.batch_execute("INSERT INTO users VALUES (-1, NULL)").unwrap();
        assert_fails(users::table.load::<User>($db), "the lowest ID is 0");
    };
}

#[test]
fn rows_on_sqlite() {
    let db = &mut SqliteConnection::establish(":memory:").unwrap();
    check_rows!(db);
}

#[test]
#[ignore = "needs postgresql"]
fn rows_on_postgres() {
    let server = testkit::postgres::PostgresServer::start();
    let db = &mut PgConnection::establish(&server.url()).unwrap();
    check_rows!(db);
}

#[test]
#[ignore = "needs mariadb-server-core"]
fn rows_on_mysql() {
    let server = testkit::mysql::MysqlServer::start();
    let db = &mut MysqlConnection::establish(&server.url()).unwrap();
    check_rows!(db);
}
