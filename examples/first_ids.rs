//! The manual's first example in Rust. To run it with a directory as the store:
//!
//! `TICKFLAKE_STORE_URL=file://$PWD/target/ids cargo run -p tickflake-examples --example first_ids`

use tickflake::Generator;

fn main() -> Result<(), tickflake::Error> {
    let ids = Generator::from_env()?; // leases a node from TICKFLAKE_STORE_URL
    for _ in 0..5 {
        println!("{}", ids.next_id()?);
    }
    ids.close()
}
