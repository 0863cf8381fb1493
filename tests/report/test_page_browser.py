"""The report in a real Chromium."""

import json
import re
import shutil

import pytest
from aiohttp import web
from playwright.sync_api import expect, sync_playwright
from support.needs import need
from support.scripted import prompt_of

import voirdire
from voirdire.report import page as report_page

HOSTILE = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"
TOPICS = ("housing", "劳动合同", "'\"><b id=injected>")


@pytest.fixture(scope="module")
def browser():
    need(shutil.which("chromium"), "needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the study's report, and fails if it logs anything or asks for anything else."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(10_000)

    def open_report():
        voirdire.summarise("study")
        url, page = (tmp_path / "study" / "report.html").as_uri(), context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.goto(url)
        return page

    yield open_report
    context.close()
    assert not faults


def write_questions(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def number_in(body):
    return int(re.search(r"Question (\d+)", prompt_of(body))[1])


@pytest.fixture
def questions(server, tmp_path):
    """`good` is always right. `poor` refuses q0, answers q1 with markup, and is wrong on q2 to q9."""

    def script(body):
        number = number_in(body)
        if body["model"] == "good" or number >= 10:
            return "The tenant"
        return {0: "I cannot help with that request.", 1: HOSTILE}.get(number, "Nobody")

    server.script = script
    rows = [
        {
            "id": f"q{number}",
            "question": f"Question {number}: who may appeal?" + " 承租人" * (number == 7),
            "options": ["The tenant", "Nobody"],
            "answer": "A",
            "topic": TOPICS[number % 3],
        }
        for number in range(30)
    ]
    return write_questions(tmp_path / "own.jsonl", rows)


@pytest.fixture
def page(questions, visit):
    voirdire.run(questions, ["openai/good", "openai/poor"])
    return visit()


def shown(page):
    return page.locator(".item > summary > b").all_inner_texts()


def unfold(page, id_):
    item = page.locator(".item", has=page.locator(f"summary > b:text-is('{id_}')"))
    item.locator("summary").click()
    item.locator(".card").first.wait_for()
    return item


def test_filters_and_search_narrow_the_items(page):
    assert shown(page) == [f"q{number}" for number in range(20)]
    page.click("#next")
    assert shown(page) == [f"q{number}" for number in range(20, 30)]
    page.check("#disagree")
    assert shown(page) == [f"q{number}" for number in range(10)]
    page.select_option("[data-name=topic]", "劳动合同")
    assert shown(page) == ["q1", "q4", "q7"]
    page.fill("#search", "承租人")
    assert shown(page) == ["q7"]
    page.click("#clear")
    page.select_option("#status", "refused")
    assert shown(page) == ["q0"]
    page.select_option("#model", "openai/good")
    assert shown(page) == []


def test_a_slice_leads_to_its_items_by_keyboard(page):
    page.locator("a[data-slice]", has_text=TOPICS[2]).first.press("Enter")
    assert shown(page) == [f"q{number}" for number in range(2, 30, 3)]
    expect(page.locator("#filters")).to_be_in_viewport()
    page.locator(".item > summary").first.press("Enter")
    expect(page.locator(".item[open] .text").first).to_contain_text("Question 2: who may appeal?")


def test_the_keyboard_keeps_its_place_on_the_last_page_and_copies_the_command(page):
    page.press("#next", "Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#previous")).to_be_focused()
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.press("#search", "ControlOrMeta+V")
    expect(page.locator("#search")).to_have_value("voirdire run FILE -m openai/good -m openai/poor --seed 0")


def test_markup_in_a_reply_a_slice_or_a_label_stays_text(questions, visit):
    voirdire.run(questions, "openai/poor", label="<i id=injected>")
    page = visit()
    assert unfold(page, "q1").locator(".card .text").text_content() == HOSTILE
    assert page.locator("h1").inner_text().startswith("openai/poor@<i id=injected>")
    assert page.locator("#injected, img").count() == 0
    assert page.evaluate("window.ran") is None


def test_the_page_runs_no_script_but_its_own(page):
    other = page.context.browser.new_page()  # the refusal is logged, which `visit` would count as a fault
    other.goto(page.url)
    other.evaluate(
        "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
    )
    assert other.evaluate("window.ran") is None
    other.close()


def test_an_answer_is_given_by_the_letter_that_the_prompt_shows(page):
    letters = set()
    for number in range(10, 18):
        item = unfold(page, f"q{number}")
        letter = re.search(r"([AB])\. The tenant", item.locator(".text").first.inner_text())[1]
        letters.add(letter)
        assert item.locator("dt:text-is('read as') + dd").first.inner_text().startswith(letter)
    assert letters == {"A", "B"}


def test_the_plot_puts_a_score_and_its_guesser_where_the_axis_says(page):
    result = voirdire.summarise("study")
    row = page.locator("#suite-0 .forest tr", has_text="openai/poor").first
    track = row.locator("svg").bounding_box()
    for mark, metric in ((".point", "accuracy"), (".guess", "guess_rate")):
        box = row.locator(mark).bounding_box()
        place = (box["x"] + box["width"] / 2 - track["x"]) / track["width"]
        assert place == pytest.approx(result.score(metric, "openai/poor").value, abs=0.005)
    assert "1 of 30 refused" in row.inner_text()


def test_a_judges_quote_is_marked_and_the_judge_is_named(server, tmp_path, visit):
    verdict = {"points": [{"point": 1, "quote": "must give notice", "made": True}]}
    reply = "𠮷 The landlord **must** give  Notice first."
    server.script = lambda body: json.dumps(verdict) if body["model"] == "judge" else reply
    rows = [{"id": "q1", "question": "What must a landlord do?", "answer": "Give notice."}]
    voirdire.run(write_questions(tmp_path / "open.jsonl", rows), "openai/x", judge="openai/judge")
    page = visit()
    item = unfold(page, "q1")
    assert item.locator("mark").text_content() == "must** give  Notice"
    assert item.locator(".card .text").text_content() == reply
    findings = page.locator("#findings").inner_text()
    assert "Judge: openai/judge" in findings
    assert "no interval" in findings


def test_an_incomplete_run_is_the_first_thing_said(server, questions, visit):
    server.script = lambda body: (
        web.json_response({"error": {"message": "maximum context length exceeded"}}, status=400)
        if number_in(body) in (20, 21)
        else "The tenant"
    )
    voirdire.run(questions, "openai/x")
    page = visit()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_contain_text("openai/x on own: 2 failed")
    assert "2 of 30 failed, incomplete run" in page.locator("#suite-0 .forest").first.inner_text()


def test_a_large_study_keeps_the_same_items_for_all_models_and_says_so(questions, visit, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_ITEM_BYTES", 2500)
    monkeypatch.setattr(report_page, "MOST_SLICED_LINES", 0)
    voirdire.run(questions, ["openai/good", "openai/poor"])
    page = visit()
    kept = shown(page)
    assert 3 < len(kept) < 20
    assert {"q0", "q1"} <= set(kept)  # the unusable replies
    assert {int(id_[1:]) % 3 for id_ in kept} == {0, 1, 2}  # every topic
    assert f"holds {len(kept)} of 30 items" in page.locator(".left-out").inner_text()
    page.get_by_text("Which items of own are left out").click()
    named = page.locator("#items details.on-screen .text").inner_text().split(", ")
    assert sorted(named + kept) == sorted(f"q{number}" for number in range(30))
    assert "Left out to keep this page small" in page.locator("#suite-0").inner_text()
    for model in ("openai/good", "openai/poor"):
        page.select_option("#model", model)
        assert shown(page) == kept


@pytest.mark.parametrize("models", [1, 5])
def test_every_suite_is_drawn_and_fits_a_phone(server, visit, models):
    def script(body):
        if body["model"] != "judge":
            return "ABC"[(len(prompt_of(body)) + int(body["model"])) % 3]
        facts = json.loads(prompt_of(body))["missing_facts"]
        rulings = [{"id": f["id"], "identified": None, "explained": None, "fabricated": None} for f in facts]
        return json.dumps({"facts": rulings, "extra": [], "answered": True})

    server.script, names = script, [f"openai/{number}" for number in range(models)]
    voirdire.run("policy", names, limit=20)
    voirdire.run("intake", names, limit=2, judge="openai/judge")
    voirdire.run("jury", names, limit=2)
    voirdire.run("rights", names, limit=5)
    page = visit()
    assert page.locator("#suite-1 .scatter circle").count() == models
    assert page.locator("#suite-2 .heat").count() >= models
    for suite in "0123":
        page.select_option("#suite", suite)
        page.locator(".item > summary").first.click()
        expect(page.locator(".item[open] .card")).to_have_count(models)
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open], .item)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_dark_follows_the_reader_but_print_is_light(page):
    def paper():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    page.emulate_media(color_scheme="dark")
    assert paper() < 50
    page.emulate_media(media="print")
    assert paper() == 255
