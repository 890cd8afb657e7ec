"""A copy of `project/`, run through `manage.py`."""

import json
import secrets
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from textwrap import dedent
from typing import Any
from urllib.parse import urlsplit

from support import KEYS, Server, finish, outputs


def shell(code: str) -> list[str]:
    """The arguments of `manage.py` that run `code` with the shop's models."""
    return ["shell", "-v0", "-c", f"from shop.models import *; {code}"]


class Project:
    def __init__(self, dir: Path, vendor: str, server: Callable[[str], Server]) -> None:
        self.dir = shutil.copytree(Path(__file__).with_name("project"), dir / "project")
        self.tickflake: dict[str, Any] = {"LAYOUT": "gene", "KEYS": KEYS, "TTL": 3}
        self.settings: dict[str, Any] = {}
        self.database = {"ENGINE": f"django.db.backends.{vendor}", "NAME": str(dir / "shop.db")}
        self.databases = {"default": self.database}
        self.store = (dir / "shop.db.tickflake").as_uri()
        if vendor != "sqlite3":
            self._server = server({"postgresql": "postgres"}.get(vendor, vendor)).url
            url, name = urlsplit(self._server), f"shop_{secrets.token_hex(4)}"
            self.database |= {"NAME": name, "USER": url.username, "HOST": url.hostname}
            self.database["PORT"] = url.port
            self.store = url._replace(path=name).geturl()
            self.on_server(f"CREATE DATABASE {name}")

    def on_server(self, statement: str) -> None:
        # Some runs of the tests install no framework.
        from sqlalchemy import create_engine

        url = self._server.replace("postgres:", "postgresql+psycopg:")
        engine = create_engine(url, isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql(statement.replace("%", "%%"))
        engine.dispose()

    def env(self) -> dict[str, str]:
        settings = {"DATABASES": self.databases, "TICKFLAKE": self.tickflake, **self.settings}
        return {"SHOP_SETTINGS": json.dumps(settings), "DJANGO_SETTINGS_MODULE": "settings"}

    def python(self, *args: str, **env: str) -> str:
        return finish([sys.executable, *args], cwd=self.dir, **self.env(), **env)

    def manage(self, *args: str, **env: str) -> str:
        return self.python("-m", "django", *args, **env)

    def run(self, code: str, **env: str) -> str:
        return self.manage(*shell(code), **env)

    def stderr(self, *args: str, status: int = 0, **env: str) -> str:
        """Like `manage`, for what Django reports there: errors, and the course of its tests."""
        command = [sys.executable, "-m", "django", *args]
        return outputs(command, status=status, cwd=self.dir, **self.env(), **env)[1]

    def migrate(self) -> None:
        self.manage("makemigrations", "shop")
        self.manage("migrate")

    def write(self, path: str, text: str) -> None:
        (self.dir / path).write_text(dedent(text))
