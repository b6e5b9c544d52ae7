"""Results as Markdown tables and a chart."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.job import Figures
from benchmarks.parts import BASE


def rate_of(figures: Figures) -> float:
    """Return a contender's documents a second."""
    return figures.get("rate") or statistics.median(figures["rates"])


def _spread(values: list[float], middle: float | None = None, form: str = ",.0f") -> str:
    middle = middle or statistics.median(values)
    return f"{middle:{form}} ({min(values):{form}}–{max(values):{form}})"


def _table(
    header: list[str], part: dict[str, Figures], cells: Callable[[Figures], list[str]]
) -> str:
    rows = [["", *header], ["---"] * (len(header) + 1)]
    for name, figures in part.items():
        missing = [figures.get("outcome", ""), *[""] * (len(header) - 1)]
        rows.append([name, *(missing if "outcome" in figures else cells(figures))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _memory(figures: Figures) -> str:
    return f"{figures['peak_memory_mb']:,}"


def _mark(figures: Figures) -> str:
    return "*" if figures.get("extrapolated") else ""


def _training(part: dict[str, Figures], documents: int) -> str:
    ours = part.get("textclf", {})

    def cells(figures: Figures) -> list[str]:
        rate = rate_of(figures)
        lead = f"{rate_of(ours) / rate:.1f}×" if "rates" in ours else ""
        minutes = f"{documents / rate / 60:,.1f}{_mark(figures)}"
        return [_spread(figures["rates"], rate), minutes, _memory(figures), lead]

    header = ["Documents/s", "Minutes an epoch", "Peak MB", "textclf's lead"]
    text = _table(header, part, cells)
    text += "\n\n\\* Extrapolated from some steps."
    if "limit_gflops" in ours:
        text += (
            f" textclf waited for input {ours['input_wait_share']:.1%} of the time, and reached "
            f"{ours['gflops'] / ours['limit_gflops']:.0%} of the cores' limit for "
            f"{ours['precision']} ({ours['limit_gflops']:,.0f} billion operations a second)."
        )
    return text


def markdown(results: dict[str, Any]) -> str:
    def waits(*keys: str) -> Callable[[Figures], list[str]]:
        return lambda figures: [f"{figures[key]:.2f}" for key in keys]

    def feeds(figures: Figures) -> list[str]:
        flags = ["yes" if figures[key] else "no" for key in ("shuffles", "in_memory")]
        return [*map(_spread, figures["by_size"].values()), *flags]

    writers: dict[str, Callable[[dict[str, Figures]], str]] = {
        "training": lambda part: _training(part, results["corpus"]["training_documents"]),
        "input": lambda part: _table(
            ["Documents/s at batch 128", "1,000", "10,000", "Shuffles documents", "Data in memory"],
            part,
            feeds,
        ),
        "smoothness": lambda part: _table(
            ["Median wait, ms", "99th percentile", "Worst"],
            part,
            waits("median_ms", "p99_ms", "worst_ms"),
        ),
        "prediction": lambda part: _table(
            ["Documents/s", "One document, median ms", "Worst"],
            part,
            lambda f: [_spread(f["rates"]), *waits("median_ms", "worst_ms")(f)],
        ),
        "shipping": lambda part: _table(
            ["Start-up, s", "Documents/s", "Requests/s", "Median ms", "99th percentile", "Wrong"],
            part,
            lambda f: [
                _spread(f["start_seconds"], form=".2f"),
                _spread(f["rates"]),
                *(f"{f[k]:,.0f}" for k in ("requests_per_second", "median_ms", "p99_ms", "wrong")),
            ],
        ),
        "growth": lambda part: _table(
            ["Documents", "Steps", "Seconds", "Cores busy", "Peak MB"],
            part,
            lambda f: [
                *(
                    f"{f[key]:,.0f}" if key in f else ""
                    for key in ("documents", "steps", "seconds")
                ),
                f"{f['cores']:.1f}",
                _memory(f),
            ],
        ),
        "workers": lambda part: _table(
            ["Documents/s", "MB exchanged a step"],
            part,
            lambda f: [_spread(f["rates"], f["rate"]), f"{f['bytes_a_step'] / 1e6:.1f}"],
        ),
        "parity": lambda part: _table(
            ["Validation micro-F1"], part, lambda f: [_spread(f["micro_f1"], form=".4f")]
        ),
    }
    sections = [
        f"### {name.title()}\n\n{writers[name](part)}" for name, part in results["parts"].items()
    ]
    return "\n\n".join([_caption(results), *sections]) + "\n"


def _caption(results: dict[str, Any]) -> str:
    corpus = results["corpus"]
    return (
        f"{corpus['name']}: {corpus['training_documents']:,} training documents of "
        f"{corpus['mean_tokens']:,.0f} tokens; {results['machine']}"
    )


def chart(results: dict[str, Any], path: Path) -> None:
    part = results["parts"].get("training", {})
    rates = {name: rate_of(figures) for name, figures in part.items() if "rates" in figures}
    if not rates:
        return
    names = sorted(rates, key=rates.__getitem__)
    figure = Figure((8, 1.4 + 0.36 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = ["#d9620f" if name.startswith("textclf") else "#8a97a6" for name in names]
    bars = axes.barh(names, [rates[name] for name in names], color=colours)
    ratios = [f"  ({rates[name] / rates[BASE]:.1f}×)" if BASE in rates else "" for name in names]
    axes.bar_label(
        bars, [f"{rates[n]:,.0f}{r}" for n, r in zip(names, ratios, strict=True)], padding=4
    )
    axes.set_xlabel("Documents a second, training the same Embedding + LSTM network")
    axes.margins(x=0.2)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(_caption(results), fontsize=9, parse_math=False)
    figure.savefig(path, dpi=110)
