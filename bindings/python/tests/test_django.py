"""A real project, run through `manage.py` on each database."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from django_project import Project, shell
from support import PATIENCE, Server, finish, holders, started

import tickflake


@pytest.fixture(params=["sqlite3", "postgresql", "mysql"])
def project(
    request: pytest.FixtureRequest, tmp_path: Path, server: Callable[[str], Server]
) -> Project:
    return Project(tmp_path, request.param, server)


def test_migrate_makes_the_pool_in_the_database(project: Project) -> None:
    project.migrate()
    status = tickflake.Store(project.store).status()
    assert status.layout == tickflake.describe_layout("gene").spec
    assert "No changes" in project.manage("makemigrations", "--check")

    # The project shares that pool, so it cannot have a node that is held there.
    with tickflake.Generator(project.store, layout="gene", ttl=3, node=0) as rival:
        rival.next_id(1)
        project.tickflake["NODE"] = 0
        project.tickflake["CLAIM_TIMEOUT"] = 0
        assert "no node is free" in project.stderr(*shell("Customer.objects.create()"), status=1)
    del project.tickflake["NODE"], project.tickflake["CLAIM_TIMEOUT"]

    order = project.run("print(Customer.objects.create().order_set.create().id)")
    assert holders(project.store) == []
    dump = project.manage("dumpdata", "shop")
    assert json.loads(dump)[1]["pk"] == int(order)
    (project.dir / "dump.json").write_text(dump)
    project.manage("flush", "--no-input")
    project.manage("loaddata", "dump.json")
    assert project.manage("dumpdata", "shop") == dump


@pytest.mark.parametrize("options", [[], ["--parallel", "2"], ["--keepdb"]], ids=str)
def test_its_own_tests_use_and_drop_the_test_database(project: Project, options: list[str]) -> None:
    # A claim that had to wait for a new pool would fail.
    project.tickflake |= {"TTL": 600, "CLAIM_TIMEOUT": 60}
    project.manage("makemigrations", "shop")
    for _ in range(2 if "--keepdb" in options else 1):
        output = project.stderr("test", "--no-input", *options)
        assert "Ran 17 tests" in output
    assert ("Preserving" if "--keepdb" in options else "Destroying") in output
    assert tickflake.Store(project.store).status() is None


def test_what_browsers_are_sent(on_sqlite: Project) -> None:
    on_sqlite.manage("makemigrations", "shop")
    assert "Ran 10 tests" in on_sqlite.stderr("test", "shop.api_tests")


WIDE_MODEL = """
    from django.db import models

    columns = {f"column_{index}": models.IntegerField(default=0) for index in range(20)}
    Wide = type("Wide", (models.Model,), {"__module__": __name__, **columns})
"""
BULK_CREATE = """
from django.db import connection
from django.db.models import Value

if connection.vendor == "sqlite":
    import sqlite3

    # Builds differ in this limit, and a low one keeps the test short.
    connection.ensure_connection()
    connection.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
row_count = connection.features.max_query_params // 20 + 10
# With an expression, PostgreSQL gets one parameter for each value instead of each column.
rows = Wide.objects.bulk_create([Wide(column_0=Value(1)) for _ in range(row_count)])
assert sorted(Wide.objects.values_list("id", flat=True)) == [row.id for row in rows]
print(rows[0].id)
"""


@pytest.mark.parametrize("project", ["sqlite3", "postgresql"], indirect=True)
def test_bulk_create_counts_the_id_towards_the_parameter_limit(project: Project) -> None:
    if "postgresql" in project.database["ENGINE"]:
        project.database["OPTIONS"] = {"server_side_binding": True}
    project.tickflake = {"TTL": 600}
    tickflake.Store(project.store, ttl=600).create_assuming_unused()
    project.write("shop/models.py", WIDE_MODEL)
    project.write("urls.py", "urlpatterns = []")
    project.migrate()
    assert int(project.run(f"pass{BULK_CREATE}")) > 2**53


def test_the_manuals_example_gives_a_new_project_ids(tmp_path: Path) -> None:
    def manage(*args: str) -> str:
        return finish([sys.executable, "manage.py", *args], cwd=tmp_path)

    manual = (Path(__file__).parents[3] / "docs" / "django.md").read_text()
    settings, views = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    finish([sys.executable, "-m", "django", "startproject", "config", tmp_path])
    manage("startapp", "shop")
    for path, code in {
        "config/settings.py": f"INSTALLED_APPS += ['shop']\n{settings}",
        "config/urls.py": "import shop.views\nurlpatterns += [path('', shop.views.export_orders)]",
        "shop/models.py": "class Order(models.Model): pass",
        "shop/views.py": f"from shop.models import Order\n{views}",
    }.items():
        with (tmp_path / path).open("a") as file:
            file.write(code)
    manage("makemigrations", "shop")
    manage("migrate")
    request = "from django.test import Client; print(Client(HTTP_HOST='localhost').get('/').text)"
    body = json.loads(manage(*shell(f"Order.objects.create(); {request}")))
    assert body["ids"][0] > 2**53


def use_keys(project: Project, field: str) -> None:
    project.settings["DEFAULT_AUTO_FIELD"] = field
    models = """
        from django.db import models

        class Customer(models.Model):
            pass

        class Order(models.Model):
            customer = models.ForeignKey(Customer, models.CASCADE)
    """
    project.write("shop/models.py", models)


COUNTER, IDS = "django.db.models.BigAutoField", "tickflake.django.TickflakeField"
ADD_AN_ORDER = "print(Customer.objects.create().order_set.create().id)"


def test_a_counter_is_taken_over_and_given_back(project: Project) -> None:
    use_keys(project, COUNTER)
    project.migrate()
    first = int(project.run(ADD_AN_ORDER))
    use_keys(project, IDS)
    project.migrate()
    second = int(project.run(ADD_AN_ORDER))
    project.manage("migrate", "shop", "0001")
    use_keys(project, COUNTER)
    assert first == 1 < 2**53 < second < int(project.run(ADD_AN_ORDER))


def test_a_table_that_never_had_a_counter_gets_one(on_postgres: Project) -> None:
    use_keys(on_postgres, IDS)
    on_postgres.migrate()
    first = int(on_postgres.run(ADD_AN_ORDER))
    use_keys(on_postgres, COUNTER)
    on_postgres.migrate()
    assert 2**53 < first < int(on_postgres.run(ADD_AN_ORDER))


WORKER = """
    import django, select, sys
    django.setup()
    from django.db import transaction
    from shop.models import Customer

    def request():
        with transaction.atomic():
            return Customer.objects.create().order_set.create().id

    print(request(), flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        request()
    print(request())
"""


def test_no_request_fails_while_postgres_migrates_either_way(on_postgres: Project) -> None:
    def worker() -> object:
        return started([sys.executable, "worker.py"], cwd=on_postgres.dir, **on_postgres.env())

    # A stall of the machine would outlast a short lease, and fail a request by itself.
    on_postgres.tickflake["TTL"] = 600
    tickflake.Store(on_postgres.store, ttl=600).create_assuming_unused("gene")
    on_postgres.write("worker.py", WORKER)
    use_keys(on_postgres, COUNTER)
    on_postgres.migrate()
    with worker() as old:
        assert int(old.stdout.readline()) == 1
        use_keys(on_postgres, IDS)
        on_postgres.migrate()
        with worker() as new:
            assert int(new.stdout.readline()) > 2**53
            on_postgres.manage("migrate", "shop", "0001")
            for each in old, new:
                output, _ = each.communicate("\n", timeout=PATIENCE)
                assert (each.returncode, output.strip().isdigit()) == (0, True), output


def test_a_migration_of_the_last_release_still_describes_its_model(project: Project) -> None:
    models = """
        from django.db import models
        from tickflake.django import TickflakeField

        class Order(models.Model):
            id = TickflakeField(primary_key=True, prefix="ord")
            receipt = TickflakeField(null=True, editable=False, gene_from="id")
    """
    migration = """
        import tickflake.django
        from django.db import migrations

        class Migration(migrations.Migration):
            operations = [
                migrations.CreateModel(name='Order', fields=[
                    ('id', tickflake.django.TickflakeField(prefix='ord', primary_key=True, serialize=False)),
                    ('receipt', tickflake.django.TickflakeField(gene_from='id', null=True)),
                ]),
            ]
    """  # noqa: E501
    project.write("shop/models.py", models)
    project.write("shop/migrations/0001_initial.py", migration)
    project.write("urls.py", "urlpatterns = []")
    assert "No changes" in project.manage("makemigrations", "--check")
    project.manage("migrate")
    code = "o = Order.objects.create(); print(Order.objects.filter(id=o.id, receipt=o.receipt, receipt__gt=0).count())"  # noqa: E501
    assert project.run(code) == "1"


def test_migrations_keep_their_format(on_sqlite: Project) -> None:
    """Users' migrations and databases hold these names, so they can never change."""
    on_sqlite.migrate()
    written = (on_sqlite.dir / "shop" / "migrations" / "0001_initial.py").read_text()
    field = (
        "tickflake.django.TickflakeField(gene_from='customer_id', prefix='ord', primary_key=True"
    )
    assert f"{field}, serialize=False)" in written
    assert on_sqlite.manage("showmigrations", "tickflake").split() == [
        "tickflake",
        "[X]",
        "0001_initial",
    ]


def test_mistakes_are_found_by_checks(on_sqlite: Project) -> None:
    elsewhere = {"TICKFLAKE_STORE_URL": (on_sqlite.dir / "ids").as_uri()}
    assert "tickflake.E002" in on_sqlite.stderr("check", status=1, **elsewhere)
    first_id = "shell", "-c", "import tickflake; tickflake.next_id(1)"
    assert "must use the same store" in on_sqlite.stderr(*first_id, status=1, **elsewhere)
    for settings, words in [
        ({"LAYOUT": "gene", "DATABASE": "other"}, "tickflake.E001"),
        ({}, "tickflake.E004"),
        ({"LAYOUT": "gene", "KEYS": "short"}, "tickflake.E003"),
        ({"LAYOUT": "gene", "QUOTE_IDS": "False"}, "TICKFLAKE['QUOTE_IDS'] is 'False'"),
        ({"LAYUOT": "gene"}, "layuot"),
    ]:
        on_sqlite.tickflake = settings
        assert words in on_sqlite.stderr("check", status=1)


def test_a_generic_key_must_have_room_for_an_id(on_sqlite: Project) -> None:
    models = (on_sqlite.dir / "shop" / "models.py").read_text()
    note = """
from django.contrib.contenttypes.fields import GenericForeignKey

class Note(models.Model):
    content_type = models.ForeignKey("contenttypes.ContentType", models.CASCADE)
    object_id = models.{}
    about = GenericForeignKey()
"""
    for column in "PositiveIntegerField()", "CharField(max_length=10)":
        on_sqlite.write("shop/models.py", models + note.format(column))
        assert "tickflake.E007" in on_sqlite.stderr("check", status=1)
    on_sqlite.write("shop/models.py", models + note.format("PositiveBigIntegerField()"))
    on_sqlite.manage("check")


def test_an_app_that_overrides_the_default_key_is_named(on_sqlite: Project) -> None:
    use_keys(on_sqlite, IDS)
    assert "W002" not in on_sqlite.stderr("check")
    config = f"""
        from django.apps import AppConfig

        class ShopConfig(AppConfig):
            default_auto_field = "{COUNTER}"
            name = "shop"
    """
    on_sqlite.write("shop/apps.py", config)
    assert on_sqlite.stderr("check").count("(tickflake.W002)") == 1
    use_keys(on_sqlite, COUNTER)
    assert "W002" not in on_sqlite.stderr("check")
