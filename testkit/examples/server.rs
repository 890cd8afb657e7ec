//! Starts a server for the tests of another language: `server postgres|mysql|redis|kubernetes`.
//!
//! It prints the store's URL, and stops the server when its standard input ends. For PostgreSQL,
//! the lines `crash` and `restart` do that, and each is echoed when it is done.

#[cfg(unix)]
fn main() {
    use std::{env, io};

    use testkit::{
        kubernetes::ApiServer, mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer,
    };

    fn serve(url: String, obey: impl Fn(&str)) {
        println!("{url}");
        for order in io::stdin().lines().map_while(Result::ok) {
            obey(&order);
            println!("{order}");
        }
    }

    let refuse = |order: &str| panic!("this server cannot {order}");
    match env::args().nth(1).unwrap_or_default().as_str() {
        "postgres" => {
            let server = PostgresServer::start();
            serve(server.url(), |order| match order {
                "crash" => server.stop("immediate"),
                "restart" => server.resume(),
                _ => refuse(order),
            });
        }
        "mysql" => serve(MysqlServer::start().url(), refuse),
        "redis" => serve(RedisServer::start().url(), refuse),
        "kubernetes" => serve(ApiServer::start().url("default", "admin-token"), refuse),
        kind => panic!("{kind:?} is not postgres, mysql, redis or kubernetes"),
    }
}

#[cfg(not(unix))]
fn main() {
    panic!("the servers run on Unix only");
}
