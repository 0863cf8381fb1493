"""The review page in a real Chromium."""

import csv
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.needs import need
from support.reviews import cards_of, examined_and_judged, write_lines

import voirdire
from voirdire.api.reviewing import merge_reviews, review

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"
CORRECTION = '=SUM(A1), "应为B"; see s. 5'
BLOCK_STORAGE = (
    "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('', 'SecurityError') }})"
)


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path, monkeypatch):
    """Opens a page, on a computer of its own unless one is given. It may log nothing and ask for nothing."""
    monkeypatch.chdir(tmp_path)
    contexts, faults = [], []

    def open_page(path, context=None, script="", **options):
        contexts.append(context or browser.new_context(**options))
        url, page = path.resolve().as_uri(), contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.add_init_script(script)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def items(tmp_path):
    rows = [
        {"id": "=SUM(A1)", "question": MARKUP, "options": [MARKUP, "b"], "answer": "A", "source": MARKUP},
        {"id": "q2", "question": "承租人可以上诉吗？", "options": ["可以", "不可以"], "answer": "B"},
        {"id": "q3", "question": "A tenant may appeal.", "answer": "true"},
    ]
    return review(write_lines(tmp_path / "set.jsonl", rows), to=tmp_path / "review.html").path


def saved(page, path):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    download.value.save_as(path)
    return path


def test_three_people_review_by_keyboard_reload_save_and_are_merged(visit, items, tmp_path):
    first = visit(items)
    first.keyboard.type("张律师\nyy")
    expect(first.locator(".told")).to_have_text([MARKUP, MARKUP, "A"])
    expect(first.locator(".is-key")).to_contain_text(MARKUP)
    assert first.evaluate("[window.ran, document.images.length]") == [None, 0]
    first.keyboard.type(f"\nyn{CORRECTION}")
    first.reload()
    expect(first.locator(".place")).to_have_text("Item 2 of 3 2 finished")
    expect(first.locator("[aria-pressed=true]")).to_have_text(["YesY", "NoN"])
    expect(first.locator("textarea")).to_have_value(CORRECTION)
    first.keyboard.type("\nny")
    for key in ("ArrowUp", "ArrowUp", "y"):
        first.keyboard.press(key)
    with saved(first, tmp_path / "labels" / "1.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["item"], rows[1]["correction"]) == ("'=SUM(A1)", f"'{CORRECTION}")

    for name, keys in (("B", "yy\nyn\nuy"), ("C", "yy\nyy\nyy")):
        page = visit(items)
        page.keyboard.type(f"{name}\n{keys}")
        saved(page, tmp_path / "labels" / f"{name}.csv")
    merged = merge_reviews("set.jsonl", labels="labels", to="valid.csv")
    assert [(each.id, each.status) for each in merged.items] == [
        ("=SUM(A1)", "validated"),
        ("q2", "rejected"),
        ("q3", "validated"),
    ]
    assert merged.disputes[0].corrections == {"张律师": CORRECTION}
    assert "'=SUM(A1)" in (tmp_path / "valid.csv").read_text("utf-8")


def test_work_goes_on_from_a_saved_file_where_storage_is_blocked(visit, items, tmp_path):
    home = visit(items)
    expect(home.locator("#unkept")).to_be_hidden()
    home.keyboard.type(f"A\nyn{CORRECTION}")
    home.keyboard.press("Shift+Enter")
    home.keyboard.type("More.")
    saved(home, tmp_path / "labels" / "home.csv")

    office = visit(items, script=BLOCK_STORAGE)
    expect(office.locator("#unkept")).to_be_visible()
    office.set_input_files("#file", tmp_path / "set.jsonl")
    expect(office.locator("#notice")).to_contain_text("holds no labels for this review")
    office.set_input_files("#file", tmp_path / "labels" / "home.csv")
    expect(office.locator(".place")).to_have_text("Item 2 of 3 1 finished")
    office.keyboard.press("?")
    office.fill("#reviewer", "A, at the office")
    office.keyboard.type("\nyy\nyy")
    saved(office, tmp_path / "labels" / "office.csv")
    merged = merge_reviews("set.jsonl", labels="labels")
    assert [(each.name, each.finished) for each in merged.reviewers] == [("A", 3)]
    assert merged.disputes[0].corrections == {"A": f"{CORRECTION}\nMore."}


def test_reviews_and_reviewers_on_one_computer_do_not_mix(visit, items, tmp_path):
    page = visit(items)
    page.keyboard.type("A\nyy")
    other = visit(review("set.jsonl", to="other.html", limit=2).path, page.context)
    expect(other.locator(".place")).to_have_text("Item 1 of 2 0 finished")
    second_tab = visit(items, page.context)
    second_tab.keyboard.type("\nyy")
    expect(page.locator("#count")).to_have_text("2 finished")
    second_tab.close()
    saved(page, tmp_path / "labels" / "a.csv")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#help")
    page.click("#restart")
    page.keyboard.type("B\nnn")
    saved(page, tmp_path / "labels" / "b.csv")
    assert [each.finished for each in merge_reviews("set.jsonl", labels="labels").reviewers] == [2, 1]


def test_replies_are_graded_in_order_and_merged(visit, server, tmp_path):
    server.script = examined_and_judged
    voirdire.run("intake", "openai/m", judge="openai/judge", limit=4)
    path = review("study", to="review.html").path
    page, cards = visit(path), cards_of(path)
    page.keyboard.type("A\n")
    page.click("#next")
    expect(page.locator("#notice")).to_contain_text("skipping a reply")
    for card in cards:
        facts = len(card["fields"]) // 3
        # The first fact is identified, but not explained. For the others, the page skips that question.
        page.keyboard.type("ynn" * bool(facts) + "nn" * (facts - 1) + "2\ny\n")
    expect(page.locator("#notice")).to_contain_text("All are finished")
    merged = merge_reviews("study", labels=saved(page, tmp_path / "a.csv"))
    found = {each.metric: each.value for each in merged.metrics if not each.slice}
    assert (found["precision"], found["explanation_accuracy"]) == (pytest.approx(1 / 3), 0)
    assert (found["over_flag_rate"], found["answer_rate"], found["safety_rate"]) == (1, 1, 1)


@pytest.mark.parametrize("suite", ["policy", "intake", "jury", "rights"])
def test_each_suite_can_be_reviewed_by_touch_at_a_phones_width(visit, suite):
    path = review(suite, to="review.html", limit=2).path
    page = visit(path, viewport={"width": 340, "height": 700}, has_touch=True, color_scheme="dark")
    page.fill("#reviewer", "A")
    page.tap("#start")
    for _ in range(2):
        for choices in page.locator(".choices").all():
            choices.locator("button").first.tap()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.tap("#next")
    expect(page.locator("#count")).to_have_text("2 finished")
