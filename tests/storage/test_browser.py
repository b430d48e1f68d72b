"""Links to Neo4j Browser, and the real Browser in Chromium."""

import pytest
from playwright.sync_api import expect

from mmxgraph.storage.connection_config import ConnectionConfig
from mmxgraph.storage.queries import get_saved_queries
from mmxgraph.storage.server.browser import build_browser_url

TIMEOUT_MILLISECONDS = 60_000
PREDICTION_COLOR = "#ff8a75"
EVIDENCE_COLOR = "#1f66c9"


@pytest.fixture(scope="module")
def browser_page(sample, neo4j_server, chromium):
    """Neo4j Browser, logged in through the link to the sample's first other explanation."""
    url = sample.workspace.browse(sample.others[0].id, browser=neo4j_server.browser_url).url
    with chromium.new_context(viewport={"width": 1320, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MILLISECONDS)
        origin = url.partition("/browser/")[0]
        page.route(lambda request_url: not request_url.startswith(origin), lambda route: route.abort())
        page.goto(url)
        page.fill("[data-testid=password]", neo4j_server.password)
        page.click("[data-testid=connect]")
        page.wait_for_selector("text=Why did the model predict this link?")
        page.click("[data-testid=editor-Run]")
        page.wait_for_selector("g.relationship", state="attached")
        yield page


def test_browser_link_draws_explanation_with_names_colors_and_captions(sample, browser_page):
    num_facts = len(sample.others[0].facts)
    arrows = browser_page.locator("g.relationship")
    expect(arrows).to_have_count(1 + num_facts, timeout=TIMEOUT_MILLISECONDS)
    assert "São Tomé" in map(str.strip, browser_page.locator("g.node").all_text_contents())
    styles = [(arrow.locator(".b-outline").get_attribute("fill"), arrow.text_content()) for arrow in arrows.all()]
    assert (PREDICTION_COLOR, "next") in styles
    assert [color for color, _ in styles].count(EVIDENCE_COLOR) == num_facts


def test_browser_guide_offers_runnable_saved_queries(sample, browser_page):
    first_query = next(iter(get_saved_queries().values()))
    browser_page.click("[data-testid=nextSlide]")
    browser_page.click("pre.runnable")
    expect(browser_page.locator("#monaco-main-editor")).to_contain_text(first_query.purpose[:14])
    browser_page.click("[data-testid=editor-Run]")
    newest_frame = browser_page.locator("[data-testid=frame]").first
    expect(newest_frame).to_contain_text(sample.first.model_id, timeout=TIMEOUT_MILLISECONDS)


def test_browse_on_external_server_never_returns_the_password(sample):
    assert sample.workspace.browse(show_password=True).password is None


@pytest.mark.parametrize(
    ("uri", "browser_url", "expected_start"),
    [
        ("neo4j://db.example:7688", None, "http://db.example:7474/browser/?dbms=neo4j://ada@db.example:7688&db=films"),
        ("neo4j+s://db.example", None, "https://db.example:7473/browser/?dbms=neo4j%2Bs://ada@db.example&db=films"),
        ("bolt://db.example", "http://web.example/browser/", "http://web.example/browser/?dbms=bolt://ada@db.example"),
    ],
)
def test_build_browser_url_for_external_server_has_query_and_no_password(uri, browser_url, expected_start):
    url = build_browser_url(ConnectionConfig(uri, "ada", "secret", "films"), "RETURN 1", browser_url)
    assert url.startswith(expected_start)
    assert url.endswith("&cmd=edit&arg=RETURN%201")
    assert "secret" not in url
