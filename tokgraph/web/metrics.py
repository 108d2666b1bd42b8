"""What `/metrics` tells Prometheus."""

import time
from collections.abc import Collection

import prometheus_client as prometheus
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.requests = prometheus.Counter(
            "tokgraph_requests", "Requests answered.", ["path", "status"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "tokgraph_request_seconds",
            "From a request's start to its answer, for those that succeeded.",
            ["path"],
            buckets=SECONDS,
            registry=registry,
        )
        self.batches = prometheus.Histogram(
            "tokgraph_batch_texts",
            "Texts that went through the model together.",
            buckets=[2**n for n in range(11)],
            registry=registry,
        )
        self.queue = prometheus.Gauge("tokgraph_queue_texts", "Texts waiting.", registry=registry)
        self.predictions = prometheus.Counter(
            "tokgraph_predictions",
            "Texts by their likeliest class, which is empty for those that got none.",
            ["label"],
            registry=registry,
        )
        self.incomplete = prometheus.Counter(
            "tokgraph_incomplete_texts",
            "Texts that the encoder could not read whole.",
            ["reason"],
            registry=registry,
        )

    async def page(self, request: Request) -> Response:
        body = prometheus.generate_latest(self.registry)
        return Response(body, media_type=prometheus.CONTENT_TYPE_LATEST)

    def around(self, app: ASGIApp, paths: Collection[str]) -> ASGIApp:
        """Counts the app's answers. Unknown paths count as one, or each would cost memory."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            start, path = time.perf_counter(), scope["path"] if scope["path"] in paths else "other"

            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self.requests.labels(path, message["status"]).inc()
                    if message["status"] == 200:
                        self.seconds.labels(path).observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, sending)

        return counted
