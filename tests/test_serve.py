import json
import re
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest
from huggingface_hub import InferenceClient
from support import ROOT, invoke, make_corpus, make_several, run

from benchmarks.servers import PATIENCE, call, command, connect, running, until
from tokgraph import Predictor
from tokgraph.web import server
from tokgraph.web.limits import Limits
from tokgraph.web.serving import serving_app

TEXTS = make_corpus(24, seed=4)[0]


@pytest.fixture(scope="module")
def url(model_folder):
    with running(serving_app(Predictor.load(model_folder), limits=Limits(200_000, 32))) as url:
        yield url


class Gated(Predictor):
    """Holds every batch until `gate` opens, and fails on a text that says so."""

    def run(self, texts):
        self.batches.append(texts)
        assert self.gate.wait(PATIENCE)
        if "fail secretly" in texts:
            raise RuntimeError(texts)
        return super().run(texts)


@pytest.fixture
def busy(model_folder):
    """A server with room for four texts, whose model is held up by a first request."""
    predictor = Gated.load(model_folder)
    predictor.gate, predictor.batches = threading.Event(), []
    with (
        running(serving_app(predictor, limits=Limits(batch=4, queue=4))) as url,
        ThreadPoolExecutor(8) as threads,
    ):

        def ask(text):
            return threads.submit(call, f"{url}/predict", {"inputs": text})

        ask("first")
        until(lambda: predictor.batches)
        yield predictor, url, ask
        predictor.gate.set()


def metric(url, name):
    found = re.search(rf"^{re.escape(name)} (\S+)", call(f"{url}/metrics")[1], re.MULTILINE)
    return float(found[1]) if found else 0


def scores(answer):
    return [one["score"] for one in sorted(answer, key=lambda one: one["label"])]


def test_each_shape_of_inputs_gets_the_predictors_scores_best_first(url, model_folder):
    expected = Predictor.load(model_folder).predict_proba(["rain and snow", "goal"])
    status, one = call(f"{url}/predict", {"inputs": "rain and snow"})
    assert (status, one[0]["label"]) == (200, "weather")
    assert [score["score"] for score in one] == pytest.approx(sorted(expected[0])[::-1], abs=1e-4)
    for inputs in (["rain and snow", "goal"], [["rain and snow"], ["goal"]]):
        several = call(f"{url}/predict", {"inputs": inputs, "truncate": True})[1]
        np.testing.assert_allclose(list(map(scores, several)), expected, atol=1e-4)
    assert call(f"{url}/predict", {"inputs": []}) == (200, [])


def test_top_k_abstaining_and_empty_texts(url, model_folder):
    def labels(texts, **parameters):
        answers = call(f"{url}/predict", {"inputs": texts, "parameters": parameters})[1]
        return [[one["label"] for one in answer] for answer in answers]

    assert labels(["goal", " ", "\ud800 rain"], top_k=1) == [["sport"], [], ["weather"]]
    predictor, texts = Predictor.load(model_folder), [*TEXTS, "xqzj 0917"]
    for given, threshold in [({"abstain": True}, None), ({"threshold": 0.5}, 0.5)]:
        refused = predictor.assess(predictor.run(texts), threshold)[1].astype(bool).tolist()
        assert [not answer for answer in labels(texts, **given)] == refused
        assert any(refused) and not all(refused)


def test_several_labels_each_have_their_own_score(classifier, tmp_path):
    classifier().fit(*make_several(60)).save(tmp_path / "model")
    predictor = Predictor.load(tmp_path / "model")
    with running(serving_app(predictor)) as url:
        info, answer = call(f"{url}/info")[1], call(f"{url}/predict", {"inputs": "rain goal"})[1]
    given = sorted(one["label"] for one in answer if one["score"] >= info["label_threshold"])
    assert info["several_labels"] and given == predictor.predict(["rain goal"])[0]


@pytest.mark.parametrize("path", ["", "/predict"])
def test_hugging_faces_client_can_call_it(url, path):
    answer = InferenceClient(url + path, token="unused").text_classification("rain", top_k=2)
    assert (len(answer), answer[0].label) == (2, "weather")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "not JSON"),
        (b'{"inputs": "a"', 400, "not JSON"),
        (b'{"inputs": "\xff"}', 400, "UTF-8"),
        pytest.param(b"[" * 100_000, 400, "not JSON", id="deep"),
        (["a"], 422, "JSON object"),
        ({}, 422, "inputs is missing"),
        ({"inputs": None}, 422, "a text or a list"),
        ({"inputs": ["a", 7]}, 422, "row 1: expected a string"),
        ({"inputs": [["a", "b"]]}, 422, "row 0: expected a string"),
        ({"inputs": "a" * 100_001}, 422, "the limit is 100,000"),
        ({"inputs": "a", "\ud800": 1}, 422, "."),
        ({"inputs": "a", "raw_scores": True}, 422, "raw_scores"),
        ({"inputs": "a", "parameters": {"topk": 1}}, 422, "parameters.topk"),
        ({"inputs": "a", "parameters": {"top_k": 0}}, 422, "parameters.top_k is 0"),
        ({"inputs": "a", "parameters": {"threshold": 1}}, 422, "below 1"),
        ({"inputs": ["a"] * 33}, 413, "the limit is 32"),
        ({"inputs": "a" * 200_000}, 413, "over 200,000 bytes"),
        pytest.param(iter([b" " * 70_000] * 3), 413, "over 200,000 bytes", id="chunked"),
    ],
)
def test_a_bad_request_gets_one_clear_error(url, body, status, message):
    found, answer = call(f"{url}/predict", body)
    assert found == status and message in answer["error"]


def test_health_info_and_metrics(url):
    assert call(f"{url}/health") == (200, {"status": "ok"})
    info = call(f"{url}/info")[1]
    assert (info["classes"], info["limits"]["batch"]) == (["food", "sport", "weather"], 32)
    names = [
        'tokgraph_predictions_total{label="sport"}',
        'tokgraph_incomplete_texts_total{reason="cut"}',
        'tokgraph_requests_total{path="other",status="404"}',
    ]
    before = [metric(url, name) for name in names]
    call(f"{url}/predict", {"inputs": ["goal", "goal " * 99, "rain"]})
    assert (call(f"{url}/nothing")[0], call(f"{url}/predict")[0]) == (404, 405)
    assert [metric(url, name) - n for name, n in zip(names, before, strict=True)] == [2, 1, 1]


def test_an_answer_does_not_depend_on_its_batch(url):
    together = call(f"{url}/predict", {"inputs": TEXTS})[1]
    alone = [call(f"{url}/predict", {"inputs": text})[1] for text in TEXTS]
    np.testing.assert_allclose(list(map(scores, alone)), list(map(scores, together)), atol=1e-4)


def test_waiting_requests_share_a_batch_and_overload_is_shed(busy):
    predictor, url, ask = busy
    waiting = [ask(text) for text in ("rain", "goal", ["soup", "snow"])]
    until(lambda: metric(url, "tokgraph_queue_texts") == 4)
    status, answer = ask("one too many").result()
    assert status == 429 and "full" in answer["error"]
    predictor.gate.set()
    rain, goal, (soup, snow) = (future.result()[1] for future in waiting)
    found = [answer[0]["label"] for answer in (rain, goal, soup, snow)]
    assert found == ["weather", "sport", "food", "weather"]
    assert list(map(len, predictor.batches)) == [1, 4]
    assert ask("room again").result()[0] == 200


def test_a_failure_hits_only_its_request_and_logs_no_text(busy, caplog):
    predictor, url, ask = busy
    bad, good = ask("fail secretly"), ask("rain")
    until(lambda: metric(url, "tokgraph_queue_texts") == 2)
    predictor.gate.set()
    assert (bad.result()[0], good.result()[0]) == (500, 200)
    assert "RuntimeError" in caplog.text and "secretly" not in caplog.text


def test_clients_that_hang_up_cost_no_work(busy, caplog):
    predictor, url, ask = busy
    left = 'tokgraph_requests_total{path="/predict",status="499"}'
    queued, halfway = connect(url), connect(url)
    queued.request("POST", "/predict", json.dumps({"inputs": "never mind"}))
    halfway.request("POST", "/predict", b'{"inp', {"Content-Length": "100"})
    until(lambda: metric(url, "tokgraph_queue_texts") == 1)
    queued.close(), halfway.close()
    until(lambda: metric(url, left) == 1)
    predictor.gate.set()
    assert ask("rain").result()[0] == 200
    assert predictor.batches == [["first"], ["rain"]] and metric(url, left) == 2
    assert not caplog.text


def test_a_body_that_never_comes_and_bytes_that_are_not_http(url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(server, "BODY_SECONDS", 0.05)
        assert call(f"{url}/predict", b"{", **{"Content-Length": "9"})[0] == 408
    with socket.create_connection((server.LOOPBACK, urlsplit(url).port), PATIENCE) as raw:
        raw.sendall(b"\x00\x01 hello\r\n\r\n")
        assert b" 400 " in raw.recv(100)
    assert call(f"{url}/health")[0] == 200


def test_other_sites_pages_are_turned_away(url):
    assert call(f"{url}/info", Host="rebound.example")[0] == 403
    assert call(f"{url}/predict", {"inputs": "a"}, Origin="https://other.example")[0] == 403
    assert call(f"{url}/info", Host="localhost:1", Origin="http://localhost:1")[0] == 200
    assert call(f"{url}/info", Host="[::1]:8000")[0] == 200


def test_a_key_guards_all_but_health(model_folder):
    with running(serving_app(Predictor.load(model_folder), "sesame")) as url:
        assert call(f"{url}/health")[0] == 200
        for wrong in ({}, {"Authorization": "Bearer sésame"}, {"Authorization": "Basic sesame"}):
            assert call(f"{url}/metrics", **wrong)[0] == 401
            assert call(f"{url}/predict", {"inputs": "a"}, **wrong)[0] == 401
        assert call(f"{url}/info", Authorization="Bearer sesame", Host="any.example")[0] == 200
        assert InferenceClient(url, token="sesame").text_classification("goal")[0].label == "sport"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.example"])
def test_another_host_needs_a_key_before_anything_listens(host, model_folder, monkeypatch):
    monkeypatch.setenv("TOKGRAPH_API_KEY", " ")
    monkeypatch.setattr(server, "listen", lambda *_: pytest.fail("it listened"))
    result = invoke("serve", model_folder, "--host", host)
    assert result.exit_code == 1 and "TOKGRAPH_API_KEY" in str(result.exception)


def test_a_busy_port_and_a_queue_below_the_batch_are_one_line(url, model_folder):
    taken = invoke("serve", model_folder, "--port", urlsplit(url).port)
    assert "already in use" in str(taken.exception)
    assert "Raise --max-queue" in str(invoke("serve", model_folder, "--max-queue", 1).exception)


def test_the_command_serves_an_export_and_finishes_its_requests_on_sigterm():
    with command("serve", ROOT / "tests/exports/1", TOKGRAPH_API_KEY="sesame") as (process, url):
        assert url.startswith("http://127.0.0.1:") and call(url, {"inputs": "a"})[0] == 401
        body, slow = b'{"inputs": "rain in private"}', connect(url)
        headers = {"Content-Length": str(len(body)), "Authorization": "Bearer sesame"}
        slow.request("POST", "/predict?private", body[:5], headers)
        assert call(url.replace("predict", "health"))[0] == 200  # so the slow one has been read
        process.send_signal(signal.SIGTERM)

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex((server.LOOPBACK, urlsplit(url).port))

        until(is_closed)
        slow.send(body[5:])
        assert json.load(slow.getresponse())[0]["label"] == "weather"
        assert (process.stdout.read(), process.wait()) == ("", 0)


def test_the_server_imports_no_torch():
    script = "import sys, tokgraph.cli.web, tokgraph.web.serving; print('torch' in sys.modules)"
    assert run(sys.executable, "-c", script) == "False\n"
