//! Orders in SQLite files, split by gene.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Row};
use tickflake::{
    Id,
    route::{Gene, Shard},
};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Order {
    pub(crate) id: Id,
    pub(crate) user: Id,
    pub(crate) cents: u32,
}

pub(crate) struct Shop {
    dir: PathBuf,
    databases: Vec<Connection>,
    router: Gene,
}

impl Shop {
    pub(crate) fn create(dir: &Path, router: Gene) -> Result<Shop> {
        let mut shop = Shop { dir: dir.to_owned(), databases: vec![], router };
        shop.create_tables(router)?;
        Ok(shop)
    }

    /// Stores each order in its user's table.
    pub(crate) fn add(&self, orders: &[Order]) -> Result<()> {
        let transactions = self.databases.iter().map(Connection::unchecked_transaction);
        let transactions = transactions.collect::<rusqlite::Result<Vec<_>>>()?;
        for order in orders {
            self.insert(self.router.route(order.user.get()), order)?;
        }
        Ok(transactions.into_iter().try_for_each(|transaction| transaction.commit())?)
    }

    /// One query on one table, knowing only the order's ID.
    pub(crate) fn order(&self, id: Id) -> Result<Option<Order>> {
        let shard = self.router.route_id(id)?.ok_or("the order's ID has no gene")?;
        Ok(self.select(shard, "id = ?", id)?.pop())
    }

    /// One query on one table, knowing only the user's ID.
    pub(crate) fn orders_of(&self, user: Id) -> Result<Vec<Order>> {
        self.select(self.router.route(user.get()), "user = ?", user)
    }

    /// How many rows each table has.
    pub(crate) fn table_sizes(&self) -> Result<Vec<u32>> {
        let size = |shard: Shard| {
            let sql = format!("SELECT count(*) FROM orders_{}", shard.table());
            Ok(self.database(shard).query_row(&sql, [], |row| row.get(0))?)
        };
        self.router.shards().map(size).collect()
    }

    /// Carries out the plan from the present router to `new`, and counts the rows that moved.
    ///
    /// Nothing else may write meanwhile.
    pub(crate) fn reshard(&mut self, new: Gene) -> Result<usize> {
        self.create_tables(new)?;
        let mut moved = 0;
        for step in self.router.plan(&new)?.moves() {
            let (from, to) = (step.from(), step.to());
            let mut leaving = self.select(from, "id >= ?", Id::new(0))?;
            leaving.retain(|order| new.route(order.user.get()) == to);

            // The copy commits first, so a crash leaves a row in both tables, never in neither.
            let copy = self.database(to).unchecked_transaction()?;
            leaving.iter().try_for_each(|order| self.insert(to, order))?;
            copy.commit()?;

            let delete = self.database(from).unchecked_transaction()?;
            let sql = format!("DELETE FROM orders_{} WHERE id = ?", from.table());
            for order in &leaving {
                moved += delete.prepare_cached(&sql)?.execute([i64::try_from(order.id)?])?;
            }
            delete.commit()?;
        }
        self.router = new;
        Ok(moved)
    }

    fn create_tables(&mut self, router: Gene) -> Result<()> {
        for shard in router.shards() {
            let (database, table) = (shard.database(), shard.table());
            if database as usize == self.databases.len() {
                let connection = Connection::open(self.dir.join(format!("shop_{database}.db")))?;
                connection.set_prepared_statement_cache_capacity(64);
                self.databases.push(connection);
            }
            self.database(shard).execute_batch(&format!(
                "CREATE TABLE IF NOT EXISTS orders_{table}
                     (id INTEGER PRIMARY KEY, user INTEGER NOT NULL, cents INTEGER NOT NULL);
                 CREATE INDEX IF NOT EXISTS orders_{table}_by_user ON orders_{table} (user);"
            ))?;
        }
        Ok(())
    }

    fn insert(&self, shard: Shard, order: &Order) -> Result<()> {
        let sql = format!("INSERT INTO orders_{} VALUES (?, ?, ?)", shard.table());
        let values = (i64::try_from(order.id)?, i64::try_from(order.user)?, order.cents);
        self.database(shard).prepare_cached(&sql)?.execute(values)?;
        Ok(())
    }

    fn select(&self, shard: Shard, filter: &'static str, value: Id) -> Result<Vec<Order>> {
        let table = shard.table();
        let sql = format!("SELECT id, user, cents FROM orders_{table} WHERE {filter} ORDER BY id");
        let mut query = self.database(shard).prepare_cached(&sql)?;
        query.query_and_then([i64::try_from(value)?], read_order)?.collect()
    }

    fn database(&self, shard: Shard) -> &Connection {
        &self.databases[shard.database() as usize]
    }
}

fn read_order(row: &Row<'_>) -> Result<Order> {
    let (id, user, cents): (i64, i64, u32) = row.try_into()?;
    Ok(Order { id: id.try_into()?, user: user.try_into()?, cents })
}
