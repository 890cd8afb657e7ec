import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import pytest
from sqlalchemy import Column, MetaData, String, Table, create_engine, insert, make_url, select
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import StatementError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.schema import CreateTable
from support import Server, finish, program, script

import tickflake
from tickflake.pydantic import Id
from tickflake.sqlalchemy import IdType, new_id


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def url(request: pytest.FixtureRequest, server: Callable[[str], Server], tmp_path: Path) -> str:
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/shop.db"
    url, name = server(request.param).url.replace("postgres:", "postgresql+psycopg:"), tmp_path.name
    engine = create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return f"{url.rpartition('/')[0]}/{name}"


def test_rows_get_ids_and_genes(url: str, genes: tickflake.Generator) -> None:
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[int] = mapped_column(
            IdType, primary_key=True, default=new_id(gene_from="user_id", generator=genes)
        )
        user_id: Mapped[int] = mapped_column(IdType)

    engine = create_engine(url)
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add_all([first := Order(user_id=189), Order(user_id=7)])
        session.execute(insert(Order), [{"user_id": user} for user in range(300)])
        session.execute(insert(Order).values([{"user_id": 1}, {"user_id": 2}]))
        session.commit()
        rows = session.execute(select(Order.id, Order.user_id)).all()
        assert len(rows) == 304
        assert all(tickflake.decode(id, "gene").gene == user % 128 for id, user in rows)
        assert session.scalar(select(Order).where(Order.id == str(first.id))) is first
        with pytest.raises(StatementError, match="not float"):
            session.scalar(select(Order).where(Order.id == float(first.id)))
        with pytest.raises(StatementError, match="every row the same ID"):
            session.execute(insert(Order).from_select(["user_id"], select(Order.user_id)))
    engine.dispose()


def test_alembic_writes_a_plain_bigint_once(url: str, tmp_path: Path) -> None:
    def alembic(*args: str) -> str:
        return finish([program("alembic"), *args], cwd=tmp_path)

    env = f"""
        import sqlalchemy as sa
        from alembic import context
        from tickflake.sqlalchemy import IdType, new_id

        tables = sa.MetaData()
        sa.Table("orders", tables, sa.Column("id", IdType, primary_key=True, default=new_id()))
        with sa.create_engine({url!r}).begin() as connection:
            context.configure(connection, target_metadata=tables, compare_server_default=True)
            context.run_migrations()
    """
    alembic("init", "migrations")
    script(tmp_path / "migrations", env, "env.py")
    alembic("revision", "--autogenerate")
    [migration] = (tmp_path / "migrations" / "versions").glob("*.py")
    assert "sa.Column('id', sa.BigInteger(), autoincrement=False" in migration.read_text()
    alembic("upgrade", "head")
    assert "No new upgrade operations" in alembic("check")


def test_an_upsert_reports_no_wrong_key(url: str, ids: tickflake.Generator) -> None:
    key = Column("id", IdType, primary_key=True, default=new_id(generator=ids))
    tags = Table("tags", MetaData(), key, Column("name", String(9), unique=True))
    engine = create_engine(url)
    upsert = import_module(f"sqlalchemy.dialects.{engine.name}").insert(tags).values(name="a")
    if engine.name == "mysql":
        upserts = upsert.on_duplicate_key_update(name="a"), upsert.prefix_with("IGNORE")
    else:
        update = upsert.on_conflict_do_update(index_elements=["name"], set_={"name": "a"})
        upserts = update, upsert.on_conflict_do_nothing()
    with engine.begin() as db:
        tags.create(db)
        (id,) = db.execute(insert(tags).values(name="a")).inserted_primary_key
        for statement in upserts:
            result = db.execute(statement)
            with pytest.raises(tickflake.Error, match="returning"):
                _ = result.inserted_primary_key
        assert db.scalar(upserts[0].returning(key)) == db.scalar(select(key)) == id
    engine.dispose()


def test_sqlmodel_makes_a_bigint() -> None:
    from sqlmodel import Field, SQLModel

    class Order(SQLModel, table=True):
        id: Id = Field(default_factory=tickflake.next_id, primary_key=True)
        parent: Id | None = Field(default=None, foreign_key="order.id")
        count: int

    ddl = str(CreateTable(Order.__table__).compile(dialect=postgresql.dialect()))
    assert re.findall(r"\t[a-z]+ ([A-Z]+)", ddl) == ["BIGINT", "BIGINT", "INTEGER"]


def test_an_engines_url_names_the_store(server: Callable[[str], Server]) -> None:
    text = server("postgres").url.replace("postgres:", "postgresql+psycopg:")
    url = make_url(text).set(password="p@ss")
    tickflake.Store(url).create_assuming_unused()
    with tickflake.Generator(url) as ids:
        assert ids.next_id()
        assert "p%40ss" in ids._arguments()[0][0]
