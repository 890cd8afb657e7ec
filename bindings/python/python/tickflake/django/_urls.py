"""The URL of the server that one of Django's connections goes to.

Drivers fill in their settings from variables and files, so each is asked where it really connected.
"""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

_ALREADY_READ = {"passfile", "service", "servicefile"}

# What mysqlclient takes for its own sessions. Every other option is passed on, for the library to
# honour or to refuse by name.
_MYSQLCLIENTS_OWN = {"auth_plugin", "client_flag", "conv", "cursorclass", "use_unicode"}
_MYSQL_ALIASES = {"db": "database", "passwd": "password"}
_USUAL_OPTION_FILES = ("/etc/my.cnf", "/etc/mysql/my.cnf", "~/.my.cnf")
# As in MySQL's client.
_MAX_INCLUDE_DEPTH = 10


def postgres(connection: Any) -> str:
    given = connection.get_connection_params()
    # A connection of its own, since Django's may not be used from a coroutine.
    with closing(connection.Database.connect(**given)) as raw:
        info = raw.info
        # psycopg 3, or else 2.
        read = info.get_parameters() if hasattr(info, "get_parameters") else info.dsn_parameters
        options = {"host": info.host, "port": info.port, "sslmode": "prefer", **read}
        options |= {"dbname": info.dbname, "user": info.user, "password": info.password}

    # psycopg 3 gives libpq one address at a time. The pool must follow a failover to the others.
    def named(name: str) -> Any:
        return given.get(name) or os.environ.get(f"PG{name.upper()}")

    if named("host") or named("hostaddr"):
        options |= {"host": named("host") or options["host"], "hostaddr": named("hostaddr")}
        options["port"] = named("port") or options["port"]
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        role = role.replace("\\", "\\\\").replace(" ", "\\ ")
        options["options"] = f"{options.get('options', '')} -c role={role}".strip()
    return f"postgres://?{_query(options, _ALREADY_READ)}"


def mysql(connection: Any) -> str:
    given = connection.get_connection_params()
    with closing(connection.Database.connect(**given)) as raw, closing(raw.cursor()) as cursor:
        cursor.execute("SELECT USER(), DATABASE(), @@socket")
        login, database, servers_socket = cursor.fetchone()
        route, port = raw.get_host_info(), raw.port
        # PyMySQL has the attribute, and mysqlclient says "HOST via TCP/IP".
        host = getattr(raw, "host", None) or route.partition(" via ")[0]

    # No driver tells its password or its settings for TLS.
    file, group = given.pop("read_default_file", None), given.pop("read_default_group", None)
    options: dict[str, Any] = {"password": os.environ.get("MYSQL_PWD")}
    for path in [file] if file else _USUAL_OPTION_FILES if group else []:
        options.update(_option_file(Path(path).expanduser(), group))
    options |= {_MYSQL_ALIASES.get(name, name): value for name, value in given.items()}
    if isinstance(options.get("ssl"), dict):
        options |= {f"ssl_{name}": value for name, value in options.pop("ssl").items()}
    if options.get("ssl_ca"):
        # As in MySQL's client, a CA alone does not check the host's name.
        options.setdefault("ssl_mode", "VERIFY_CA")

    socket = options.pop("unix_socket", None) or os.environ.get("MYSQL_UNIX_PORT") or servers_socket
    if "UNIX socket" in route:
        host, options["unix_socket"] = "localhost", socket
    parts = login.rpartition("@")[0], options["password"], database
    user, password, database = (quote(part or "", safe="") for part in parts)
    query = _query(options, _MYSQLCLIENTS_OWN | {"user", "password", "host", "port", "database"})
    host = f"[{host}]" if ":" in host else host
    return f"mysql://{user}:{password}@{host}:{port or 3306}/{database}?{query}"


def _option_file(path: Path, group: str | None, depth: int = 0) -> Iterator[tuple[str, str]]:
    """The password, the socket and the settings for TLS in a `my.cnf`, and in those it includes."""
    if depth > _MAX_INCLUDE_DEPTH or not os.access(path, os.R_OK):
        return
    section = ""
    for line in map(str.strip, path.read_text(errors="replace").splitlines()):
        if line.startswith("!include"):
            directive, target = line.split(None, 1)
            is_dir = directive == "!includedir"
            for file in sorted(Path(target).glob("*.cnf")) if is_dir else [Path(target)]:
                yield from _option_file(file, group, depth + 1)
        elif line.startswith("["):
            section = line[1:].partition("]")[0].strip()
        elif section in ("client", "client-server", "client-mariadb", group):
            name, _, value = map(str.strip, line.partition("="))
            name = {"socket": "unix_socket"}.get(name, name.replace("-", "_"))
            if name in ("password", "unix_socket") or name.startswith("ssl_"):
                yield name, _option_value(value)


def _option_value(text: str) -> str:
    if text.startswith(("'", '"')):
        return text[1:].rpartition(text[0])[0]
    return text.partition("#")[0].rstrip()


def _query(options: dict[str, Any], but: set[str]) -> str:
    given = {
        key: value for key, value in options.items() if key not in but and value not in (None, "")
    }
    return urlencode(given, quote_via=quote)
