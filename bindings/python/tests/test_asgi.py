"""The ASGI middleware under real uvicorn workers."""

import asyncio
import gzip
import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from subprocess import Popen
from typing import Any

import pytest
from support import PATIENCE, eventually, failure, holders, listening, node_of, script, started

from tickflake.asgi import TickflakeMiddleware

ID = 1593572310593806338
MANUAL = (Path(__file__).parents[3] / "docs" / "asgi.md").read_text()
EXAMPLE = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
PLACEHOLDER = "postgres://USER:PASSWORD@HOST/DATABASE"
UVICORN = [sys.executable, "-m", "uvicorn", "main:app", "--no-access-log"]

FRAMEWORKLESS_APP = """
    import json, tickflake.asgi

    async def handle_request(scope, receive, send):
        assert scope["type"] == "http"
        headers = iter([(b"Content-Type", b"application/json")])
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b'{"id": %d}' % tickflake.next_id()})

    app = tickflake.asgi.TickflakeMiddleware(handle_request)
"""

LIFESPAN_APP = """
    import contextlib, os, fastapi, tickflake.asgi

    @contextlib.asynccontextmanager
    async def run_lifespan(app):
        tickflake.configure(os.environ["STORE"], claim_timeout=0)
        yield
        print(tickflake.next_id(), flush=True)

    app = fastapi.FastAPI(lifespan=run_lifespan)
    app.add_middleware(tickflake.asgi.TickflakeMiddleware)
"""

# The middleware is outermost here, against the manual's advice, and has no store.
RESPONSES_APP = f"""
    import asyncio, fastapi, tickflake.asgi
    from fastapi.middleware.gzip import GZipMiddleware
    from fastapi.responses import FileResponse, JSONResponse, StreamingResponse

    app = fastapi.FastAPI()
    app.add_middleware(GZipMiddleware, minimum_size=0)

    @app.middleware("http")
    async def forward_request(request, call_next):
        return await call_next(request)

    app.add_middleware(tickflake.asgi.TickflakeMiddleware)
    shared_response = JSONResponse([{ID}])
    stream_end = asyncio.Event()

    @app.get("/shared")
    async def get_shared_response():
        return shared_response

    @app.get("/headers")
    async def echo_headers(request: fastapi.Request):
        response = JSONResponse([{ID}])
        for name, value in request.query_params.multi_items():
            response.headers.append(name, value)
        return response

    @app.get("/file")
    async def get_file():
        return FileResponse("ids.json")

    @app.get("/stream")
    async def stream_ids():
        async def generate_lines():
            yield "[{ID},\\n"
            await stream_end.wait()
            yield "{ID}]"

        return StreamingResponse(generate_lines(), media_type="application/json")

    @app.post("/stream/end")
    async def end_stream():
        stream_end.set()
"""


@contextmanager
def run_uvicorn(
    directory: Path, code: str, *args: object, **env: str
) -> Iterator[tuple[Popen[str], int]]:
    """Yields the server's process and its port."""
    script(directory, code, "main.py")
    with listening() as listener:
        fd = listener.fileno()
        with started([*UVICORN, "--fd", fd, *args], cwd=directory, pass_fds=[fd], **env) as process:
            yield process, listener.getsockname()[1]


@contextmanager
def open_response(
    port: int, path: str, method: str = "GET", headers: dict[str, str] | None = None
) -> Iterator[HTTPResponse]:
    with closing(HTTPConnection("127.0.0.1", port, PATIENCE)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        assert response.status == 200
        yield response


def fetch_json(port: int, path: str, method: str = "GET") -> Any:
    with open_response(port, path, method) as response:
        return json.load(response)


def terminate_server(process: Popen[str]) -> str:
    process.send_signal(signal.SIGTERM)
    return process.communicate(timeout=PATIENCE)[0]


@pytest.mark.parametrize(
    ("code", "worker_count"),
    [(EXAMPLE, 1), (EXAMPLE, 2), (FRAMEWORKLESS_APP, 1)],
    ids=["manual", "manual with workers", "no framework"],
)
def test_workers_hold_nodes_from_startup_until_sigterm(
    tmp_path: Path, leased: dict[str, str], code: str, worker_count: int
) -> None:
    url = leased["TICKFLAKE_STORE_URL"]
    env = {} if PLACEHOLDER in code else leased
    # uvicorn restarts a worker that is slow to answer its health check, as on a loaded machine.
    args = "--workers", worker_count, "--timeout-worker-healthcheck", PATIENCE
    with run_uvicorn(tmp_path, code.replace(PLACEHOLDER, url), *args, **env) as (process, port):
        eventually(lambda: len(holders(url)) == worker_count)
        nodes = {holder.node for holder in holders(url)}
        ids = [fetch_json(port, "/orders", "POST")["id"] for _ in range(20)]
        assert {type(id) for id in ids} == {str}
        assert len(set(ids)) == len(ids)
        assert set(map(node_of, ids)) <= nodes
        terminate_server(process)
        assert holders(url) == []


@pytest.mark.parametrize("generator", ["tickflake", "tickflake.Generator()"])
def test_sigterm_releases_nodes_without_the_middleware(
    tmp_path: Path, leased: dict[str, str], generator: str
) -> None:
    """As for Django, which has no lifespan events."""
    code = f"""
        import fastapi, tickflake

        app, ids = fastapi.FastAPI(), {generator}
        app.get("/")(lambda: ids.next_id())
    """
    url = leased["TICKFLAKE_STORE_URL"]
    with run_uvicorn(tmp_path, code, "--lifespan", "off", **leased) as (process, port):
        id = fetch_json(port, "/")
        assert [holder.node for holder in holders(url)] == [node_of(id)]
        terminate_server(process)
        assert process.returncode == -signal.SIGTERM
        assert holders(url) == []


def test_the_lease_follows_the_applications_own_handlers(
    tmp_path: Path, leased: dict[str, str]
) -> None:
    url = leased["TICKFLAKE_STORE_URL"]
    with run_uvicorn(tmp_path, LIFESPAN_APP, STORE=url) as (process, port):
        fetch_json(port, "/openapi.json")
        (holder,) = holders(url)
        assert node_of(terminate_server(process).strip()) == holder.node
        assert holders(url) == []


@pytest.mark.parametrize("code", [LIFESPAN_APP, FRAMEWORKLESS_APP], ids=["FastAPI", "no framework"])
def test_startup_fails_if_no_node_can_be_leased(tmp_path: Path, code: str) -> None:
    script(tmp_path, code, "main.py")
    # The store's directory cannot be created below a file.
    url = (tmp_path / "main.py" / "pool").as_uri()
    command = [*UVICORN, "--host", "127.0.0.1", "--port", 0]
    log = failure(command, status=3, cwd=tmp_path, STORE=url, TICKFLAKE_STORE_URL=url)
    assert "main.py/pool" in log
    assert "Application startup failed" in log


@pytest.fixture(scope="module")
def port(tmp_path_factory: pytest.TempPathFactory) -> Iterator[int]:
    directory = tmp_path_factory.mktemp("responses")
    (directory / "ids.json").write_text(f"[{ID}]")
    with run_uvicorn(directory, RESPONSES_APP) as (_, port):
        yield port


def test_a_reused_response_keeps_a_correct_length(port: int) -> None:
    for _ in range(2):
        assert fetch_json(port, "/shared") == [str(ID)]


def test_a_compressed_response_is_quoted(port: int) -> None:
    with open_response(port, "/headers", headers={"Accept-Encoding": "gzip"}) as response:
        assert json.loads(gzip.decompress(response.read())) == [str(ID)]


@pytest.mark.parametrize(
    "path",
    [
        "/file",
        "/headers?content-digest=x",
        "/headers?cache-control=no-transform&cache-control=public",
    ],
)
def test_a_response_whose_bytes_matter_is_unchanged(port: int, path: str) -> None:
    assert fetch_json(port, path) == [ID]


def test_a_stream_is_neither_buffered_nor_changed(port: int) -> None:
    with open_response(port, "/stream") as response:
        first_line = response.readline()
        fetch_json(port, "/stream/end", "POST")
        assert json.loads(first_line + response.read()) == [ID, ID]


def test_an_unsupported_compression_logs_one_warning(caplog: pytest.LogCaptureFixture) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-encoding", b"br")]
    messages = [
        {"type": "http.response.start", "status": 200, "headers": headers},
        {"type": "http.response.body", "body": b"%d" % ID},
    ]
    sent = []

    async def handle_request(_scope: dict, _receive: object, send: Callable) -> None:
        for message in messages:
            await send(message)

    async def record_message(message: dict) -> None:
        sent.append(message)

    for _ in range(2):
        asyncio.run(TickflakeMiddleware(handle_request)({"type": "http"}, None, record_message))
    assert sent == messages * 2
    assert caplog.text.count("Content-Encoding 'br'") == 1
