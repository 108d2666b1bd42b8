"""The labelling loop, through the page's API."""

import errno
import os
import signal
from contextlib import ExitStack
from functools import partial

import psutil
import pytest
from support import TOPICS, invoke, make_corpus, make_several, parse_csv, write_csv

from benchmarks.labelling import in_process
from benchmarks.servers import PageClient, call, command, have_ended, until
from tokgraph import Predictor
from tokgraph.tables.corpus import read_corpus
from tokgraph.web.labelling import pile as piles
from tokgraph.web.labelling.learner import Learner
from tokgraph.web.labelling.messages import Advice, Options, Progress
from tokgraph.web.labelling.pile import Pile

TRUTH = dict(zip(*make_corpus(150), strict=True))
AWKWARD = ['=1+1, "she" said', "two\nlines\tand a tab", "'=x", "007", "<b>שלום</b> 😀", '"open']


class Scripted:
    """In place of a learner, where a test is not about the model. It asks for the last texts."""

    def step(self, lesson):
        return Progress(len(lesson.pool), Advice(len(lesson.texts), hard=lesson.pool[::-1]))


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def start(tmp_path, labels):
    """Ends the last run, and starts one on these texts."""
    with ExitStack() as stack:

        def start(texts=TRUTH, classes=TOPICS, learner=None, output=labels, given=None):
            stack.close()
            header, cells = (("text", "label"), given) if given else (("text", "id"), range(999))
            data = write_csv(tmp_path / "pile.csv", texts, cells[: len(texts)], header)
            pile = Pile(str(data))
            return stack.enter_context(in_process(pile, output, classes, learner or Scripted()))

        yield start


@pytest.fixture
def learner(encoder):
    return Learner(Options(changes={"train.epochs": 1}, encoder=encoder))


def answer(page, after=None):
    """Answers the text that is shown, by default rightly."""
    shown = page("state")["text"]
    page("answer", id=shown["id"], after=[TRUTH[shown["text"]]] if after is None else after)
    return shown


def rows(path):
    return parse_csv(path.read_text(encoding="utf-8"))


def sizes(page):
    return {one["name"]: one["n"] for one in page("state")["classes"]}


def test_the_model_guesses_from_names_learns_finds_a_mistake_and_is_saved(start, learner, labels):
    page = start(learner=learner)
    first = page.settled()
    assert first["text"]["guess"]["labels"] == [TRUTH[first["text"]["text"]]]
    assert first["estimate"] is None and first["model"]["n_read"] == len(TRUTH)
    for _ in range(2):
        for _ in range(40):
            answer(page)
        page.settled()
    wrong = next(name for name in TOPICS if name != TRUTH[page("state")["text"]["text"]])
    mistake = answer(page, [wrong])

    state, top = page.settled(), page("review")["rows"][0]
    drawn = [row["drawn"] for row in rows(labels)]
    assert 20 <= state["estimate"]["n"] <= drawn.count("at random") < 70
    assert [point["n_labelled"] for point in state["curve"]][-2:] == [80, 81]
    assert (top["id"], top["looks_like"]) == (mistake["id"], [TRUTH[mistake["text"]]])
    page("answer", id=top["id"], before=[wrong], after=top["looks_like"])
    assert page("review", query=top["text"])["rows"][0]["looks_like"] is None

    saved = page.write("model")
    assert "from 81 labels" in saved["message"]
    assert Predictor.load(saved["path"]).predict(["rain and snow"]).tolist() == ["weather"]
    curve = page.settled()["curve"]
    assert start()("state")["curve"] == curve


def test_without_names_it_waits_for_two_classes_and_none_is_a_class(start, learner):
    page = start(list(TRUTH)[:30], classes=[], learner=learner)
    assert not page.settled()["model"]["exists"]
    assert "no model yet" in page.write("model")["message"]
    for code in "12":  # codes say nothing, so only examples count
        page("add", name=code)
    answer(page, ["1"])
    assert not page.settled()["model"]["exists"]
    answer(page, ["2"]), answer(page, [])
    assert page.settled()["text"]["guess"]
    assert Predictor.load(page.write("model")["path"]).classes_.tolist() == ["(none)", "1", "2"]


def test_no_estimate_is_shown_that_leaves_out_many_random_texts(start, learner):
    lone = [f"class {letter}" for letter in "uvwxyz"]
    page = start(list(TRUTH)[:24], [*TOPICS, *lone], learner)
    for n in range(24):
        answer(page, lone[n : n + 1] or None)
    assert page.settled()["estimate"] is None
    for name in lone[1:]:
        page("rename", name=name, to="food", merge=True)
    shown, own = page.settled()["estimate"], learner._model.about.estimate
    assert (shown["n"], shown["low"]) == (23, pytest.approx(own.low))


def test_several_labels_reach_the_model_and_train(start, learner, labels):
    truth = dict(zip(*make_several(60), strict=True))
    page = start(truth, learner=learner)
    for _ in range(40):
        answer(page, truth[page("state")["text"]["text"]])
    assert page.settled()["model"]["n_labelled"] == 40
    assert Predictor.load(page.write("model")["path"]).predict(["rain goal"])[0] == [
        "sport",
        "weather",
    ]
    corpus = read_corpus(labels)
    found = [[one] if isinstance(one, str) else list(one) for one in corpus.labels]
    assert found == [truth[text] for text in corpus.texts]
    assert start(truth)("state")["several"]


def test_a_model_that_fails_is_reported_and_labelling_goes_on(start, labels, tmp_path):
    page = start(learner=Learner(Options(encoder=str(tmp_path / "nowhere"))))
    answer(page)
    assert "nowhere" in page.settled()["model"]["problem"] and len(rows(labels)) == 1
    assert page.write("model")["state"] == "failed"


def test_the_random_sample_is_the_piles_start_even_where_that_was_labelled_early(start, labels):
    page = start(list(TRUTH)[:20])
    order = page("review", show="unlabelled")["rows"]
    page("answer", id=order[1]["id"], after=["food"])  # found by searching
    assert rows(labels)[0]["drawn"] == ""
    for _ in range(8):
        page.settled(), answer(page)
    at_random = {row["text"] for row in rows(labels) if row["drawn"] == "at random"}
    assert at_random == {row["text"] for row in order[:4]}
    while page("state")["text"]:
        answer(page)
    assert [row["drawn"] for row in rows(labels)] == ["at random"] * 20


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl"])
def test_awkward_texts_and_names_come_back_in_a_later_run_and_in_train(start, tmp_path, suffix):
    names, output = ["=sum", "<i>ü</i>", "a, b"], tmp_path / f"labels{suffix}"
    answers = [names[:1], names[1:], [], "skipped", names[2:], names[1:2]]
    page = start(AWKWARD, names, output=output)
    given = {answer(page, after)["text"]: after for after in answers}
    page = start(AWKWARD[::-1], [], output=output)
    assert {row["text"]: row["answer"] for row in page("review")["rows"]} == given
    assert page("state")["text"] is None and list(sizes(page)) == names
    assert read_corpus(output).labels[:4] == ["=sum", ("<i>ü</i>", "a, b"), (), None]
    if suffix == ".csv":
        assert not any(cell.startswith("=") for row in rows(output) for cell in row.values())
        assert {row["id"] for row in rows(output)} == set("012345")


def test_undo_shows_the_text_again_and_a_stale_tab_overwrites_nothing(start, labels):
    page = start()
    shown = answer(page, ["food"])
    status, refusal = page.send("answer", id=shown["id"], after=["sport"])
    assert status == 409 and "elsewhere" in refusal["error"]
    assert [row["label"] for row in rows(labels)] == ["food"]
    assert page("answer", id=shown["id"], before=["food"], after=None)["text"]["id"] == shown["id"]
    assert rows(labels) == [] and start()("state")["n_labelled"] == 0


def test_classes_are_renamed_merged_and_removed_for_good(start, labels):
    page = start()
    for after in (["food"], ["sport"], ["food", "sport"]):
        answer(page, after)
    page("rename", name="food", to=" Meals ")
    assert sizes(page) == {"Meals": 2, "sport": 2, "weather": 0}
    page("rename", name="sport", to="meals", merge=True)
    page("remove", name="weather"), page("add", name="other")
    assert [row["label"] for row in rows(labels)] == ["Meals"] * 3
    assert sizes(start(classes=[*TOPICS, "new"])) == {"Meals": 3, "other": 0, "new": 0}
    labels.unlink()  # which is how to start again
    assert list(sizes(start())) == list(TOPICS)


def test_what_would_lose_or_misread_a_label_is_refused(start, labels):
    page = start()
    shown, before = answer(page, ["food"]), labels.read_bytes()
    for path, body, message in [
        ("add", {"name": " "}, "needs a name"),
        ("add", {"name": "FOOD"}, "already"),
        ("add", {"name": "(None)"}, "no class"),
        ("add", {"name": "#N/A"}, "no class"),
        ("add", {"name": "food;sport"}, "list of classes"),
        ("add", {"name": '["a"]'}, "list of classes"),
        ("add", {"name": "\ud800"}, "needs a name"),
        ("rename", {"name": "food", "to": "Sport"}, "Merge"),
        ("rename", {"name": "food", "to": "gone", "merge": True}, "no other class"),
        ("remove", {"name": "food"}, "without texts"),
        ("answer", {"id": shown["id"], "before": ["food"], "after": ["gone"]}, "no class"),
        ("answer", {"id": "nothing", "after": []}, "not among"),
        ("answer", {"id": shown["id"]}, "after is missing"),
        ("write", {"output": "../elsewhere"}, "output is"),
    ]:
        status, refusal = page.send(path, **body)
        assert status == 422 and message in refusal["error"], (path, body)
    assert labels.read_bytes() == before and list(sizes(page)) == list(TOPICS)


def test_the_review_list_searches_filters_and_pages(start):
    page = start()
    given = [answer(page)["text"] for _ in range(60)]
    skipped, none = answer(page, "skipped")["text"], answer(page, [])["text"]

    def texts(**search):
        return [row["text"] for row in page("review", **search)["rows"]]

    assert texts() + texts(start=50) == [none, skipped, *given[::-1]]
    assert (texts(show="skipped"), texts(show="none")) == ([skipped], [none])
    wanted = [t for t in given[::-1] if TRUTH[t] == "weather" and "rain" in t and "o" in t]
    assert texts(show="class", name="weather", query="RAIN o") == wanted != []
    assert page("review", show="unlabelled")["n"] == len(TRUTH) - 62


def test_a_change_by_another_program_is_taken_in_and_kept(start, labels):
    page = start()
    first = answer(page, ["food"])["text"]
    labels.write_text(f"source_row;Text;label;note\n2;{first};Sport;mine\n3;;;no text\n9;old;x;")
    answer(page, ["food"])
    assert sizes(page) == {"food": 1, "Sport": 1, "weather": 0, "x": 1}
    assert [row["note"] for row in rows(labels)] == ["mine", "no text", "", ""]
    labels.write_text("something,else\n1,2\n")
    assert "something other" in page.send("add", name="new")[1]["error"]
    labels.unlink()
    answer(page)
    assert len(rows(labels)) == 5


def test_an_answer_that_cannot_be_written_is_not_confirmed(start, labels, monkeypatch):
    page = start()
    answer(page), page.settled()
    shown, before = page("state")["text"], labels.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space" in page.send("answer", id=shown["id"], after=[])[1]["error"]
    assert labels.read_bytes() == before and page("state")["text"] == shown


def test_the_inputs_own_labels_are_taken_over_unless_it_has_them_all(start, labels):
    texts = ["rain", "goal", "rain goal", "soup", "Soup", " "]
    page = start(texts, [], given=["Weather", "sport", "sport;weather", "", "", ""])
    assert {name.lower(): n for name, n in sizes(page).items()} == {"weather": 2, "sport": 2}
    assert (page("state")["n_left"], page("state")["text"]["text"]) == (1, "soup")
    labels.unlink()
    assert start(texts[:2], [], given=["weather", "sport"])("state")["n_left"] == 2


def test_of_a_huge_file_the_same_sample_is_held_whatever_its_order(tmp_path, monkeypatch):
    def read(texts):
        return Pile(str(write_csv(tmp_path / "pile.csv", texts, [""] * len(texts))))

    first = list(read(list(TRUTH)).rows)[:20]
    monkeypatch.setattr(piles, "MOST_TEXTS", 20)
    assert list((pile := read(list(TRUTH)[::-1])).rows) == first and "random 20" in pile.notes[0]


def test_other_sites_and_callers_without_the_token_learn_and_change_nothing(start, labels):
    page = start()
    shown, own = page("state")["text"], {"Authorization": "Bearer token"}
    for path, body in [("state", {}), ("answer", {"id": shown["id"], "after": []})]:
        ask = partial(call, f"{page.base}/api/{path}", body)
        assert ask()[0] == ask(Authorization="Bearer other")[0] == 401
        for header in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Host": "a.example"}):
            assert ask(**own, **header)[0] == 403
    status, shell = call(f"{page.base}/")
    assert status == 200 and shown["text"] not in shell and rows(labels) == []


def test_bad_arguments_are_one_line_and_touch_nothing(corpus_csv, labels, tmp_path):
    def problem(data, output, *more):
        return str(
            invoke("label", data, "-o", output, "--port", 0, "--no-browser", *more).exception
        )

    (empty := tmp_path / "empty.csv").write_text("text\n")
    assert "no texts" in problem(empty, labels)
    assert "must be a file" in problem("-", labels)
    assert "Use default" in problem(corpus_csv, labels, "--recipe", "paper")
    assert ".csv, .tsv, .jsonl" in problem(corpus_csv, tmp_path / "labels.xlsx")
    assert "input itself" in problem(corpus_csv, corpus_csv)
    assert not labels.exists()
    labels.write_text("text,label\nmine,a\n")
    assert "something other" in problem(corpus_csv, labels)
    assert labels.read_text() == "text,label\nmine,a\n"


def test_the_command_predicts_refuses_a_second_run_and_leaves_no_process(encoder, labels, tmp_path):
    data = write_csv(tmp_path / "pile.csv", TRUTH, range(len(TRUTH)), ("Body", "id"))
    (names := tmp_path / "classes.txt").write_text("\n".join(TOPICS))
    given = "label", data, "-o", labels, "--classes", names, "--encoder", encoder, "--no-browser"
    with command(*given) as (process, url):
        page = PageClient(url)
        for _ in range(12):
            answer(page)
        assert "Another run" in str(invoke(*given, "--port", 0).exception)
        written = page.write("predictions")
        assert "from 12 labels" in written["message"]
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0 and "Traceback" not in process.stdout.read()
    until(lambda: have_ended(children))
    predicted = rows(tmp_path / "labels-predictions.csv")
    assert [row["Body"] for row in predicted] == list(TRUTH)
    assert sum(row["prediction"] == TRUTH[row["Body"]] for row in predicted) > 0.8 * len(TRUTH)
    trained = invoke("train", labels, "-o", tmp_path / "model", "--encoder", encoder)
    assert "Read 12 labelled rows" in trained.output
