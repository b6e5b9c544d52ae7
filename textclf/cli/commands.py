"""One function for each command. It calls a job, and prints the result.

Each imports what it needs as it runs, so that no command waits for another's libraries.
"""

import shlex

from textclf.cli import terminal
from textclf.config import Config, as_words
from textclf.errors import require
from textclf.system import log

_LABELS_NAMED, _IDS_NAMED = 5, 3


def shard(config: Config) -> None:
    """Print what the shards hold."""
    from textclf.jobs.shard import shard

    shards = shard(config)
    manifest = shards.manifest
    terminal.table(["the data", ""], manifest.summary.table())
    terminal.result("")
    terminal.table(
        ["part", "documents", "tokens", "shards"],
        [[name, s.documents, s.tokens, len(s.shards)] for name, s in manifest.splits.items()],
    )
    terminal.result(
        f"{len(manifest.labels):,} labels and {manifest.vocabulary_size:,} known tokens. "
        f"{manifest.truncated:,} documents were cut at "
        f"{manifest.settings.tokenizer.max_tokens:,} tokens, which only the LSTM reads."
    )
    for remark in manifest.summary.remarks():
        terminal.result(remark)
    terminal.result(f"Shards: {shards.folder}\nTrain on them with: python -m textclf.train")


def train(config: Config) -> None:
    """Print the run's scores and the next steps."""
    from textclf.cli.summary import show_run
    from textclf.jobs.train import train

    if run := train(config):
        show_run(run)


def search(config: Config) -> None:
    """Print the winner's scores, and the command that trains it."""
    require("optuna")
    from textclf.cli.summary import show_run
    from textclf.jobs.search import search
    from textclf.scoring.metrics import HEADLINE
    from textclf.system.installation import repeated_command

    found = search(config)
    show_run(found.run)
    terminal.result(
        f"\nIn {found.trials:,} trials, the validation {HEADLINE[found.metric]} went from the "
        f"default's {found.default_score:.4f} to {found.best_score:.4f}. The best of many is "
        "flattered by luck, which the interval above does not allow for. To train it again, type:\n"
        f"  {repeated_command('train', as_words(found.keys), without=('run', 'search.minutes'))}"
    )


def compare(config: Config, *folders: str) -> None:
    """Print the table of runs."""
    from textclf.cli.tables import show_runs
    from textclf.jobs.compare import compare

    show_runs(compare(config, *folders))


def evaluate(config: Config) -> None:
    """Print the scores."""
    from textclf.cli.tables import show_review_curve, show_scores
    from textclf.jobs.evaluate import evaluate

    report = evaluate(config)
    [(name, part)] = report.parts.items()
    show_scores({name: part.standings})
    show_review_curve(part.review_curve)
    if report.outlook:
        terminal.result("\n".join(["", *report.outlook]))


def predict(config: Config) -> None:
    """Print one text's prediction, or else how many documents got which labels."""
    from textclf.cli.tables import show_prediction
    from textclf.jobs.predict import predict

    found = predict(config)
    if isinstance(found, dict):
        show_prediction(found)
        return

    def share(count: int) -> str:
        return f"{count:,} ({count / found.documents:.0%})"

    log.info(f"Labelled {found.documents:,} document{'s' * (found.documents != 1)}{found.where}.")
    if found.unfamiliar:
        ids = log.some(found.first_unfamiliar, _IDS_NAMED)
        log.info(f"{found.unfamiliar:,} may fit no label, being unlike the training texts: {ids}")
    if found.documents > 1:
        commonest = found.labels.most_common(_LABELS_NAMED)
        rows = {
            "Labels a document": f"{found.labels.total() / found.documents:.2f}",
            "Without a label": share(found.empty),
            "For review": "" if found.flagged is None else share(found.flagged),
            "Commonest": ", ".join(f"{label} {share(count)}" for label, count in commonest),
        }
        log.info("\n".join(f"  {title + ':':19}{value}" for title, value in rows.items() if value))


def suggest(config: Config) -> None:
    """Say what was listed, and how to train with it."""
    from textclf.corpus.tools.suggestions import CHECKED
    from textclf.jobs.suggest import suggest
    from textclf.runs.advice import training_with

    rows, path, source = suggest(config)
    log.info(f"Listed {len(rows):,} documents{f' in {path}' if path else ''}, the best first.")
    if len(rows) < config.suggest.count:
        log.info(
            "No other label is likely to be wrong."
            if config.suggest.errors
            else "The others are labelled already, or nearly the same as one of these."
        )
    if rows and path and (record := source.training_record()):
        log.info(
            f"Correct the labels that are wrong, mark the right ones in the column {CHECKED}, and "
            f"type:\n  {training_with(source.folder, record, path)}"
        )


def label(config: Config) -> None:
    """Print the page's address, or what the language model did and how to train on it."""
    require("numba")
    from textclf.jobs.label import label

    label(config, terminal.result)


def audit(config: Config) -> None:
    """Print the verdict, the main shares and the next steps."""
    from textclf.cli.auditing import show_audit
    from textclf.jobs.audit import audit

    show_audit(*audit(config))


def export(config: Config) -> None:
    """Print how closely the export matches its run, and how to serve it."""
    from textclf.jobs.export import export
    from textclf.report.model_card import MODEL_CARD

    folder, check = export(config)
    for file, gap in check.largest_difference.items():
        terminal.result(f"{file} matches the run to {gap:.1e} on {check.texts:,} texts.")
    if any(folder.glob("*.onnx")):
        terminal.result("An ONNX file alone is one member, not the classifier. Ship the folder.")
    terminal.result(f"Export:  {folder}\nCard:    {folder / MODEL_CARD}")
    terminal.result(f"Serve:   python -m textclf.serve run={shlex.quote(str(folder))}")


def serve(config: Config) -> None:
    """Print the server's address, and log its requests."""
    from textclf.jobs.serve import serve

    serve(config, terminal.result, terminal.try_to_log)


def demo(config: Config) -> None:
    """Print where the corpus is."""
    from textclf.jobs.demo import demo

    terminal.result(f"{config.demo.documents:,} synthetic tickets: {demo(config)}")
