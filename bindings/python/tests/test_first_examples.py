"""Teams that each copy the first example of their own page, and share one database."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import BUILD, Server, finish, node_of

import tickflake

ROOT = Path(__file__).parents[3]
PLACEHOLDER = "postgres://USER:PASSWORD@HOST/DATABASE"
COPIES = 3


def first(language: str, page: str) -> str:
    return re.search(rf"```{language}\b.*\n((?s:.*?))```", (ROOT / page).read_text())[1]


def commands(dir: Path, url: str) -> dict[str, list[object]]:
    """The command of each language, which prints IDs at the start of its lines."""
    # Cargo has built this one already.
    rust = (ROOT / "examples/first_ids.rs").read_text()
    assert all(first("rust", page) in rust for page in ("README.md", "docs/tutorial.md"))

    (dir / "node_modules").mkdir()
    (dir / "node_modules/tickflake").symlink_to(ROOT / "bindings/node")
    node = first("js", "docs/node.md").replace(PLACEHOLDER, url) + "console.log(id);"
    (dir / "example.mjs").write_text(node)

    shell = first("sh", "docs/cli.md").replace(PLACEHOLDER, url)

    install = first("sh", "docs/sql-ids.md").strip().replace(" shop", f" {url}")
    table = first("sql", "docs/sql-ids.md").replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS")
    insert = "INSERT INTO orders SELECT FROM generate_series(1, 100) RETURNING id"
    insert = f'psql -qtA -v ON_ERROR_STOP=1 {url} -c "{table}" -c "{insert}"'
    # If a member has just made the pool, the script says that inserts fail until that opens.
    sql = f"{install}; until {insert}; do sleep 1; done"
    python = first("python", "docs/python.md").replace(PLACEHOLDER, url)
    return {
        "rust": [BUILD / "examples/first_ids"],
        "python": [sys.executable, "-c", python],
        "node": ["node", dir / "example.mjs"],
        "shell": ["sh", "-ec", shell],
        "sql": ["sh", "-ec", sql],
    }


def test_they_share_one_pool_and_repeat_no_id_through_restarts(tmp_path: Path) -> None:
    database = Server("postgres")
    env = {"TICKFLAKE_STORE_URL": database.url, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    programs = commands(tmp_path, database.url)

    def ids_of(language: str) -> list[int]:
        printed = finish(programs[language], **env)
        ids = [int(id) for id in re.findall(r"^\d{19}\b", printed, re.MULTILINE)]
        assert ids, printed
        # The highest node is the database's, and nobody else's.
        assert {node_of(id) == 1023 for id in ids} == {language == "sql"}
        return ids

    together = ["sql", *[name for name in programs if name != "sql"] * COPIES]
    issued: list[int] = []
    try:
        with ThreadPoolExecutor(len(together)) as threads:
            for round in range(3):
                if round > 0:
                    database.order("crash")
                    database.order("restart")
                for ids in threads.map(ids_of, together):
                    issued += ids
        assert tickflake.Store(database.url).list() == ["default"]
    finally:
        database.stop()
    assert len(set(issued)) == len(issued)
