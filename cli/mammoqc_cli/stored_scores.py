"""Fetching the scores that a running service has stored."""

from collections.abc import Iterator
from datetime import datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from pydantic import BaseModel, ValidationError

from mammoqc.errors import MammoqcError
from mammoqc_training.stored_scores import StoredScore

PAGE = 1000
TIMEOUT_SECONDS = 60
ADVICE = {
    401: "Set MAMMOQC_TOKEN to a token with the scope 'read'.",
    403: "It needs a token with the scope 'read', from an address that it allows.",
    404: "Give the address of its REST API, without /v1. An older mammoqc has no /v1/scores.",
}


class _Item(StoredScore):
    received_at: datetime


class _Page(BaseModel):
    items: list[_Item]
    next_cursor: str | None


def fetch_scores(service: str, token: str | None, since: datetime | None) -> Iterator[StoredScore]:
    """Newest first, a page at a time."""
    query: dict[str, object] = {"limit": PAGE}
    while True:
        page = _get(f"{service.rstrip('/')}/v1/scores?{urlencode(query)}", token)
        for item in page.items:
            if since and item.received_at < since.astimezone():
                return
            yield item
        if page.next_cursor is None:
            return
        query["cursor"] = page.next_cursor


def _get(url: str, token: str | None) -> _Page:
    if token and not token.isprintable():  # or the library's error would repeat it
        raise MammoqcError("MAMMOQC_TOKEN holds a line break or another control character")
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise MammoqcError("--service takes an address such as http://127.0.0.1:8000")
        request = Request(url)
        if token:  # it goes to the service alone: past no redirect, and through no proxy
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS) as response:
            return _Page.model_validate_json(response.read())
    except HTTPError as error:
        advice = ADVICE.get(error.code, "Try again later.")
        raise MammoqcError(f"the service answered {error.code}. {advice}") from None
    except ValidationError:
        raise MammoqcError("what answers at that address is not a mammoqc service") from None
    except (OSError, HTTPException, ValueError) as error:
        raise MammoqcError(f"cannot reach the service: {getattr(error, 'reason', error)}") from None
