"""The review's page, on loopback. Nothing is served without the token in its address."""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from flask import Flask, Response, abort, request, send_file
from pydantic import BaseModel, ValidationError
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import WSGIRequestHandler, make_server

from zslray.calibration.scored_pool import ScoredPool
from zslray.data.samples import NONE
from zslray.errors import InputError
from zslray.labelling import cards
from zslray.labelling.audit import accuracy_of, audit_notes
from zslray.labelling.review.session import ConflictError, Session
from zslray.reports.counts import count_table
from zslray.reports.tables import write_table

HOST = "127.0.0.1"
QUEUE, CHOICES = 40, 5
HELD_SECONDS = 90
"""For so long after a tab was last heard from, its question is asked in no other."""
SIDES = {"small": 400, "large": 1600}
OTHER_ADDRESS = (
    "zslray review prints a new address each time that it starts. Open the latest one, whole. "
    "Every earlier answer is stored."
)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Answers(BaseModel):
    answers: dict[int, str | None]
    shown: dict[int, str] = {}
    audited: bool = False


class _Page:
    """What the page shows. The model learns on `refits`, so that no request waits for it."""

    def __init__(self, session: Session, refits: Executor) -> None:
        self.session, self.samples, self.refits = session, session.pool.samples, refits
        self.held: dict[str, int] = {}
        self.heard: dict[str, float] = {}
        self.asking = threading.Lock()
        self._learn()

    def _learn(self) -> None:
        answers, scored = self.session.fit()
        self.queue = self.session.to_suggest(scored, QUEUE)
        table, accuracy = count_table(scored.classes, scored.counts()), accuracy_of(scored)
        self.summary: dict[str, Any] = {
            "counts": list(cards.count_bars(table, scored).items()),
            "accuracy": accuracy and accuracy._asdict(),
            "notes": audit_notes(scored),
            "fit": secrets.token_hex(4),
        }
        self.learnt = answers

    def _refit(self) -> None:
        if (answers := self.session.answers) != self.learnt:
            try:
                self._learn()
            except Exception as error:  # The answers are stored, and the page must go on.
                self.summary["fault"] = f"The model could not learn from the answers: {error}"
                self.learnt = answers

    def state(self) -> dict[str, Any]:
        """A tab asks for this after each answer, and then until the model has learnt it."""
        self.session.refresh()
        if fitting := self.learnt != self.session.answers:
            self.refits.submit(self._refit)
        scored = self.session.latest()
        return self.summary | {
            "title": self.samples.title,
            "classes": [name for name in scored.classes if name != NONE],
            "samples": len(self.samples),
            "answered": int((scored.answers >= 0).sum()),
            "audited": self.session.audited,
            "uncounted": self.session.uncounted,
            "fitting": fitting,
            "legend": cards.LEGEND,
        }

    def questions(self, mode: str) -> list[dict[str, Any]]:
        """This tab's next two. It gets another tab's question only if no other is left."""
        tab, passed = request.headers.get("Tab", ""), set(request.args.getlist("passed", int))
        self.session.refresh()
        scored, since = self.session.latest(), time.monotonic() - HELD_SECONDS
        with self.asking:
            held = {row for own, row in self.held.items() if own != tab and self.heard[own] > since}
            if mode == "audit":
                rows = self.session.to_audit(scored, len(passed | held) + 2)
            else:
                rows = [row for row in self.queue if scored.answers[row] < 0]
                if not set(rows) - passed - held:
                    rows = self.queue = self.session.to_suggest(scored, len(passed | held) + QUEUE)
            rows = sorted((row for row in rows if row not in passed), key=held.__contains__)[:2]
            if rows:
                self.held[tab] = rows[0]
        return [self.sample(scored, row, "large") for row in rows]

    def sample(self, scored: ScoredPool, row: int, size: str) -> dict[str, Any]:
        words = 240 if size == "small" else 20_000
        source = f"pictures/{size}/{row}" if self.samples.pictures else None
        best = scored.assigned.classes[row].tolist(), scored.assigned.weights[row].tolist()
        choices = [(scored.classes[label], chance) for label, chance in zip(*best, strict=True)]
        return {
            "row": row,
            "card": cards.card(scored, self.samples, row, source, words),
            "class": scored.classes[scored.chosen[row]],
            "answered": bool(scored.answers[row] >= 0),
            "choices": [choice for choice in choices if choice[0] != NONE][:CHOICES],
        }

    def checked(self, row: int) -> int:
        return row if 0 <= row < len(self.samples) else abort(404)


def _build_app(page: _Page) -> Flask:
    app, session = Flask(__name__), page.session
    app.config |= {"TRUSTED_HOSTS": [HOST, "localhost"], "MAX_CONTENT_LENGTH": 1 << 20}
    app.add_url_rule("/state", view_func=page.state)
    app.add_url_rule("/questions/<any(suggest, audit):mode>", view_func=page.questions)
    jpeg = lru_cache(256)(cards.jpeg)

    @app.before_request
    def admit() -> None:
        own = request.host_url.rstrip("/")
        if request.headers.get("Origin", own if request.method == "GET" else "") != own:
            abort(403)
        page.heard[request.headers.get("Tab", "")] = time.monotonic()

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(ValidationError)
    @app.errorhandler(OSError)
    def refuse(error: Exception) -> tuple[dict[str, str], int]:
        status = 409 if isinstance(error, ConflictError) else 400
        return {"error": str(error)}, 507 if isinstance(error, OSError) else status

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/cards.css")
    def style() -> Response:
        return Response(cards.STYLE, mimetype="text/css")

    @app.get("/rows")
    def rows_of_class() -> list[int]:
        scored, name = session.latest(), request.args.get("class")
        return cards.by_doubt(scored, scored.classes.index(name)) if name in scored.classes else []

    @app.get("/samples/<any(small, large):size>")
    def samples(size: str) -> list[dict[str, Any]]:
        scored, rows = session.latest(), request.args.getlist("row", int)
        return [page.sample(scored, page.checked(row), size) for row in rows]

    @app.get("/pictures/<any(small, large):size>/<int:row>")
    def picture(size: str, row: int) -> Response:
        if not page.samples.pictures:
            abort(404)
        content = jpeg(page.samples.pictures[page.checked(row)], SIDES[size])
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "max-age=3600"})

    @app.post("/answers")
    def answer() -> dict[str, str]:
        given = _Answers.model_validate_json(request.get_data())
        rows = list(map(page.checked, given.answers))
        return {"entry": session.answer(given.answers, rows if given.audited else (), given.shown)}

    @app.post("/undo/<entry>")
    def undo(entry: str) -> dict[str, bool]:
        return {"undone": session.undo(entry)}

    @app.post("/save")
    def save() -> dict[str, str]:
        return {"run": session.save().name}

    @app.get("/labels.<any(csv, xlsx):suffix>")
    def export(suffix: str) -> Response:
        with TemporaryDirectory() as folder:
            write_table(session.table(decided=True), file := Path(folder, f"a.{suffix}"))
            content = BytesIO(file.read_bytes())
        # It is sent in pieces, so the socket's timeout never cuts a slow download off.
        return send_file(content, "application/octet-stream", True, f"labels.{suffix}")

    return app


class _Quiet(WSGIRequestHandler):
    timeout = 5
    """Seconds for which a browser's idle connection may delay the server's end."""

    def log(self, *_: Any) -> None:
        """Nothing is logged, since each request's address holds the token."""


@contextmanager
def serve(session: Session, port: int = 0) -> Iterator[str]:
    """Serve the page while the block lasts, and yield its address."""
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(
            f"The port {port} can't be used: {cause}. Choose another with --port."
        ) from None
    with listener, ThreadPoolExecutor(1) as refits, ThreadPoolExecutor(1) as serving:
        # The token is in the path, since a cookie would also go to this machine's other servers.
        home = f"/{secrets.token_urlsafe(24)}"
        refusal = Response(OTHER_ADDRESS, 403, mimetype="text/plain")
        app = DispatcherMiddleware(refusal, {home: _build_app(_Page(session, refits))})
        server = make_server(HOST, port, app, True, request_handler=_Quiet, fd=listener.fileno())
        # The server's end then waits for a save that is under way.
        server.daemon_threads = False  # type: ignore[attr-defined]
        serving.submit(server.serve_forever)
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}{home}/"
        finally:
            server.shutdown()
