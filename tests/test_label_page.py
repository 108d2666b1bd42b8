"""The labelling page in headless Chromium."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse
from support import TOPICS, make_corpus, write_csv

from benchmarks.labelling import in_process
from benchmarks.servers import PATIENCE, command, have_ended, running, until
from tokgraph.tables.corpus import read_corpus
from tokgraph.web.labelling.learner import Learner
from tokgraph.web.labelling.messages import Options
from tokgraph.web.labelling.pile import Pile

pytestmark = pytest.mark.xdist_group("browser")
TRUTH = dict(zip(*make_corpus(30), strict=True))
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture
def tab(browser):
    """Fails the test if a script does, or if anything but loopback is asked for."""
    with browser.new_context() as context:
        context.set_default_timeout(1000 * PATIENCE)
        tab, errors, hosts = context.new_page(), [], set()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield tab
    assert (errors, hosts - {None}) == ([], {"127.0.0.1"})


@pytest.fixture
def saved(tmp_path):
    """What `train` would read from LABELS."""

    def saved():
        corpus = read_corpus(tmp_path / "labels.csv")
        return dict(zip(corpus.texts, corpus.labels, strict=True))

    return saved


@pytest.fixture
def start(tab, encoder, tmp_path):
    with ExitStack() as stack:

        def start(texts=TRUTH, classes=TOPICS):
            pile = Pile(str(write_csv(tmp_path / "pile.csv", texts, [""] * len(texts))))
            learner = Learner(Options(changes={"train.epochs": 1}, encoder=encoder))
            page = stack.enter_context(in_process(pile, tmp_path / "labels.csv", classes, learner))
            stack.callback(page.settled)
            tab.goto(f"{page.base}/#{page.token}")
            return page

        yield start


def shown(tab):
    expect(tab.locator("#text")).not_to_be_empty()
    return tab.locator("#text").text_content()


def press(tab, *keys, typed=""):
    """Returns the text that these keys moved on from."""
    text = shown(tab)
    tab.keyboard.type(typed)
    for key in keys:
        tab.keyboard.press(key)
    expect(tab.locator("#text")).not_to_have_text(text)
    return text


def test_labelling_and_undoing_by_keyboard_alone(tab, start, saved):
    start()
    expect(tab.locator("#accept")).to_be_visible()
    guess = tab.locator("#accept b").text_content()
    expected = {
        press(tab, "Enter"): guess,
        press(tab, "2"): "sport",
        press(tab, "0"): "(none)",
        press(tab, "ArrowRight"): None,
        press(tab, "Enter", typed="eath"): "weather",
        press(tab, "Enter", typed="Top 10 lists"): "Top 10 lists",
        press(tab, "4"): "Top 10 lists",
    }
    assert saved() == expected and len(expected) == 7
    expect(tab.locator("#n-labelled")).to_have_text("6 labels")
    for key in ("ArrowLeft", "Control+z"):
        press(tab, key)
        assert shown(tab) == expected.popitem()[0] and saved() == expected
    tab.keyboard.down("1")
    expect(tab.locator("#n-labelled")).to_have_text("5 labels")
    tab.keyboard.down("1")  # held down
    tab.keyboard.up("1")
    press(tab, "3")
    assert list(saved().values())[-3:] == ["weather", "food", "weather"]


def test_several_labels_and_classes_added_as_they_come(tab, start, saved):
    start(classes=[])
    press(tab, "Enter", typed="food"), press(tab, "Enter", typed="sport")
    tab.get_by_label("Several labels per text").check()
    expect(tab.locator("#keyed [aria-pressed]")).to_have_count(2)
    press(tab, "1", "2", "Enter"), press(tab, "1", "2", "1", "Enter"), press(tab, "0")
    assert list(saved().values()) == ["food", "sport", ("food", "sport"), "sport", ()]


def test_many_classes_have_keys_for_the_likeliest_and_type_ahead(tab, start, saved):
    page = start(classes=[*(f"topic_{a}{b}" for a in "abcdef" for b in "uvwxyz"), *TOPICS])
    page.settled(), tab.reload()
    expect(tab.locator("#keyed button")).to_have_count(9)
    guess = tab.locator("#accept b").text_content()
    press(tab, "1"), press(tab, "ArrowDown", "Enter", typed="topic f")
    assert list(saved().values()) == [guess, "topic_fv"]


def test_reviewing_renaming_merging_and_saving(tab, start, saved, tmp_path):
    start()
    first, second, third = (press(tab, key) for key in "123")
    tab.get_by_role("button", name="Review").click()
    tab.get_by_text("Add, rename or merge classes").click()
    tab.get_by_label("Name of weather").fill("climate")
    tab.keyboard.press("Enter")
    expect(tab.locator("#sizes")).to_contain_text("climate")
    assert saved() == {first: "food", second: "sport", third: "climate"}

    tab.on("dialog", lambda dialog: dialog.accept())
    tab.get_by_label("Name of sport").fill("Food")
    tab.keyboard.press("Enter")
    expect(tab.locator("#sizes")).not_to_contain_text("sport")
    tab.get_by_label("Show").select_option(label="food")
    expect(tab.locator("#rows li")).to_have_count(2)
    tab.get_by_label("Search").fill(second)
    expect(tab.locator("#rows li")).to_have_count(1)
    tab.locator("#rows select").select_option(label="climate")
    until(lambda: saved() == {first: "food", second: "climate", third: "climate"})
    tab.get_by_role("button", name="Save model").click()
    expect(tab.locator("#jobs")).to_contain_text("from 3 labels")
    assert (tmp_path / "labels-model/model.json").exists()

    tab.get_by_role("button", name="Label", exact=True).click()
    tab.keyboard.press("ArrowLeft")
    expect(tab.locator("#saved")).to_contain_text("Took back")
    press(tab, "ArrowLeft")  # which was given under the old name
    assert saved() == {first: "food", second: "food"}


def test_markup_in_texts_and_class_names_stays_text(tab, start, saved):
    markup = ['<img src="x" onerror="document.title=1">', "</div><script>alert(1)</script> &amp;"]
    start([*markup, "<i>rain</i>"], ["<u>food</u>", '"><i onclick="x">sport'])
    texts = {press(tab, "1"), press(tab, "Enter", typed="a<img src=x>"), press(tab, "2")}
    assert texts == {*markup, "<i>rain</i>"} == set(saved())
    tab.get_by_role("button", name="Review").click()
    expect(tab.locator("#rows li")).to_have_count(3)
    assert set(tab.locator("#rows .text").all_text_contents()) == texts
    expect(tab.locator("#sizes")).to_contain_text("<u>food</u>")
    expect(tab.locator("#sizes")).to_contain_text("a<img src=x>")
    assert tab.locator("body").locator("img, script, i, u").count() == 0


def test_a_second_tab_follows_and_another_site_gets_nothing(tab, start, saved):
    page, other = start(), tab.context.new_page()
    first = press(tab, "1")
    other.goto(page.base)
    second = press(other, "2")
    expect(tab.locator("#text")).to_have_text(shown(other))
    assert saved() == {first: "food", second: "sport"}

    with running(HTMLResponse(f'<iframe src="{page.base}/"></iframe>')) as elsewhere:
        other.goto(elsewhere)
        assert other.frames[1].locator("#text").count() == 0
        ask = """([url, token]) => fetch(url, {method: "POST", body: '{"name": "theirs"}',
            headers: {Authorization: token}}).then(() => "answered", () => "refused")"""
        assert other.evaluate(ask, [f"{page.base}/api/add", f"Bearer {page.token}"]) == "refused"
    assert len(page("state")["classes"]) == 3


def test_a_restart_after_kill_9_resumes(tab, saved, encoder, tmp_path):
    data = write_csv(tmp_path / "pile.csv", TRUTH, [""] * len(TRUTH))
    given = "label", data, "-o", tmp_path / "labels.csv", "--encoder", encoder, "--no-browser"
    with command(*given) as (process, url):
        tab.goto(url)
        expected = {press(tab, "Enter", typed=name): name for name in ("b", "a")}
        expected |= {press(tab, "ArrowRight"): None, press(tab, "1"): "b"}
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    until(lambda: have_ended(children))
    tab.keyboard.press("2")
    expect(tab.locator("#offline")).to_contain_text("does not answer")
    assert saved() == expected

    with command(*given, port=urlsplit(url).port) as (_, url):
        expect(tab.locator("#offline")).to_contain_text("no valid key")
        tab.goto(url)
        expect(tab.locator("#offline")).to_be_hidden()
        expected[press(tab, "2")] = "a"
    assert saved() == expected and len(expected) == 5
