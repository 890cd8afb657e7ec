//! The exit status of each mistake in a store's URL, side by side for every kind of server.

use std::{fs, path::Path, process::Command};

use crate::support::run;
use testkit::{
    free_port, mysql::MysqlServer, postgres::PostgresServer, redis::RedisServer, succeed,
};

/// Writes `NAME.pem` and `NAME.key`, for a certificate that signs itself.
fn certificate(dir: &Path, name: &str) {
    let line = format!(
        "req -x509 -newkey rsa:2048 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    );
    succeed(Command::new("openssl").args(line.split(' ')).current_dir(dir));
}

#[test]
#[ignore = "needs redis-server, postgresql, mariadb and openssl"]
fn the_same_mistake_gets_the_same_status_on_every_server() {
    let dir = tempfile::tempdir().unwrap();
    ["own", "other"].into_iter().for_each(|name| certificate(dir.path(), name));
    let [cert, key, other] =
        ["own.pem", "own.key", "other.pem"].map(|name| dir.path().join(name).display().to_string());

    let tls_port = free_port();
    let redis = RedisServer::with_config(&format!(
        "tls-port {tls_port}\ntls-cert-file {cert}\ntls-key-file {key}\ntls-auth-clients no\n\
         user ids on >s3cret ~* +@all"
    ));
    let postgres = PostgresServer::start();
    postgres.sql("CREATE ROLE ids SUPERUSER LOGIN PASSWORD 's3cret'");
    postgres.stop("fast");
    postgres.write("data/server.crt", &fs::read_to_string(&cert).unwrap());
    postgres.write("data/server.key", &fs::read_to_string(&key).unwrap());
    postgres.write("data/postgresql.auto.conf", "ssl = on");
    postgres.resume();
    let mysql =
        MysqlServer::with_options(&[&format!("--ssl-cert={cert}"), &format!("--ssl-key={key}")]);
    for host in ["localhost", "127.0.0.1"] {
        let user = format!("ids@'{host}'");
        mysql
            .sql(&format!("CREATE USER {user} IDENTIFIED BY 's3cret'; GRANT ALL ON *.* TO {user}"));
    }

    let servers = [
        ("redis", redis.port(), "0", format!("rediss://LOGIN:{tls_port}/0?ca")),
        ("postgres", postgres.port(), "postgres", "URL?sslmode=verify-ca&sslrootcert".to_owned()),
        ("mysql", mysql.port(), "test", "URL?ssl-mode=VERIFY_CA&ssl-ca".to_owned()),
    ];
    let statuses = servers.map(|(scheme, port, database, with_ca)| {
        let login = "ids:s3cret@127.0.0.1";
        let url = |port, database| format!("{scheme}://{login}:{port}/{database}");
        let good = url(u32::from(port), database);
        let with_ca = with_ca.replace("URL", &good).replace("LOGIN", login);
        [
            good.clone(),
            good.replace("s3cret", "s3cret2"),
            url(port.into(), "99"),
            url(free_port().into(), database),
            url(99_999, database),
            format!("{good}?sslmod=require"),
            format!("{with_ca}={other}"),
        ]
        .map(|url| {
            let [create, next] =
                [&["pool", "create", "--assume-unused"][..], &["next"]].map(|command| {
                    let ran = run(&[command, &["--store", &url]].concat());
                    assert!(!ran.stderr.contains("s3cret"));
                    eprint!("{scheme}, {:?}: {}", ran.status, ran.stderr);
                    ran.status.unwrap()
                });
            assert_eq!(create, next);
            next
        })
    });

    // Redis, PostgreSQL and MySQL.
    let expected = [
        ("no mistake", [0, 0, 0]),
        ("a wrong password", [1, 1, 1]),
        ("a wrong database", [2, 2, 2]),
        ("an unreachable host", [1, 1, 1]),
        ("a malformed URL", [2, 2, 2]),
        ("an unknown option", [2, 2, 2]),
        ("an untrusted certificate", [2, 2, 2]),
    ];
    let found = (0..).zip(expected).map(|(at, (what, _))| (what, statuses.map(|all| all[at])));
    assert_eq!(Vec::from_iter(found), expected);
}
