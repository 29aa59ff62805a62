import httpx
import numpy as np
import pytest

from testkit.browser import chromium, sign_in, watched_page
from testkit.images import dataset
from testkit.review_page import shows
from testkit.senders import to_bytes
from testkit.service import Installation

TOKENS = {
    "ann": "review+submit",
    "ben": "review",
    "reader": "read",
    "boss": "admin",
    "sso": "review+submit+proxy",
    "sender": "submit",
    "leaver": "review",  # one test revokes it
}


@pytest.fixture(scope="session")
def running(tmp_path_factory, bundle):
    """Every image that passes is drawn for a spot check."""
    tokens = {name: f"the-secret-that-belongs-to-{name}" for name in TOKENS}
    entries = ",".join(f"{name}:{TOKENS[name]}:{secret}" for name, secret in tokens.items())
    with Installation(tmp_path_factory.mktemp("review"), model=bundle) as site:
        service = site.serve(api_tokens=entries, review_sample_share=1)
        service.tokens = tokens
        service.http.headers["Authorization"] = f"Bearer {tokens['boss']}"
        yield service


@pytest.fixture
def service(running):
    """With no images. Its own client is the admin's."""
    for image in running.results():
        running.http.delete(f"/v1/images/{image['id']}").raise_for_status()
    return running


@pytest.fixture
def client(service):
    """`client("ann")` calls with her token."""
    opened = []

    def client(name, **headers):
        headers["Authorization"] = f"Bearer {service.tokens[name]}"
        opened.append(httpx.Client(base_url=service.url, headers=headers, trust_env=False))
        opened[-1].timeout = service.http.timeout
        return opened[-1]

    yield client
    for one in opened:
        one.close()


@pytest.fixture
def blank():
    """Makes an image that every model flags, as wrongly exposed."""
    return lambda grey=0, **attributes: dataset(np.full((320, 256), grey, np.uint8), **attributes)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, service):
    with watched_page(browser, service.url) as page:
        yield page


@pytest.fixture
def flags(service, page, blank):
    """Three flags in the worklist's order, with the first on Ann's screen."""
    results = [service.post(to_bytes(blank())).json() for _ in range(3)][::-1]
    page.clock.install()
    sign_in(page, service.tokens["ann"])
    page.locator(".card").first.click()
    shows(page, results[0])
    return results
