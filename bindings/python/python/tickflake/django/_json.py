"""IDs as strings in JSON, since JavaScript rounds a number from 2^53 up.

Every view's JSON leaves through a response, whichever serializer wrote it. So the response is what
is changed, and models, serializers and stored JSON keep their integers.
"""

from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any, cast

from asgiref.sync import iscoroutinefunction
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest
from django.middleware.gzip import GZipMiddleware
from django.utils.deprecation import MiddlewareMixin
from django.utils.text import compress_string

from .._json import is_quotable, quote_body
from .._native import quote_ids
from . import _settings

# `gzip_page` compresses before any middleware runs. Its random padding mitigates BREACH.
_compress = partial(compress_string, max_random_bytes=GZipMiddleware.max_random_bytes)


class JSONEncoder(DjangoJSONEncoder):
    """Writes IDs as strings in JSON that is not a whole response, such as a WebSocket's message."""

    def iterencode(self, o: Any, _one_shot: bool = False) -> Iterator[str]:
        json = "".join(super().iterencode(o, _one_shot)).encode(errors="surrogatepass")
        yield quote_ids(json).decode(errors="surrogatepass")


def quote_ids_exempt[View: Callable[..., Any]](view: View) -> View:
    """Decorates a view so that the middleware leaves its responses unchanged."""

    def call_view(*args: Any, **kwargs: Any) -> Any:
        return _mark_exempt(view(*args, **kwargs))

    async def await_view(*args: Any, **kwargs: Any) -> Any:
        return _mark_exempt(await view(*args, **kwargs))

    return cast(View, wraps(view)(await_view if iscoroutinefunction(view) else call_view))


def _mark_exempt(response: Any) -> Any:
    response.quote_ids_exempt = True
    return response


class QuoteIds(MiddlewareMixin):
    def __init__(self, get_response: Any) -> None:
        if not _settings.should_quote_ids():
            raise MiddlewareNotUsed("TICKFLAKE['QUOTE_IDS'] is False")
        super().__init__(get_response)

    def process_response(self, _request: HttpRequest, response: Any) -> Any:
        if response.streaming or getattr(response, "quote_ids_exempt", False):
            return response
        headers = {name.lower(): value for name, value in response.items()}
        if is_quotable(headers) and (body := quote_body(headers, response.content, _compress)):
            response.content = body
            if "content-length" in headers:
                response["Content-Length"] = len(body)
        return response

    async def __acall__(self, request: HttpRequest) -> Any:
        # The inherited method would switch to a thread for `process_response`.
        return self.process_response(request, await self.get_response(request))  # type: ignore[misc]


def install() -> None:
    """The last middleware sees a response first, before others compress it or take its hash."""
    if (path := f"{__name__}.QuoteIds") not in settings.MIDDLEWARE:
        settings.MIDDLEWARE = [*settings.MIDDLEWARE, path]
