"""Quoting IDs in HTTP responses, since JavaScript rounds a number from 2^53 up.

The Django and ASGI middleware both use this module. `headers` always has lowercase names.
"""

import gzip
import re
import zlib
from collections.abc import Callable, Mapping

from ._native import quote_ids

_CHARSET = re.compile(r';\s*charset\s*=\s*"?([^";\s]+)', re.IGNORECASE)

# The standard headers, such as Content-Digest, and vendors' own, such as X-Hub-Signature-256. Those
# that start with Accept- or Want- only state a preference. A trailer can hold a digest.
_INTEGRITY_HEADER = re.compile(r"(?!accept-|want-).*(checksum|digest|hmac|md5|signature)|trailer$")

_JSON_SUFFIX = re.compile(rb"[/+]json", re.IGNORECASE)
_ATTRIBUTE = re.compile(rb"""([^\s/=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?""")
# Comments, raw text elements and other start tags are matched too, so that text inside them is not
# mistaken for a script element. No alternative can fail once it has begun, so a scan is linear.
_HTML_TOKEN = re.compile(
    rb"""
      <!-- .*? (?: (?<=--) > | \Z )
    | < (?: (?P<name> script | style | textarea | title ) (?=[\s/>]) | [a-z] )
      (?P<attributes> (?: [^>=]++ | = \s*+ (?: "[^"]*+"? | '[^']*+'? )? )*+ ) >?
      (?(name) (?P<text> .*? ) (?= </ (?P=name) [\s/>] | \Z ) )
    """,
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def is_quotable(headers: Mapping[str, str]) -> bool:
    """Whether the response is JSON or HTML, and no header depends on the body's exact bytes."""
    media_type = _parse_value(headers.get("content-type", ""))
    return (_is_json(media_type) or media_type == "text/html") and not (
        "content-range" in headers
        # A client may join this body with a range of the original.
        or _parse_value(headers.get("accept-ranges", "none")) != "none"
        or _parse_value(headers.get("content-disposition", "")) == "attachment"
        or "no-transform" in map(_parse_value, headers.get("cache-control", "").split(","))
        or any(map(_INTEGRITY_HEADER.match, headers))
    )


def quote_body(
    headers: Mapping[str, str], body: bytes, compress: Callable[[bytes], bytes] = gzip.compress
) -> bytes | None:
    """The body of a quotable response with its IDs as strings, or None if it stays unchanged.

    A body stays unchanged if it has no ID, or cannot be decoded as its headers specify.
    """
    content_type = headers["content-type"]
    charset = match[1] if (match := _CHARSET.search(content_type)) else "utf-8"
    encoding = _parse_value(headers.get("content-encoding", "identity"))
    if encoding not in ("gzip", "identity"):
        return None
    try:
        # In charsets such as Shift JIS, the second byte of a character can be a backslash.
        utf8 = (gzip.decompress(body) if encoding == "gzip" else body).decode(charset).encode()
        quoted = quote_ids(utf8) if _is_json(_parse_value(content_type)) else _quote_scripts(utf8)
        if len(quoted) == len(utf8):
            return None
        quoted = quoted.decode().encode(charset)
    except EOFError, LookupError, OSError, ValueError, zlib.error:
        return None
    return compress(quoted) if encoding == "gzip" else quoted


def _parse_value(header: str) -> str:
    """A header's value in lowercase, without its parameters."""
    return header.partition(";")[0].strip().lower()


def _is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json"))


def _quote_scripts(html: bytes) -> bytes:
    """`html` with the IDs quoted in each script element whose type is JSON."""
    if not _JSON_SUFFIX.search(html):
        return html
    pieces: list[bytes] = []
    copied_length = 0
    for token in _HTML_TOKEN.finditer(html):
        if token["text"] and token["name"].lower() == b"script" and _has_json_type(token):
            pieces += html[copied_length : token.start("text")], quote_ids(token["text"])
            copied_length = token.end("text")
    return b"".join([*pieces, html[copied_length:]])


def _has_json_type(element: re.Match[bytes]) -> bool:
    attributes = _ATTRIBUTE.findall(element["attributes"])
    value = next((value for name, value in attributes if name.lower() == b"type"), b"")
    return _is_json(_parse_value(value.strip(b"\"'").decode()))
