import gzip
import json
import random

import pytest

from tickflake._json import is_quotable, quote_body
from tickflake._native import quote_ids

ID = 1593572310593806338


@pytest.mark.parametrize(
    "text",
    [
        f"[{2**53 - 1}, -{ID}, {ID}.0, 0.{ID}, {ID}e2, 1e+{ID}, {2**64}]",
        f'{{"{ID}": "\\" {ID}"}}',
        f'["{ID}\\',
        "",
    ],
)
def test_what_is_no_id_is_left_alone(text: str) -> None:
    assert quote_ids(text.encode()) == text.encode()


def test_quoting_agrees_with_a_parser() -> None:
    def value(depth: int) -> object:
        if depth and dice.random() < 0.6:
            items = [value(depth - 1) for _ in range(dice.randrange(4))]
            return dice.choice([items, {text(): item for item in items}])
        return dice.choice([text(), dice.getrandbits(64), 2**53, -ID, 7, dice.random(), True, None])

    def text() -> str:
        return "".join(dice.choices(['"', "\\", "é", " ", str(ID)], k=dice.randrange(5)))

    dice = random.Random(1)
    for _ in range(2_000):
        written = json.dumps(value(4), ensure_ascii=False)
        wanted = json.loads(written, parse_int=lambda n: n if int(n) >= 2**53 else int(n))
        assert json.loads(quote_ids(written.encode())) == wanted


JSON = {"content-type": "application/json"}
HTML = {"content-type": "text/html; charset=utf-8"}


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("content-type", "Application/Problem+JSON; charset=utf-8", True),
        ("content-type", "text/plain", False),
        ("content-digest", "sha-256=:AAAA:", False),
        ("repr-digest", "sha-256=:AAAA:", False),
        ("content-md5", "AAAA", False),
        ("signature", "sig1=:AAAA:", False),
        ("x-hub-signature-256", "sha256=00", False),
        ("x-amz-checksum-crc32", "AAAA", False),
        ("trailer", "content-digest", False),
        ("want-content-digest", "sha-256=1", True),
        ("accept-signature", "sig1=()", True),
        ("content-range", "bytes 0-9/20", False),
        ("accept-ranges", "bytes", False),
        ("accept-ranges", "none", True),
        ("cache-control", "private, No-Transform", False),
        ("cache-control", "no-store", True),
        ("content-disposition", 'Attachment; filename="orders.json"', False),
        ("content-disposition", 'inline; filename="attachment.json"', True),
    ],
)
def test_headers_decide_whether_a_response_is_quotable(
    name: str, value: str, expected: bool
) -> None:
    assert is_quotable(JSON | {name: value}) is expected


@pytest.mark.parametrize(
    "charset", ["utf-8", "Shift_JIS", '"gbk"', "big5", "utf-16", "iso-2022-jp"]
)
def test_a_body_keeps_its_charset(charset: str) -> None:
    def encode(id: int | str) -> bytes:
        # Each of these characters ends in the byte of a backslash in one of the charsets.
        names = [name for name in "表乗功" if name.encode(codec, "ignore")]
        return json.dumps([[name, id, f" {ID} "] for name in names], ensure_ascii=False).encode(
            codec
        )

    codec = charset.strip('"')
    headers = {"content-type": f"application/json; charset={charset}"}
    assert quote_body(headers, encode(ID)) == encode(str(ID))


def test_a_gzip_body_is_compressed_again() -> None:
    body = quote_body(JSON | {"content-encoding": "GZIP"}, gzip.compress(b"[%d]" % ID))
    assert json.loads(gzip.decompress(body)) == [str(ID)]


@pytest.mark.parametrize(
    ("headers", "prefix"),
    [
        ({"content-encoding": "gzip"}, b""),
        ({"content-encoding": "br"}, b""),
        ({"content-type": "application/json; charset=unknown"}, b""),
        ({"content-type": "application/json; charset=hex"}, b""),
        ({}, b'"\x95\\", '),
    ],
)
def test_a_body_that_cannot_be_decoded_is_unchanged(headers: dict[str, str], prefix: bytes) -> None:
    assert quote_body(JSON | headers, b"[%b%d]" % (prefix, ID)) is None


@pytest.mark.parametrize(
    "template",
    [
        '<script data-page="app" type="application/json">[ID]</script>',
        "<SCRIPT\nTYPE = 'Application/JSON' nonce=a>[ID]</SCRIPT >",
        "<script type=application/ld+json async>[ID]</script>",
        '<script title="a > b" type="application/json; charset=utf-8">["<b>", ID]</script>',
        '<script type="application/json">["</scripts>", ID]</script>',
        "<!-->1 < 2, it's <a b='<!--'><script>'<!--'</script><script type='text/json'>ID</script>",
        '<script type="application/json">ID</script><script type="application/json">ID</script>',
    ],
)
def test_a_json_script_is_quoted_whatever_its_attributes(template: str) -> None:
    body = quote_body(HTML, template.replace("ID", str(ID)).encode())
    assert body.decode() == template.replace("ID", f'"{ID}"')


@pytest.mark.parametrize(
    "template",
    [
        '<script data-type="application/json">ID</script>',
        "<script title=\" type='application/json'\">ID</script>",
        "<script>write('<script type=\"application/json\">ID')</script>",
        '<script type="application/json">[]</script> ID',
        '<script-x type="application/json">ID</script-x>',
        '<style type="application/json">ID</style>',
        '<textarea><script type="application/json">ID</script></textarea>',
        '<!-- <script type="application/json">ID</script> -->',
        "<iframe srcdoc=\"<script type='application/json'>ID</script>\">",
    ],
)
def test_other_html_is_unchanged(template: str) -> None:
    assert quote_body(HTML, template.replace("ID", str(ID)).encode()) is None


@pytest.mark.parametrize(
    "fragment", [b"<script ", b"<script>", b"<!--", b'<a b="', b"<a b= ", b"<"]
)
def test_unclosed_markup_is_scanned_once(fragment: bytes) -> None:
    """A quadratic scan of this input would exceed pytest's timeout."""
    assert quote_body(HTML, b"/json" + fragment * 500_000) is None
