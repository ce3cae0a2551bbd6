"""The results as Markdown tables and a chart."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from contest.measure import PEERS
from contest.suites import SUITES, Suite

Line = dict[str, Any]
LEAST_RATIO = 0.95  # A line under this counts as a loss.


def fastest(line: Line) -> str:
    return str(min(line["peers"], key=lambda peer: line["peers"][peer]["ratio"]))


def ratio(line: Line, peer: str | None) -> float:
    """Against the fastest peer if none is named."""
    return float(line["peers"][peer or fastest(line)]["ratio"])


def roofline(line: Line) -> str:
    """Hone's speed as a share of the lower roof, counting the textbook algorithm's products."""
    roofs = {
        "peak": line["macs"] / line["macs_per_ns"],
        "bytes": line["bytes"] / line["bytes_per_ns"],
    }
    roof = max(roofs, key=lambda name: roofs[name])
    return f"{roofs[roof] / 1e3 / line['us']:.0%} {roof}"


def line_text(line: Line) -> str:
    peers = ", ".join(
        f"{peer} {own['ratio']:.2f} ({own['way']})" for peer, own in line["peers"].items()
    )
    return f"{line['way']} {line['us']:.1f} us, {roofline(line)}; {peers}"


def figure(suite: Suite, lines: list[tuple[Line, int]], peer: str | None) -> float:
    if not suite.summed:
        return geometric_mean(ratio(line, peer) for line, _ in lines)
    ours = sum(count * float(line["us"]) for line, count in lines)
    return sum(count * float(line["us"]) * ratio(line, peer) for line, count in lines) / ours


def table(header: list[str], rows: list[list[str]]) -> str:
    return (
        "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows]) + "\n"
    )


def lines_of(results: Any, suite: Suite, threads: str) -> list[tuple[Line, int]]:
    """Empty unless all have been measured."""
    lines = results["lines"].get(f"{threads} {suite.isa or 'widest'}", {})
    counts = results["suites"].get(suite.title, {})
    return [(lines[text], counts[text]) for text in counts] if counts.keys() <= lines.keys() else []


def lines_at(results: Any, suite: Suite, at: int) -> list[Line]:
    """Gives a workload's line for each number of threads that its suite was run with."""
    return [
        lines[at][0] for each in results["machine"] if (lines := lines_of(results, suite, each))
    ]


def untuned_figure(lines: list[tuple[Line, int]], peer: str | None) -> float:
    return geometric_mean(ratio(line, peer) / line["untuned"] for line, _ in lines)


def summary(results: Any, suites: list[Suite]) -> str:
    columns = [(peer, threads) for peer in ("onednn3", None) for threads in results["machine"]]
    header = [f"{PEERS[peer] if peer else 'Fastest peer'}, {threads}" for peer, threads in columns]
    rows = []
    for suite in suites:
        tuned, untuned = [suite.title], [f"{suite.title}, untuned"]
        for peer, threads in columns:
            lines = lines_of(results, suite, threads) if peer or not suite.onednn_only else []
            tuned.append(f"{figure(suite, lines, peer):.2f}x" if lines else "")
            untuned.append(
                f"{untuned_figure(lines, peer):.2f}x" if lines and suite.with_untuned else ""
            )
        rows += [tuned, untuned] if suite.with_untuned else [tuned]
    return table(["Suite", *header], rows)


def against_fastest(line: Line) -> str:
    peer = fastest(line)
    return f"{ratio(line, peer):.2f} {PEERS[peer]}" + (
        "" if line["peers"][peer]["exact"] else " (inexact)"
    )


def losses(results: Any, suites: list[Suite]) -> str:
    rows = {}
    for suite in (each for each in suites if not each.onednn_only):
        for at, text in enumerate(results["suites"][suite.title]):
            lines = lines_at(results, suite, at)
            if min(ratio(line, None) for line in lines) < LEAST_RATIO:
                cells = [
                    [against_fastest(line) for line in lines],
                    [roofline(line) for line in lines],
                ]
                rows[text] = [f"`{text}`", *(" / ".join(cell) for cell in cells)]
    return table([f"Under {LEAST_RATIO}x", "Fastest peer", "Roofline"], sorted(rows.values()))


def by_peer(results: Any) -> str:
    rows = []
    for peer, title in PEERS.items():
        row, version = [], ""
        for threads in results["machine"]:
            lines = results["lines"].get(f"{threads} widest", {}).items()
            own = [
                line["peers"][peer]
                for text, line in lines
                if peer in line["peers"] and "=b1" not in text
            ]
            if not own:
                row.append("")
                continue
            version, ratios = own[0]["version"], [each["ratio"] for each in own]
            wins = sum(each > 1 for each in ratios)
            row.append(f"{geometric_mean(ratios):.2f}x, ahead on {wins} of {len(own)}")
        if version:
            rows.append([title, version, *row])
    return table(["Peer", "Version", *(f"Threads: {each}" for each in results["machine"])], rows)


def by_workload(results: Any, suite: Suite, shown: set[tuple[str | None, str]]) -> str:
    rows = []
    for at, text in enumerate(results["suites"][suite.title]):
        if (suite.isa, text) in shown:
            continue
        shown.add((suite.isa, text))
        lines = lines_at(results, suite, at)
        cells = [
            [f"{line['us']:.0f}" for line in lines],
            list(dict.fromkeys(line["way"] for line in lines)),
            [roofline(line) for line in lines],
            [f"{ratio(line, 'onednn3'):.2f}" for line in lines],
            [against_fastest(line) for line in lines],
        ]
        rows.append([f"`{text}`", *(" / ".join(cell) for cell in cells)])
    return table([suite.title, "µs", "Kernel", "Roofline", "oneDNN 3", "Fastest peer"], rows)


def draw(results: Any, suites: list[Suite], file: Path) -> None:
    """A bar for each suite, and a dot for each of its workloads."""
    from matplotlib import pyplot, rcParams

    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hone"})
    suites = [suite for suite in suites if not suite.onednn_only]
    sheet, charts = pyplot.subplots(1, 2, figsize=(10, 6), sharey=True, layout="constrained")
    height = 0.8 / len(results["machine"])
    for chart, peer in zip(charts, ("onednn3", None), strict=True):
        for number, threads in enumerate(results["machine"]):
            places = [at - 0.4 + (number + 0.5) * height for at in range(len(suites))]
            lines = [lines_of(results, suite, threads) for suite in suites]
            bars = [
                figure(suite, own, peer) - 1 if own else 0
                for suite, own in zip(suites, lines, strict=True)
            ]
            chart.barh(places, bars, height, left=1, alpha=0.6, label=f"threads: {threads}")
            dots = [
                (ratio(line, peer), at)
                for at, own in zip(places, lines, strict=True)
                for line, _ in own
            ]
            chart.plot(*zip(*dots, strict=True), "k.", markersize=3)
        chart.axvline(1, color="black", linewidth=0.8)
        chart.set_xscale("log")
        chart.minorticks_off()
        ticks = [
            each
            for each in (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 10)
            if chart.get_xlim()[0] <= each <= chart.get_xlim()[1]
        ]
        chart.set_xticks(ticks, [f"{each}x" for each in ticks])
        chart.set_title(f"Hone's speed over {PEERS[peer] if peer else 'the fastest peer'}")
    charts[0].set_yticks(range(len(suites)), [suite.title for suite in suites])
    charts[0].invert_yaxis()
    charts[1].legend()
    sheet.savefig(file, metadata={"Date": None, "Creator": None})


def write_report(results: Any, folder: Path) -> None:
    machine = results["machine"]
    suites = [suite for suite in SUITES if any(lines_of(results, suite, each) for each in machine)]
    limits = [
        [threads, *(f"{rate:.0f}" for rate in rates.values())] for threads, rates in machine.items()
    ]
    units = [
        f"{name}, {'GMAC/s' if name in ('f32', 'int8') else 'GB/s'}"
        for name in next(iter(machine.values()))
    ]
    head = summary(results, suites) + by_peer(results) + table(["Threads", *units], limits)
    head += losses(results, suites)
    shown: set[tuple[str | None, str]] = set()
    (folder / "tables.md").write_text(
        head + "".join(by_workload(results, each, shown) for each in suites)
    )
    draw(results, suites, folder / "chart.svg")
    print(head, end="")
