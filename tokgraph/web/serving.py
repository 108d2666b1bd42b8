"""The HTTP API of `tokgraph serve`, which follows Hugging Face's for text classification."""

from collections import Counter
from dataclasses import asdict
from typing import Any, Literal, NamedTuple

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tokgraph.base.errors import TokgraphError
from tokgraph.base.settings import Settings, validated
from tokgraph.model.predictor import Predictor
from tokgraph.model.task import MultiLabel
from tokgraph.tables.corpus import as_texts
from tokgraph.web import server
from tokgraph.web.batching import Abandoned, Batcher, Full
from tokgraph.web.limits import Limits
from tokgraph.web.metrics import Metrics

Scores = list[dict[str, Any]]  # a label and a score each, best first


class Parameters(Settings):
    top_k: int | None = Field(default=None, ge=1)
    abstain: bool = False
    threshold: float | None = None


class Body(Settings):
    inputs: Any
    parameters: Parameters | None = None
    # Other servers' clients send these. Long texts are always cut, and the model is always ready.
    truncate: bool | None = None
    raw_scores: Literal[False] = False
    options: Any = None


class Question(NamedTuple):
    text: str
    top_k: int | None
    threshold: float | None  # to abstain at


def serving_app(
    predictor: Predictor, key: str | None = None, limits: Limits | None = None
) -> ASGIApp:
    """The ASGI app behind `tokgraph serve`.

    Parameters
    ----------
    predictor : a model or an export
    key : what callers must send as a bearer token; without one, Host must be this machine
    limits : on body, batch and queue
    """
    service = _Service(predictor, limits or Limits())
    routes = [
        Route("/predict", service.predict, methods=["POST"]),
        Route("/", service.predict, methods=["POST"]),
        Route("/health", service.health),
        Route("/info", service.info),
        Route("/metrics", service.metrics.page),
    ]
    app = server.make_app(routes, key, public=["/health"], any_host=bool(key))
    return service.metrics.around(app, {route.path for route in routes})


class _Service:
    def __init__(self, predictor: Predictor, limits: Limits) -> None:
        self.predictor, self.limits, self.metrics = predictor, limits, Metrics()
        self.labels = [str(label) for label in predictor.model.classes]
        self.batcher = Batcher(self._answer, limits.batch, limits.queue)
        self.metrics.queue.set_function(lambda: self.batcher.n_waiting)

    async def predict(self, request: Request) -> Response:
        body = validated(Body, await server.read_json(request, self.limits.body))
        asked, threshold = body.parameters or Parameters(), None
        if asked.abstain or asked.threshold is not None:
            threshold = self.predictor.checked_threshold(asked.threshold)
        questions = [Question(text, asked.top_k, threshold) for text in self._texts(body.inputs)]
        try:
            answers = await self.batcher(questions, request.is_disconnected) if questions else []
        except Full:
            problem = f"The queue of {self.limits.queue:,} texts is full. Try again shortly."
            raise HTTPException(429, problem, {"Retry-After": "1"}) from None
        except Abandoned:
            raise HTTPException(server.HUNG_UP, "The client left.") from None
        # huggingface_hub's InferenceClient sends one text, but reads the answer to a list.
        wants_list = "hf_hub/" in request.headers.get("user-agent", "")
        is_one = isinstance(body.inputs, str) and not wants_list
        return JSONResponse(answers[0] if is_one else answers)

    async def health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def info(self, request: Request) -> Response:
        model = self.predictor.model
        task, estimate = model.task, model.about.estimate
        return JSONResponse(
            {
                "classes": self.labels,
                "several_labels": isinstance(task, MultiLabel),
                "label_threshold": task.threshold if isinstance(task, MultiLabel) else None,
                "can_abstain": bool(model.trust_scale),
                "max_tokens": min(spec.max_length for spec in model.encoders),
                "n_labelled": model.about.n_labelled,
                "estimate": estimate.model_dump() if estimate else None,
                "limits": asdict(self.limits),
            }
        )

    def _texts(self, inputs: Any) -> list[str]:
        if not isinstance(inputs, str | list):
            raise TokgraphError("inputs should be a text or a list of texts.")
        given = [inputs] if isinstance(inputs, str) else inputs
        if len(given) > self.limits.batch:
            problem = f"inputs has {len(given):,} texts and the limit is {self.limits.batch:,}."
            raise HTTPException(413, f"{problem} Send fewer at a time.")
        # text-embeddings-inference puts each text in a list of its own.
        texts = [one[0] if isinstance(one, list) and len(one) == 1 else one for one in given]
        return as_texts(texts, "inputs")

    def _answer(self, questions: list[Question]) -> list[Scores]:
        found = self.predictor.run([question.text for question in questions])
        reasons = {
            threshold: self.predictor.assess(found, threshold)[1]
            for threshold in {question.threshold for question in questions} - {None}
        }
        ranked = (-found.probabilities).argsort(axis=1, kind="stable").tolist()
        scores, answers = found.probabilities.round(6).tolist(), []
        for row, (_, top_k, threshold) in enumerate(questions):
            has_none = found.empty[row] or (threshold is not None and reasons[threshold][row])
            best = [] if has_none else ranked[row][:top_k]
            answers.append([{"label": self.labels[n], "score": scores[row][n]} for n in best])
        self.metrics.batches.observe(len(questions))
        for label, n in Counter(one[0]["label"] if one else "" for one in answers).items():
            self.metrics.predictions.labels(label).inc(n)
        for reason, n in asdict(found.counts).items():
            self.metrics.incomplete.labels(reason).inc(n)
        return answers
