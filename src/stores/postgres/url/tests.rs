use super::{Endpoint, Mode::*, node::as_strict_as_node};

fn read(url: &str, variables: &[(&str, &str)]) -> Endpoint {
    let variable = |name: &str| Some(variables.iter().find(|(key, _)| *key == name)?.1.to_owned());
    Endpoint::read(url, variable).unwrap_or_else(|why| panic!("{url}: {why}"))
}

#[test]
fn the_usual_urls_are_read_as_libpq_reads_them() {
    let cases = [
        ("PostgreSQL://a:p%40@db/shop\n", "db:5432", Prefer),
        ("postgres://a@[::1]:7,b/shop?sslmode=require", "[::1]:7, b:5432", Require),
        ("postgres://db?sslmode=require&sslrootcert=/ca", "db:5432", VerifyCa),
        ("postgres://db?sslmode=require&sslrootcert=system", "db:5432", VerifyFull),
        ("postgres://db?sslrootcert=/ca&connect_timeout=3", "db:5432", VerifyFull),
        ("postgres://a@ignored:7/shop?host=db&pgbouncer=true", "db:7", Prefer),
        ("postgres://a@/shop?host=db&port=7", "db:7", Prefer),
        ("postgres://a@db/shop?port=7", "db:7", Prefer),
        ("postgres://a@/shop?host=a,::1,c&port=1,,3", "a:1, [::1]:5432, c:3", Prefer),
        ("postgres://db/shop?hostaddr=127.0.0.2&gssencmode=disable", "127.0.0.2:5432", Prefer),
        ("postgres://%2Frun%2Fpg:7/shop?user=me@example.com", "/run/pg/.s.PGSQL.7", Prefer),
    ];
    for (url, place, mode) in cases {
        let endpoint = read(url, &[]);
        assert_eq!((endpoint.to_string(), endpoint.mode), (format!("PostgreSQL at {place}"), mode));
    }
}

#[test]
fn no_host_means_the_local_socket_or_on_windows_localhost() {
    let place = if cfg!(windows) { " localhost:5432" } else { "/.s.PGSQL.5432" };
    assert!(read("postgres://a@/shop", &[]).to_string().ends_with(place));
}

#[test]
fn other_libraries_urls_keep_their_meaning() {
    let cases = [
        // SQLAlchemy
        (
            "postgresql+psycopg://a@/shop?host=a:1&host=b&target_session_attrs=primary",
            "a:1, b:5432",
            Prefer,
        ),
        (
            "postgresql+asyncpg://db/shop?ssl=verify-full&prepared_statement_cache_size=0",
            "db:5432",
            VerifyFull,
        ),
        (
            "postgresql+pg8000://a@/shop?unix_sock=/cloudsql/p:r:i/.s.PGSQL.5432",
            "/cloudsql/p:r:i/.s.PGSQL.5432",
            Prefer,
        ),
        // Prisma
        (
            "postgresql://db/shop?schema=public&connection_limit=1&pool_timeout=15",
            "db:5432",
            Prefer,
        ),
        ("postgresql://db/shop?sslaccept=strict&sslmode=require", "db:5432", VerifyFull),
        // Rails, Django and sqlx
        (
            "postgres://db/shop?pool=5&encoding=unicode&variables[statement_timeout]=5s",
            "db:5432",
            Prefer,
        ),
        ("postgis://db/shop?conn_max_age=60&currentSchema=app&ssl=true", "db:5432", Require),
        (
            "postgres://db/shop?ssl-mode=verify-ca&ssl-root-cert=/ca&options[geqo]=off",
            "db:5432",
            VerifyCa,
        ),
        // Neon and Supabase
        (
            "postgresql://db/shop?sslmode=require&channel_binding=require&options=endpoint%3Dep",
            "db:5432",
            Require,
        ),
        (
            "postgres://a.b:p@db:6543/postgres?sslmode=require&supa=base-pooler.x",
            "db:6543",
            Require,
        ),
    ];
    for (url, place, mode) in cases {
        let endpoint = read(url, &[]);
        assert_eq!((endpoint.to_string(), endpoint.mode), (format!("PostgreSQL at {place}"), mode));
    }
    let options = |url| read(url, &[]).config.get_options().map(str::to_owned);
    assert_eq!(options("postgres://db?options=endpoint%3Dep").as_deref(), Some("endpoint=ep"));
    assert_eq!(options("postgres://db?options[search_path]=a,%20b"), None);
}

#[test]
fn variables_fill_in_the_login_and_move_only_a_url_with_no_host() {
    let variables = [
        ("PGPASSWORD", "theirs"),
        ("PGSSLMODE", "verify-full"),
        ("PGHOST", "other"),
        ("PGPORT", "7"),
        ("PGDATABASE", "shop"),
    ];
    let summary = |url| {
        let endpoint = read(url, &variables);
        let password = String::from_utf8_lossy(endpoint.config.get_password().unwrap());
        format!("{endpoint} {password} {:?} {:?}", endpoint.config.get_dbname(), endpoint.mode)
    };
    assert_eq!(summary("postgres://"), r#"PostgreSQL at other:7 theirs Some("shop") VerifyFull"#);
    assert_eq!(
        summary("postgres://a:own@db?sslmode=disable"),
        "PostgreSQL at db:5432 own None Disable"
    );
}

#[test]
fn variables_select_the_server_for_every_form_of_url_without_a_host() {
    let address = [("PGHOSTADDR", "127.0.0.2"), ("PGPORT", "7")];
    let name = [("PGHOST", "db"), ("PGPORT", "7")];
    for (url, variables, expected) in [
        ("postgres:///shop", address, "127.0.0.2:7"),
        ("postgres:///shop?host=", address, "127.0.0.2:7"),
        ("postgres://:8/shop", address, "127.0.0.2:8"),
        ("postgres://:8/shop", name, "db:8"),
        ("postgres:///shop", [("PGHOST", "a,b"), ("PGHOSTADDR", ",::1")], "a:5432, [::1]:5432"),
        ("postgres://own/shop", address, "own:5432"),
    ] {
        assert_eq!(read(url, &variables).to_string(), format!("PostgreSQL at {expected}"), "{url}");
    }
}

#[test]
fn each_option_added_in_libpq_18_is_accepted_or_rejected_by_name() {
    read(
        "postgres://db?min_protocol_version=3.0&max_protocol_version=latest&sslkeylogfile=/k",
        &[],
    );
    for name in [
        "min_protocol_version",
        "oauth_issuer",
        "oauth_client_id",
        "oauth_client_secret",
        "oauth_scope",
        "scram_client_key",
        "scram_server_key",
    ] {
        let message =
            Endpoint::read(&format!("postgres://db?{name}=hunter2"), |_| None).err().unwrap();
        assert!(message.starts_with(&format!("the option {name:?}")), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_variable_neither_weakens_tls_nor_makes_it_required() {
    let mode = |url, variables| read(url, variables).mode;
    assert_eq!(mode("postgres://db?sslrootcert=/ca", &[("PGSSLMODE", "require")]), VerifyFull);
    assert_eq!(mode("postgres://db", &[("PGSSLMODE", "disable")]), Prefer);
    assert_eq!(mode("postgres://db", &[("PGSSLROOTCERT", "/ca")]), Prefer);
    assert_eq!(mode("postgres://db?sslmode=require", &[("PGSSLROOTCERT", "/ca")]), VerifyCa);
}

#[test]
fn what_makes_libpq_stricter_makes_a_member_stricter() {
    let home = tempfile::tempdir().unwrap();
    let own = home.path().join(if cfg!(windows) { "postgresql" } else { ".postgresql" });
    std::fs::create_dir(&own).unwrap();
    std::fs::write(own.join("root.crt"), "").unwrap();
    let at_home = ["HOME", "APPDATA"].map(|name| (name, home.path().to_str().unwrap()));
    for (options, mode, has_ca) in [
        ("", Prefer, false),
        ("sslmode=no-verify", Require, false),
        ("sslmode=require", VerifyCa, true),
        ("ssl=true", VerifyCa, true),
        ("sslmode=verify-full", VerifyFull, true),
        ("sslmode=require&sslrootcert=system", VerifyFull, false),
    ] {
        let endpoint = read(&format!("postgres://db?{options}"), &at_home);
        let expected = (mode, has_ca.then(|| own.join("root.crt")));
        assert_eq!((endpoint.mode, endpoint.ca), expected, "{options}");
    }

    let mode = |url, variables| read(url, variables).mode;
    assert_eq!(mode("postgres://db", &[("PGREQUIRESSL", "1")]), Require);
    assert_eq!(mode("postgres://db", &[("PGREQUIRESSL", "0")]), Prefer);
    assert_eq!(mode("postgres://db?sslmode=disable", &[("PGREQUIRESSL", "1")]), Disable);
    assert_eq!(mode("postgres://db", &[("PGSSLROOTCERT", "system")]), VerifyFull);
    assert_eq!(mode("postgres://db?ssl=true", &[("PGSSLROOTCERT", "/ca")]), VerifyCa);
    assert_eq!(mode("postgres://db?sslmode=require", &[("PGSERVICE", "shop")]), Require);
}

#[test]
fn a_variable_that_asks_for_a_check_we_cannot_make_is_refused_by_name() {
    for (name, value) in [
        ("PGSSLMODE", "verify_everything"),
        ("PGSSLCRLDIR", "/lists"),
        ("PGSSLMINPROTOCOLVERSION", "TLSv1.3"),
        ("PGSSLCERTMODE", "require"),
        ("PGGSSENCMODE", "require"),
        ("PGREQUIREAUTH", "scram-sha-256"),
        ("PGREQUIREPEER", "postgres"),
        ("PGMINPROTOCOLVERSION", "3.2"),
        ("PGSERVICE", "shop"),
    ] {
        let variable = |asked: &str| (asked == name).then(|| value.to_owned());
        let why = Endpoint::read("postgres://db/shop", variable).err().unwrap();
        assert!(why.contains(name), "{why}");
    }
}

#[test]
fn in_node_a_server_is_verified_wherever_pg_verifies_it() {
    for (options, variable, mode) in [
        ("", None, Prefer),
        ("", Some("prefer"), VerifyFull),
        ("?sslmode=disable", Some("require"), Disable),
        ("?sslmode=prefer", None, VerifyFull),
        ("?sslmode=require\n", None, VerifyFull),
        ("?sslmode=verify-ca&sslrootcert=/ca", None, VerifyFull),
        ("?ssl=true", None, VerifyFull),
        ("?ssl=0", None, Disable),
        ("?sslcert=/cert&sslkey=/key", None, VerifyFull),
        ("?sslmode=no-verify", None, Require),
        ("?sslmode=require&uselibpqcompat=true", None, Require),
        ("?sslmode=prefer&uselibpqcompat=true", None, Require),
        ("?ssl=true&uselibpqcompat=true", None, VerifyFull),
        ("?sslmode=require&sslaccept=accept_invalid_certs", None, Require),
    ] {
        let url = as_strict_as_node(&format!("postgres://db/shop{options}"), variable);
        assert_eq!(read(&url, &[]).mode, mode, "{options}");
    }
    assert_eq!(as_strict_as_node("redis://db", Some("require")), "redis://db");
}
