//! An order service on 4 SQLite databases of 16 tables, which then doubles to 8 databases.
//!
//! Each order's ID carries a *gene*: a copy of the low bits of its user's ID. So either ID leads
//! straight to the row's table. The program checks everything that it prints.
//!
//! `cargo run -p tickflake-examples --example orders --features sqlite`

mod shop;

use std::{collections::HashMap, time::Duration};

use shop::{Order, Shop};
use tickflake::{Generator, Id, Layout, ManualClock, route::Gene};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USERS: usize = 100_000;
const ORDERS: usize = 100_000;

fn main() -> Result<()> {
    let orders = place_orders(&sign_up_users()?)?;

    let dir = tempfile::tempdir()?;
    let (small, large) = (Gene::new(Layout::GENE, 4, 16)?, Gene::new(Layout::GENE, 8, 16)?);
    let mut shop = Shop::create(dir.path(), small)?;
    shop.add(&orders)?;
    println!("wrote {ORDERS} orders to 4 databases of 16 tables");
    check_balance(&shop)?;
    check_reads(&shop, &orders)?;

    let planned = small.plan(&large)?.moved();
    let moved = shop.reshard(large)? as f64 / ORDERS as f64;
    assert!((moved - planned).abs() < 0.01, "{moved} of the rows moved, not {planned}");
    println!(
        "doubled to 8 databases: the plan moves {:.1}% of the keys, and {:.1}% of the rows moved",
        100.0 * planned,
        100.0 * moved
    );
    check_balance(&shop)?;
    check_reads(&shop, &orders)
}

/// Replays sign-ups that come seconds apart. That is the hard case: a sequence that began every
/// tick at 0 would give all these users the same gene, and all their orders one table.
fn sign_up_users() -> Result<Vec<Id>> {
    let clock = ManualClock::new(1_735_689_600_000);
    let ids = Generator::builder().node(1).clock(clock.clone()).build()?;
    let sign_up = |_| {
        clock.advance(Duration::from_secs(5));
        Ok(ids.next_id()?)
    };
    (0..USERS).map(sign_up).collect()
}

fn place_orders(users: &[Id]) -> Result<Vec<Order>> {
    let ids = Generator::builder().layout(Layout::GENE).node(2).build()?;
    let mut rng = fastrand::Rng::with_seed(1);
    let place = |_| {
        let user = users[rng.usize(..users.len())];
        Ok(Order { id: ids.next_id_for(user.get())?, user, cents: rng.u32(100..50_000) })
    };
    (0..ORDERS).map(place).collect()
}

fn check_balance(shop: &Shop) -> Result<()> {
    let mut sizes = shop.table_sizes()?;
    assert_eq!(sizes.iter().sum::<u32>() as usize, ORDERS, "rows were lost or doubled");

    sizes.sort_unstable();
    let (tables, least, most) = (sizes.len(), sizes[0], sizes[sizes.len() - 1]);
    let of_mean = |size| f64::from(size) * tables as f64 / ORDERS as f64;
    // Chance alone makes a table of this size vary by 4 to 5%.
    assert!(of_mean(least) > 0.8 && of_mean(most) < 1.2, "the tables are uneven: {sizes:?}");
    println!("  {tables} tables hold {least} to {most} rows each: max/mean {:.2}", of_mean(most));
    Ok(())
}

fn check_reads(shop: &Shop, orders: &[Order]) -> Result<()> {
    let mut by_user: HashMap<Id, Vec<Order>> = HashMap::new();
    for &order in orders {
        assert_eq!(shop.order(order.id)?, Some(order));
        by_user.entry(order.user).or_default().push(order);
    }
    println!("  found all {ORDERS} orders by order ID, in one table each");

    for (&user, placed) in &by_user {
        assert_eq!(&shop.orders_of(user)?, placed);
    }
    println!("  found the orders of all {} buyers by user ID, in one table each", by_user.len());
    Ok(())
}
