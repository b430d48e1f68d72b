"""Reports in a real Chromium, without network access."""

import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from mmxgraph import Selection
from mmxgraph.core.types.evidence import AttendedFact, Gate
from mmxgraph.core.types.explanation import Verification
from mmxgraph.reporting.html.report import Report
from tests.reporting.examples import NECESSARY
from tests.support.sample import HOSTILE_TEXT, NEXT

ROWS = "#rows tbody tr"


@contextmanager
def guard_page(page):
    """Fail if the page makes a network request, logs an error, or executes user text."""
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    yield page
    assert problems == []
    assert not any(frame.evaluate("window.broken") for frame in page.frames)


@pytest.fixture
def guarded_page(page):
    with guard_page(page):
        yield page


@pytest.fixture(scope="module")
def detail_path(sample, tmp_path_factory):
    """The report of `sample.first`, with a verification added."""
    report = sample.workspace.report(Selection([sample.first.id]))
    explanation = replace(sample.first, verification=Verification([1, 2], 1, control_rank=1, rank=6.5))
    return replace(report, explanations=[explanation]).save(tmp_path_factory.mktemp("detail") / "report.html")


@pytest.fixture(scope="module")
def list_path(sample, tmp_path_factory):
    return sample.workspace.report().save(tmp_path_factory.mktemp("list") / "report.html")


@pytest.fixture(scope="module")
def detail_page(chromium, detail_path):
    """One page for all tests that change neither its content nor its theme."""
    with (
        chromium.new_context(viewport={"width": 1320, "height": 900}) as context,
        guard_page(context.new_page()) as page,
    ):
        page.goto(detail_path.as_uri())
        yield page


@pytest.fixture
def list_page(guarded_page, list_path):
    guarded_page.goto(list_path.as_uri())
    return guarded_page


def get_row_attributes(page, name):
    return page.eval_on_selector_all(ROWS, "(rows, name) => rows.map((row) => row.dataset[name])", name)


def compute_luminance(page, selector, css_property):
    """Return the relative luminance plus 0.05, as the WCAG contrast ratio uses it."""
    color = page.eval_on_selector(selector, f"(element) => getComputedStyle(element).{css_property}")
    red, green, blue = ((int(channel) / 255) ** 2.2 for channel in re.findall(r"\d+", color))
    return 0.05 + 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_detail_with_markup_in_names_shows_it_as_text(detail_page):
    assert HOSTILE_TEXT in detail_page.title()
    assert HOSTILE_TEXT in detail_page.inner_text("h1")
    assert "neighbours · next" in detail_page.inner_text("h1")


def test_detail_shows_every_section(detail_page, sample):
    explanation = sample.first
    phrases = detail_page.eval_on_selector_all("mark", "marks => marks.map((mark) => mark.firstChild.data)")
    assert "follows" in detail_page.inner_text(".callout:has-text('Leak')")
    assert "6.5" in detail_page.inner_text(".card:has-text('Retraining')")
    assert detail_page.locator(".ranking tr").count() == 1 + len(explanation.rivals) == 6
    assert detail_page.locator(".rank-curve circle").count() == 1 + len(explanation.facts) > 1
    assert sorted(phrases) == sorted(phrase.text for phrase in explanation.phrases) != []


def test_detail_graph_has_images_and_distinct_positions(detail_page):
    nodes = detail_page.evaluate("graph.nodes().map((node) => ({ ...node.data(), ...node.position() }))")
    assert (HOSTILE_TEXT, True) in [(node["name"], node["hasImage"]) for node in nodes]
    assert len({(node["x"], node["y"]) for node in nodes}) == len(nodes)


def test_detail_with_focus_on_a_fact_highlights_its_edge(detail_page, sample):
    detail_page.locator("tr[data-edge]").first.focus()
    descriptions = detail_page.evaluate("graph.$('.highlighted').map((edge) => edge.data('description'))")
    assert descriptions == [" → ".join(sample.first.wording(sample.first.facts[0]))]


def test_detail_draws_a_region_at_its_box(detail_page, sample):
    region = sample.first.regions[0]
    container = detail_page.locator(f".image-container:has(img[alt='{region.image}'])")
    image_box = container.locator("img").bounding_box()
    region_box = container.locator(".region").first.bounding_box()
    left = region_box["x"] - image_box["x"]
    top = region_box["y"] - image_box["y"]
    scale = image_box["width"] / region.size[0]
    coordinates = (left, top, left + region_box["width"], top + region_box["height"])
    assert [coordinate / scale for coordinate in coordinates] == pytest.approx(region.box, abs=0.5)


def test_html_contains_no_local_path(detail_path, sample):
    assert str(sample.workspace.path.parent) not in detail_path.read_text(encoding="utf-8")


def test_html_with_missing_image_file_says_so():
    assert "<bdi>ada.png</bdi> could not be read." in Report([NECESSARY]).html()


def test_html_with_gates_and_attention_shows_both():
    attention = [AttendedFact("ada", "born_in", "london", entity="ada", weight=0.125)]
    html = Report([replace(NECESSARY, gates=[Gate("ada", structure=0.7)], attention=attention)]).html()
    assert "The gate of <bdi>Ada</bdi> is 70% structure." in html
    assert ">12.5%<" in html


def test_list_search_with_unmatched_term_shows_no_row(list_page):
    expect(list_page.locator(ROWS)).to_have_count(7)
    list_page.keyboard.press("/")
    list_page.keyboard.type("sao absent")
    expect(list_page.locator(ROWS)).to_have_count(0)


def test_list_search_ignores_case_and_diacritics(list_page, sample):
    list_page.fill("#search", "SAO twin")
    ids = get_row_attributes(list_page, "id")
    assert sample.others[0].id in ids
    assert len(ids) < 7


def test_list_filter_by_tag_keeps_the_matching_row(list_page, sample):
    list_page.select_option("[name=tags]", "rejected")
    assert get_row_attributes(list_page, "id") == [sample.others[0].id]


def test_list_sorted_twice_by_rank_is_descending(list_page, sample):
    for _ in range(2):
        list_page.locator("[data-sort=rank]").press("Enter")
    expected_ranks = sorted((explanation.rank for explanation in (sample.first, *sample.others)), reverse=True)
    assert [float(rank) for rank in get_row_attributes(list_page, "rank")] == expected_ranks


def test_list_keyboard_navigation_shows_every_mode_and_restores_the_focus(list_page):
    ids = get_row_attributes(list_page, "id")
    list_page.locator(ROWS).first.locator("button").press("Enter")
    for id_ in ids:
        expect(list_page.locator("#detail")).to_contain_text(id_)
        list_page.keyboard.press("j")
    list_page.keyboard.press("Escape")
    expect(list_page.locator(ROWS).last.locator("button")).to_be_focused()


def test_summary_names_leaks_and_hubs(list_page):
    list_page.click("text=Summary by relation")
    card = list_page.locator("#summary .card", has_text=NEXT).filter(has_text="by plain")
    hub_card = list_page.locator("#summary .card", has=list_page.locator("h2", has_text="onerror"))
    assert "For 1 of 2, a reverse fact is in training, by follows" in card.inner_text()
    assert "centre (120 facts)" in hub_card.inner_text()


def test_summary_heading_when_clicked_filters_the_list(list_page, sample):
    list_page.click("text=Summary by relation")
    list_page.locator("#summary .card", has_text=NEXT).filter(has_text="by plain").locator("h2 button").click()
    expect(list_page.locator(ROWS).first).to_be_visible()
    assert set(get_row_attributes(list_page, "id")) == {sample.others[0].id, sample.others[2].id}


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_theme_follows_the_system_with_sufficient_contrast(guarded_page, detail_path, color_scheme):
    guarded_page.emulate_media(color_scheme=color_scheme)
    guarded_page.goto(detail_path.as_uri())
    background = compute_luminance(guarded_page, ".card", "backgroundColor")
    assert (background > 0.5) == (color_scheme == "light")
    for selector in ("h2", ".muted", ".card .relation", ".predicted"):
        foreground = compute_luminance(guarded_page, selector, "color")
        assert max(foreground / background, background / foreground) > 4.5


def test_theme_button_switches_to_dark(guarded_page, detail_path):
    guarded_page.goto(detail_path.as_uri())
    guarded_page.locator("#theme").press("Space")
    assert compute_luminance(guarded_page, ".card", "backgroundColor") < 0.5


def test_repr_html_of_explanation_draws_it_inside_an_iframe(guarded_page, sample):
    guarded_page.set_content(sample.first._repr_html_())
    frame = guarded_page.frame_locator("iframe")
    expect(frame.locator(".graph canvas").first).to_be_visible()
    expect(frame.locator(".region").first).to_be_visible()
    assert not guarded_page.inner_text("body").strip()


def test_repr_html_of_report_navigates_inside_the_iframe(guarded_page, sample):
    guarded_page.set_content(sample.workspace.report()._repr_html_())
    frame = guarded_page.frame_locator("iframe")
    frame.locator("#rows button.link").first.click()
    expect(frame.locator("article")).to_be_visible()
