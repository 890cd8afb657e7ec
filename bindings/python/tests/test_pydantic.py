import asyncio
import json
import sqlite3
from contextlib import closing
from typing import Annotated

import numpy
import pytest
from fastapi import FastAPI
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from support import KEYS

import tickflake
from tickflake.pydantic import Id, Public

ID = 1593572310593806338
CODEC = tickflake.Codec("usr", KEYS)


class Order(BaseModel):
    id: Id
    parent: Id | None = None
    user: Annotated[int, Public(CODEC)]


def test_an_id_is_an_int_inside_and_a_string_in_json() -> None:
    public = CODEC.conceal(7)
    order = Order(id=ID, user=public)
    text = f'{{"id":"{ID}","parent":null,"user":"{public}"}}'
    assert (order.id, order.user) == (ID, 7)
    assert order.model_dump() == {"id": ID, "parent": None, "user": public}
    assert order.model_dump_json() == text
    assert Order.model_validate_json(text) == order
    for mode in "validation", "serialization":
        fields = Order.model_json_schema(mode=mode)["properties"]
        assert fields["id"]["type"] == fields["user"]["type"] == "string"


@pytest.mark.parametrize("text", ["1.5935723105938063e18", "7.0", "-1", "true", '"seven"'])
def test_what_is_no_id_is_the_inputs_fault(text: str) -> None:
    with pytest.raises(ValidationError):
        TypeAdapter(Id).validate_json(text)


@pytest.mark.parametrize("user", [7, "7", tickflake.Codec("ord", KEYS).conceal(7)])
def test_a_public_id_takes_nothing_else(user: object) -> None:
    with pytest.raises(ValidationError):
        Order(id=ID, user=user)


def test_a_prefix_reads_its_keys_at_first_use(monkeypatch: pytest.MonkeyPatch) -> None:
    adapter = TypeAdapter(Annotated[int, Public("usr", accept_int=True)])
    with pytest.raises(tickflake.Error, match="TICKFLAKE_KEYS"):
        adapter.validate_python(CODEC.conceal(7))
    monkeypatch.setenv("TICKFLAKE_KEYS", KEYS)
    assert adapter.dump_python(adapter.validate_python(7)) == CODEC.conceal(7)


def test_a_union_reaches_its_other_members() -> None:
    adapter = TypeAdapter(Id | list[Id])
    assert (adapter.dump_json([1, 2]), adapter.dump_json(1)) == (b'["1","2"]', b'"1"')


def get_error_message(validate, value):
    with pytest.raises(ValidationError) as caught:
        validate(value)
    (error,) = caught.value.errors()
    return error["msg"]


@pytest.mark.parametrize("annotation", [Id, Annotated[int, Public(CODEC, accept_int=True)]])
def test_a_json_number_that_may_be_rounded_is_refused(annotation):
    adapter = TypeAdapter(annotation)
    assert adapter.validate_json(str(2**53 - 1)) == 2**53 - 1
    for number in 2**53, ID:
        message = get_error_message(adapter.validate_json, str(number))
        assert message.startswith(f"the ID {number} is a JSON number above {2**53 - 1}")
        assert adapter.validate_python(number) == number


def test_an_id_must_fit_a_bigint():
    adapter, highest = TypeAdapter(Id), 2**63 - 1
    assert adapter.validate_json(f'"{highest}"') == adapter.validate_python(highest) == highest
    for validate, value in [
        (adapter.validate_python, 2**63),
        (adapter.validate_python, str(2**63)),
        (adapter.validate_json, f'"{2**63}"'),
    ]:
        expected = f"an ID must be from 0 to {highest}, not {2**63}"
        assert get_error_message(validate, value) == expected


def test_fastapi_answers_a_bad_id_with_422_and_a_plain_message():
    app = FastAPI()

    @app.get("/orders/{id}")
    def get_order(id: Id) -> Id:
        with closing(sqlite3.connect(":memory:")) as database:
            return database.execute("SELECT ?", [id]).fetchone()[0]

    def request(id):
        messages = []
        scope = {"type": "http", "method": "GET", "path": f"/orders/{id}"}

        async def send(message):
            messages.append(message)

        asyncio.run(app(scope | {"headers": [], "query_string": b""}, None, send))
        return messages[0]["status"], json.loads(messages[1]["body"])

    assert request(2**63 - 1) == (200, str(2**63 - 1))
    assert request(2**63)[0] == 422
    status, body = request("abc")
    assert status == 422
    assert body["detail"][0]["msg"].startswith('"abc" is not a decimal ID')


def test_a_public_id_error_has_no_prefix():
    validate = TypeAdapter(Annotated[int, Public(CODEC)]).validate_python
    assert get_error_message(validate, 7) == "a public ID must be a str, not int"


def test_an_id_combines_with_other_features():
    class Row(BaseModel):
        id: Id = Field(default_factory=lambda: ID)
        parent: Annotated[Id, Field(gt=5)]
        counts: dict[Id, int]

    text = f'{{"id":"{ID}","parent":"6","counts":{{"{ID}":1}}}}'
    row = Row.model_validate_json(f'{{"parent":6,"counts":{{"{ID}":1}}}}', strict=True)
    assert row.model_dump_json() == text
    assert type(Row(parent=numpy.int64(6), counts={}).parent) is int
    with pytest.raises(ValidationError, match="greater than 5"):
        Row(parent=5, counts={})
    assert TypeAdapter(list[Id]).dump_json([-1, 2**64 - 1]) == f'["-1","{2**64 - 1}"]'.encode()
