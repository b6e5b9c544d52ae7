"""The labelling page's routes. docs/labelling.md lists them."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from textclf.config import ServeConfig
from textclf.corpus.tools.suggestions import BY_LOT, CHOSEN
from textclf.errors import TextclfError
from textclf.labelling.desk import Conflict, Decision, Desk, Task
from textclf.labelling.learning import Learner, Pick
from textclf.labelling.project import Project
from textclf.labelling.search import TextIndex
from textclf.serving.admission import read_body, token_guards
from textclf.serving.hosts import HostCheck
from textclf.system.pages import render

Json = dict[str, Any]
Body = TypeVar("Body", bound=BaseModel)
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_PROPOSED, _LIKELIEST = 0.5, 9
_HITS, _EXCERPT, _RARE, _RARE_NAMED = 50, 300, 5, 30
_MOSTLY_LABELLED = 0.8  # If this share of the documents has a label, one is always proposed.
_PAGE_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}


class _Ask(BaseModel):
    tab: _Name = "main"
    task: Task = "label"


class _Decision(BaseModel):
    document: str
    labels: list[_Name] | None  # null skips it
    seen: list[str] | None = None


class _Decisions(_Ask):
    decisions: list[_Decision] = Field(min_length=1)


class _Search(BaseModel):
    words: str = Field("", max_length=1000)
    like: str | None = None  # a document


def make_app(
    project: Project,
    learner: Learner,
    command: Callable[[bool], str],
    token: str | None,
    limits: ServeConfig,
) -> FastAPI:
    """Return the page and its routes. With a token, all but the page need it.

    command: spells how to train on the result, with or without the encoder
    """
    app, desk = FastAPI(openapi_url=None), Desk(project, learner)
    guards, index = token_guards(token), TextIndex(project.documents.texts)
    page = render("labelling/page.html", file=project.file.path.name, needs_token=bool(token))

    def body_of(kind: type[Body]) -> Any:
        async def parse(request: Request) -> Body:
            try:
                return kind.model_validate_json(await read_body(request, limits.max_bytes) or b"{}")
            except ValidationError as error:
                fault = error.errors()[0]
                raise HTTPException(
                    422, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
                ) from None

        return Depends(parse)

    def row_of(name: str) -> int:
        row = (
            int(name.partition("-")[0]) if name.partition("-")[0].isdecimal() else len(project.keys)
        )
        if row >= len(project.keys) or name != _name_of(project, row):
            raise HTTPException(404, "The corpus no longer has this document. Reload the page.")
        return row

    def state(pick: Pick | None, ticked: list[str] | None = None) -> Json:
        document = pick and _describe(project, learner, pick, ticked)
        return {"document": document, "progress": _progress(project, learner, command)}

    @app.get("/")
    def show_page() -> HTMLResponse:
        return HTMLResponse(page, headers=_PAGE_HEADERS)

    @app.get("/labels", dependencies=guards)
    def labels() -> Json:
        return {"labels": list(project.descriptions.items())}

    @app.get("/progress", dependencies=guards)
    def progress() -> Json:
        return _progress(project, learner, command)

    @app.post("/next", dependencies=guards)
    def next_document(ask: Annotated[_Ask, body_of(_Ask)]) -> Json:
        return state(desk.next_pick(ask.tab, ask.task))

    @app.get("/documents/{name}", dependencies=guards)
    def one_document(name: str) -> Json:
        return state(Pick(row_of(name), CHOSEN))

    @app.post("/decisions", dependencies=guards)
    def decide(ask: Annotated[_Decisions, body_of(_Decisions)]) -> Json:
        desk.decide(
            ask.tab, [Decision(row_of(d.document), d.labels, d.seen) for d in ask.decisions]
        )
        return state(desk.next_pick(ask.tab, ask.task))

    @app.post("/undo", dependencies=guards)
    def undo(ask: Annotated[_Ask, body_of(_Ask)]) -> Json:
        return state(*desk.undo(ask.tab))

    @app.post("/search", dependencies=guards)
    def search(ask: Annotated[_Search, body_of(_Search)]) -> Json:
        if ask.like:
            rows, _ = index.find_similar(project.documents.texts[row_of(ask.like)], _HITS)
        else:
            rows = index.find_words(ask.words)
        with project.lock:  # Those without labels come first.
            shown = (
                rows.tolist()
                if ask.like
                else sorted(rows.tolist(), key=project.decisions.__contains__)
            )
            return {"total": len(rows), "documents": [_hit(project, row) for row in shown[:_HITS]]}

    app.add_exception_handler(TextclfError, _refuse)
    app.add_exception_handler(OSError, _refuse)
    app.add_middleware(HostCheck, limits)
    return app


def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, OSError):
        advice = "Make room, or close the file elsewhere, and try again."
        detail = f"Nothing was saved: {error.strerror}. {advice}"
        return JSONResponse({"detail": detail}, HTTPStatus.INSUFFICIENT_STORAGE)
    status = (
        HTTPStatus.CONFLICT if isinstance(error, Conflict) else HTTPStatus.INTERNAL_SERVER_ERROR
    )
    return JSONResponse({"detail": str(error)}, status)


def _name_of(project: Project, row: int) -> str:
    """Name a document so that a tab cannot mean another, even if the corpus has been changed."""
    return f"{row}-{project.keys[row]:x}"


def _hit(project: Project, row: int) -> Json:
    text = project.documents.texts[row]
    excerpt = text[:_EXCERPT] + "…" * (len(text) > _EXCERPT)
    return {"name": _name_of(project, row), "text": excerpt, "labels": project.labels_of(row)}


def _describe(project: Project, learner: Learner, pick: Pick, ticked: list[str] | None) -> Json:
    """Return a document, with the labels to tick: a person's, or else the best proposal."""
    row, scores = pick.row, learner.scores_of(pick.row)
    with project.lock:
        given, answer = project.labels_of(row), project.answer_of(row)
        listed = project.proposal_of(row)
    proposed = [name for name, score in scores.items() if score >= _PROPOSED]
    if project.tally.with_labels >= _MOSTLY_LABELLED * project.tally.labelled:
        proposed = proposed or list(scores)[:1]
    # A document that measures the language model must not start from its answer.
    offered = None if pick.reason == BY_LOT else answer
    ticked = next(own for own in (ticked, given, listed, offered, proposed) if own is not None)
    likeliest = [*dict.fromkeys([*ticked, *scores, *project.descriptions])][
        : max(_LIKELIEST, len(ticked))
    ]
    return {
        "name": _name_of(project, row),
        "id": project.documents.ids[row],
        "text": project.documents.texts[row],
        "columns": list(project.cells[row].items()),
        "reason": pick.reason,
        "labels": given,
        "ticked": ticked,
        "likeliest": [(name, scores.get(name)) for name in likeliest],
        "has_proposal": bool(scores) or listed is not None,
    }


def _progress(project: Project, learner: Learner, command: Callable[[bool], str]) -> Json:
    tally, advice = project.tally, learner.advice
    uses = {name: tally.examples.get(name, 0) for name in project.descriptions}
    rare = sorted((name for name, count in uses.items() if count < _RARE), key=uses.__getitem__)
    return {
        "documents": len(project.keys),
        "labelled": tally.labelled,
        "model_labelled": tally.by_model,
        "learnt": advice.labelled,
        "status": learner.status,
        "note": learner.note,
        "scores": [point.model_dump() for point in learner.history],
        "labels": len(project.descriptions),
        "rare_count": len(rare),
        "rare": [(name, uses[name]) for name in rare[:_RARE_NAMED]],
        "command": command(bool(advice.proposer and advice.proposer.has_encoder)),
    }
