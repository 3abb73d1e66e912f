"""The HTML report in a real Chromium and a real Firefox."""

import io
import json
import re

import polars as pl
import pypdf
import pytest

import rocaudit
from tests.support import browsers, scenarios
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame
from tests.support.markup_names import MARKUP_NAMES, validate_markup_names

pytestmark = pytest.mark.services

PHONE_WIDTH = 390
STATES = ["IN", "MAINE", "ILLINOIS", "VIRGINIA", *(f"s{number}" for number in range(116))]
VISIBLE_NAMES_SCRIPT = """[...document.querySelector('table.segments').tBodies[0].rows]
    .filter((row) => row.offsetHeight).map((row) => row.cells[0].innerText.trim())"""


@pytest.fixture(scope="module")
def chromium():
    with browsers.start_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with browsers.start_firefox(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return scenarios.validate_demo_by_channel(out=tmp_path_factory.mktemp("demo"), pdf=False).write() / "report.html"


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    """A result with 120 segments, a third of them thin, and the path of its HTML report."""
    frame = make_scored_frame(36_000, shift=1.4)
    frame = frame.with_columns(state=pl.Series(STATES).gather(frame["id"] % 120))
    frame = frame.filter((pl.col("id") % 120 < 80) | (pl.col("id") < 3600))
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, by="state", out=tmp_path_factory.mktemp("states"))
    return result, result.write(pdf=False) / "report.html"


def type_filter(browser, text):
    browser.evaluate(f"""((box) => {{ box.value = {json.dumps(text)}; box.dispatchEvent(new Event('input')); }})(
        document.querySelector('input.filter'))""")
    return browser.evaluate(VISIBLE_NAMES_SCRIPT), browser.evaluate("document.querySelector('[role=status]').innerText")


def sort_by(browser, heading):
    buttons = "[...document.querySelectorAll('table.segments th button')]"
    browser.evaluate(f"{buttons}.find((button) => button.innerText === '{heading}').click()")
    return browser.evaluate(VISIBLE_NAMES_SCRIPT)


@pytest.mark.parametrize("heading", ["AUC", "Reading"])
def test_segments_sort_by_value_with_thin_segments_last(browser, states, heading):
    result, page = states
    browser.open(page)
    rows = {row["segment"]: row for row in result.auc.to_dicts()}
    for sign in (1, -1):
        shown = [rows[name] for name in sort_by(browser, heading)]
        keys = [(row["status"] != "ok", sign * round(row["auc"], 3)) for row in shown]
        assert keys == sorted(keys)
        assert keys[-1][0]


def test_filter_matches_segment_names_and_reports_match_count(browser, states):
    browser.open(states[1])
    assert type_filter(browser, "maine ") == (["MAINE"], "1 of 120 segments")
    assert type_filter(browser, "IN")[0] == ["IN"]
    assert type_filter(browser, "ini")[0] == ["VIRGINIA"]
    assert type_filter(browser, "green") == ([], "None of the 120 segments listed here has “green” in its name.")


def test_table_headings_and_navigation_stay_visible_when_scrolling(browser, states):
    browser.open(states[1])
    assert browser.evaluate("document.querySelector('#segments .scroll').offsetHeight") < 800
    get_top_script = "((each) => Math.round(document.querySelector(each).getBoundingClientRect().top))"
    browser.evaluate("document.querySelector('#segments .scroll').scrollIntoView()")
    browser.evaluate("document.querySelector('#segments .scroll').scrollTop = 2000")
    assert browser.evaluate(f"{get_top_script}('table.segments th') - {get_top_script}('#segments .scroll')") == 0
    assert browser.evaluate(f"{get_top_script}('nav')") == 0


def test_printing_repeats_headings_and_includes_filtered_rows(browser, states):
    browser.open(states[1])
    type_filter(browser, "maine")
    pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(browser.print_pdf())).pages]
    row = r"(?m)^(\w+)\s*(?:Green|Grey|Amber|Red)"
    table_pages = [page for page in pages if set(re.findall(row, page)) & set(STATES)]
    assert len(table_pages) > 2
    assert all(re.search(r"Segment\s*All checks", page) for page in table_pages)
    assert set(STATES) <= set(re.findall(row, "\n".join(pages)))
    assert not re.search("Filter by name|Every light|Skip this table", "".join(pages))


def test_names_lights_and_charts_fit_phone_viewport(browser, demo):
    browser.open(demo, PHONE_WIDTH)
    assert browser.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH

    def get_horizontal_bounds(selector):
        bounds = browser.evaluate(f"""[...document.querySelectorAll('{selector}')]
            .map((each) => each.getBoundingClientRect())
            .filter((box) => box.width).map((box) => [box.left, box.right])""")
        assert bounds
        return min(left for left, _ in bounds), max(right for _, right in bounds)

    for selector in (".light", "td.name:first-child", ".picture svg", ".picture svg text"):
        left, right = get_horizontal_bounds(selector)
        assert 0 <= left < right <= PHONE_WIDTH, selector
    sizes = browser.evaluate("""[...document.querySelectorAll('.picture svg text')]
        .filter((text) => text.getBoundingClientRect().width)
        .map((text) => [parseFloat(getComputedStyle(text).fontSize), text.getScreenCTM()])
        .map(([size, scale]) => size * Math.hypot(scale.a, scale.b))""")
    assert min(sizes) >= 10

    browser.evaluate("document.querySelectorAll('.scroll').forEach((frame) => frame.scrollLeft = 999)")
    assert get_horizontal_bounds("td.name:first-child")[0] >= 0
    assert get_horizontal_bounds(".segments .light")[0] >= get_horizontal_bounds(".segments td.name")[1]


def test_finding_links_to_segment_without_network_requests(chromium, demo):
    page, events = chromium.browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.goto(demo.as_uri())
    page.locator("#findings tr", has_text="channel = Broker").get_by_role("link", name="Evidence").first.click()
    assert page.locator(":target h3").inner_text() == "channel = Broker"
    table = page.locator("table.segments").nth(1)
    table.get_by_role("button", name="South").click()
    assert table.locator("polyline").get_attribute("points").endswith("1000,1000")
    assert events == [demo.as_uri()]


def test_skip_link_moves_focus_past_table(chromium, states):
    chromium.open(states[1])
    chromium.page.get_by_role("link", name="Skip this table").focus()
    chromium.page.keyboard.press("Enter")
    assert chromium.evaluate("document.activeElement.previousElementSibling.matches('.scroll')")


def test_page_is_complete_without_javascript(chromium, demo):
    page = chromium.browser.new_context(
        viewport={"width": PHONE_WIDTH, "height": 740}, java_script_enabled=False
    ).new_page()
    page.goto(demo.as_uri())
    assert page.locator("button").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
    assert page.locator("#evidence svg").first.is_visible()
    assert set(page.locator(".light").all_inner_texts()) == {"Red", "Amber", "Green", "Grey"}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_light_shapes_are_distinct_in_forced_colours(chromium, demo, scheme):
    from PIL import Image, ImageStat

    context = chromium.browser.new_context(forced_colors="active", color_scheme=scheme, device_scale_factor=4)
    page = context.new_page()
    page.goto(demo.as_uri())
    coverage = {}
    for light in ("red", "green", "amber", "grey"):
        shape = Image.open(io.BytesIO(page.locator(f"#segments .lead .light.{light} i").screenshot())).convert("L")
        brightness = ImageStat.Stat(shape).mean[0] / 255
        coverage[light] = brightness if scheme == "dark" else 1 - brightness
    # A square fills its bounding box, a disc about three quarters of it, a triangle half, and a ring less.
    assert coverage["red"] > coverage["green"] > coverage["amber"] > coverage["grey"] > 0.15


def test_markup_in_names_is_displayed_literally(chromium):
    chromium.open(validate_markup_names().write(pdf=False) / "report.html")
    assert set(chromium.page.locator("#segments td.name").all_inner_texts()) == set(MARKUP_NAMES)
    assert set(MARKUP_NAMES[:-1]) <= set(chromium.page.locator("#segments svg text").all_text_contents())
    assert chromium.page.title() == "</title><b>Q4</b>"
