"""The pool is where Django's own connection goes, or a check fails."""

import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from django_project import Project, shell
from support import Server, failure, node_of, outputs

import tickflake

Servers = Callable[[str], Server]

PASSWORD = "p@ss/w:rd?#&%41 +é"
OWN_URL = "from tickflake.django import _settings; print(_settings.store())"


def test_migrate_keeps_the_wait_of_a_new_pool(on_postgres: Project) -> None:
    on_postgres.tickflake["TTL"] = 600
    on_postgres.manage("migrate", "tickflake")
    assert tickflake.Store(on_postgres.store).status().wait > 500


def test_a_password_stays_text(tmp_path: Path, server: Servers) -> None:
    for vendor, grant in [
        ("postgresql", f"CREATE USER odd SUPERUSER PASSWORD '{PASSWORD}'"),
        ("mysql", f"GRANT ALL ON *.* TO odd@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'"),
    ]:
        project = Project(tmp_path / vendor, vendor, server)
        project.on_server(grant)
        project.database |= {"USER": "odd", "PASSWORD": PASSWORD}
        project.manage("migrate", "tickflake")
        assert tickflake.Store(project.store).status()


@pytest.mark.parametrize("way", ["PGPORT", "PGSERVICE", "service"])
def test_libpqs_other_settings(on_postgres: Project, way: str) -> None:
    database, dir = on_postgres.database, on_postgres.dir
    port, env = database.pop("PORT"), {"PGSERVICEFILE": str(dir / "services")}
    if way == "PGPORT":
        env[way] = str(port)
    else:
        on_postgres.write("services", f"[shop]\nhost={database.pop('HOST')}\nport={port}\n")
        on_postgres.write("passwords", "*:*:*:*:hunter2\n")
        (dir / "passwords").chmod(0o600)
        database["OPTIONS"] = {"passfile": str(dir / "passwords")}
        (env if way == "PGSERVICE" else database["OPTIONS"])[way] = "shop"
        assert "password=hunter2" in on_postgres.run(OWN_URL, **env)
    on_postgres.manage("migrate", "tickflake", **env)
    assert tickflake.Store(on_postgres.store).status()


def test_an_option_file_that_includes_others(tmp_path: Path, server: Servers) -> None:
    project = Project(tmp_path, "mysql", server)
    project.on_server("GRANT ALL ON *.* TO included@'127.0.0.1' IDENTIFIED BY 'a#b'")
    host, port, _ = map(project.database.pop, ("HOST", "PORT", "USER"))
    (project.dir / "conf.d").mkdir()
    # MariaDB's client reads only the file of this name there.
    project.write("conf.d/my.cnf", '[client]\nuser=included\npassword="a#b"\n')
    own = f"[client]\nhost={host}\nport={port}\npassword=old"
    project.write("my.cnf", f"{own}\n!includedir {project.dir}/conf.d\n")
    project.database["OPTIONS"] = {"read_default_file": str(project.dir / "my.cnf")}
    project.manage("migrate", "tickflake")
    assert tickflake.Store(project.store).status()


def test_the_pool_may_be_elsewhere(on_sqlite: Project, server: Servers) -> None:
    url = server("redis").url
    tickflake.Store(url, pool="shop", ttl=3, separate=True).create_assuming_unused("gene")
    on_sqlite.tickflake |= {"STORE": url, "POOL": "shop", "SEPARATE": True, "NODE": 3}
    on_sqlite.migrate()
    assert node_of(on_sqlite.run("print(Customer.objects.create().id)"), "gene") == 3
    assert tickflake.Store(on_sqlite.store).status() is None


def test_tests_on_a_real_database_lease_from_its_pool(on_postgres: Project) -> None:
    on_postgres.migrate()
    is_leased = f"assert tickflake.Store({on_postgres.store!r}).status().holders"
    in_a_shell = "import django.test.utils as u, tickflake; u.setup_test_environment()"
    on_postgres.run(f"{in_a_shell}; tickflake.next_id(1); {is_leased}")

    tests = f"""
        import pytest, tickflake
        from shop.models import Customer

        @pytest.fixture(scope="session")
        def django_db_setup():
            pass

        def test_while_the_database_is_blocked():
            tickflake.next_id(1)
            assert not tickflake.Store({on_postgres.store!r}).status().holders

        def test_once_it_is_open(django_db_blocker):
            with django_db_blocker.unblock():
                Customer.objects.exists()
                Customer.objects.create()
            {is_leased}
    """
    on_postgres.write("test_real.py", tests)
    assert "2 passed" in on_postgres.python("-m", "pytest", "test_real.py")


def test_pytest_django_keeps_to_its_own_databases(on_postgres: Project) -> None:
    on_postgres.tickflake |= {"TTL": 600, "CLAIM_TIMEOUT": 60}
    output = on_postgres.python("-m", "pytest", "shop/tests.py", "--no-migrations")
    assert "warning" not in output
    assert tickflake.Store(on_postgres.store).status() is None


def test_a_second_database_with_a_pool(
    on_postgres: Project, tmp_path: Path, server: Servers
) -> None:
    other = Project(tmp_path / "other", "postgresql", server)
    on_postgres.write("routers.py", "class Other:\n  def db_for_write(*_, **__): return 'other'")
    on_postgres.settings["DATABASE_ROUTERS"] = ["routers.Other"]
    on_postgres.databases["other"] = other.database
    on_postgres.manage("check")

    tickflake.Store(other.store).create("gene")
    assert "tickflake.E005" in on_postgres.stderr("check", status=1)
    assert "a pool of its own" in on_postgres.stderr(*shell("Customer.objects.create()"), status=1)
    on_postgres.databases["default"] = other.database
    on_postgres.manage("check")


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a mount namespace")
def test_a_sqlite_file_that_is_mounted_by_itself(on_sqlite: Project) -> None:
    file = on_sqlite.dir / "my shop.db"
    file.touch()
    on_sqlite.database["NAME"] = str(file)
    mounted = 'mount --bind "$1" "$1" && exec "$2" -m django check'
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        mounted,
        "-",
        file,
        sys.executable,
    ]
    assert "tickflake.E006" in failure(command, cwd=on_sqlite.dir, **on_sqlite.env())


@pytest.mark.parametrize("place", ["STORE", "DATABASE"])
def test_the_error_page_shows_no_password(on_postgres: Project, place: str) -> None:
    on_postgres.database |= {"NAME": "missing", "PASSWORD": "hunter2"}
    if place == "STORE":
        url = on_postgres.store.replace("@", ":hunter2@") + "_missing"
        on_postgres.tickflake |= {"STORE": url, "CLAIM_TIMEOUT": 0}
    page = """
        import django, sys, tickflake
        from django.views.debug import ExceptionReporter

        django.setup()
        try:
            tickflake.next_id(1)
        except tickflake.Error:
            print(ExceptionReporter(None, *sys.exc_info()).get_traceback_html())
    """
    on_postgres.write("page.py", page)
    html, log = outputs([sys.executable, "page.py"], cwd=on_postgres.dir, **on_postgres.env())
    assert "TICKFLAKE" in html
    assert "hunter2" not in html + log
