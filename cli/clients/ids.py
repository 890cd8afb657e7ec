import json
import os
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def new_ids(replicas: list[str], n: int = 1, key: int | None = None) -> list[int]:
    headers = {"Authorization": f"Bearer {os.environ.get('TICKFLAKE_TOKEN', '').strip()}"}
    query = f"n={n}" if key is None else f"n={n}&key={key}"
    for url in replicas * 5:
        request = Request(f"{url}/ids?{query}", headers=headers, method="POST")
        try:
            with urlopen(request, timeout=15) as answer:
                return [int(text) for text in json.load(answer)["ids"]]
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code < 500:
                raise
            time.sleep(0.2)
    raise RuntimeError("no replica has IDs")


def decode(id_: int) -> tuple[int, int, int]:
    """The Unix milliseconds, node and sequence of an ID in the twitter layout."""
    return (id_ >> 22) + 1288834974657, (id_ >> 12) & 1023, id_ & 4095
