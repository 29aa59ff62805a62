"""Fetching the scores that a running service has stored."""

import ssl
from collections.abc import Iterator
from datetime import datetime
from urllib.parse import urlencode, urlsplit

import httpx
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
    if token and not (
        token.isascii() and token.isprintable()
    ):  # or the library's error would repeat it
        raise MammoqcError(
            "MAMMOQC_TOKEN holds a line break or another character that no token has"
        )
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise MammoqcError("--service takes an address such as http://127.0.0.1:8000")
        response = httpx.get(  # the token goes past no redirect, and through no proxy
            url,
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=TIMEOUT_SECONDS,
            verify=ssl.create_default_context(),
            trust_env=False,
        )
        if not response.is_success:
            advice = ADVICE.get(response.status_code, "Try again later.")
            if response.is_redirect:
                advice = "Give the address that it redirects to."
            raise MammoqcError(f"the service answered {response.status_code}. {advice}")
        return _Page.model_validate_json(response.content)
    except ValidationError:
        raise MammoqcError("what answers at that address is not a mammoqc service") from None
    except (httpx.RequestError, httpx.InvalidURL, ValueError) as error:
        raise MammoqcError(f"cannot reach the service: {error}") from None
