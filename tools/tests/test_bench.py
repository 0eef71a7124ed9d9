"""The benchmarks do their work and judge it rightly. No test here depends on a timing."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
from local_postgres import find_programs
from tooling_support import TOOLS, run_tool

# Each sample is a new process.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

DRIVER = TOOLS / "bench/drivers/runably.py"


def bench(*arguments):
    return run_tool("bench", *map(str, arguments))


def rows(output):
    """The cells of each row of the Markdown tables."""
    lines = (re.split(r"(?<!\\)\|", line)[1:-1] for line in output.splitlines())
    return [[cell.strip() for cell in cells] for cells in lines if cells]


def compare(script, workloads, *more):
    driver = f"runably={sys.executable}:{script}"
    return bench(
        "compare", "--peers", "--repeats=1", "--driver", driver, *more, "--workloads", *workloads
    )


def test_runably_does_the_work_and_keeps_it_through_a_kill(tmp_path):
    saved = tmp_path / "results.json"
    workloads = ["stream", "bigargs", "durable", "crash", "chat10"]
    status, output, errors = compare(DRIVER, workloads, "--json", saved)
    assert status == 0, errors
    assert ["`crash` kept of 20", "20", "20", "met"] in rows(output)
    assert (
        list(json.loads(saved.read_text())["compare"]["drivers"]["runably"]["samples"]) == workloads
    )
    assert bench("report", saved) == (0, output, "")


def test_a_driver_that_drops_text_gets_no_figure(tmp_path):
    script = tmp_path / "lazy.py"
    script.write_text(DRIVER.read_text().replace("kit.on_text(text)", "kit.on_text(text[1:])"))
    status, output, errors = compare(script, ["cold"])
    assert status == 1
    assert ["`cold` CPU ms", "wrong"] in rows(output)
    assert "expected {'text_chars': 100}" in errors


def driver(role, *, stream, durable, kept, rss, runtime="Python 3.12.1"):
    samples = {
        "stream": [{"cpu_s": stream * factor} for factor in (1, 0.1, 7)],
        "durable": [{"cpu_s": durable * 0.201, "disk_bytes": 1_200_000}],
        "loop50": [{"cpu_s": 0.051 * 0.58}],
        "chat10": [{"cpu_s": 0.04}],
        "crash": [{"recovered": kept}],
        "fanout": [{"cpu_s": 1.2, "rss_mb": rss}],
    }
    return {"role": role, "runtime": runtime, "install_mb": 1, "packages": [], "samples": samples}


@pytest.fixture
def results(tmp_path):
    drivers = {
        "runably": driver("subject", stream=0.1, durable=2, kept=20, rss=60),
        "careful": driver("peer", stream=4, durable=30, kept=20, rss=100),
        "lossy": driver("peer", stream=1, durable=10, kept=0, rss=120),
        "broken": driver("peer", stream=0.2, durable=50, kept=20, rss=150),
        "jit": driver("peer", stream=0.3, durable=9, kept=0, rss=90, runtime="Node 24.0.0"),
        "floor-aiohttp-direct": driver("reference", stream=0.05, durable=1, kept=20, rss=50),
    }
    drivers["broken"]["failures"] = {"stream": ["error", "exit 1"]}
    path = tmp_path / "results.json"
    path.write_text(json.dumps({"compare": {"machine": "Linux", "drivers": drivers}}))
    return path


def test_each_target_is_judged_against_the_floor(results):
    table = rows(bench("report", results)[1])
    for row in [
        ["`stream` µs/delta", "5", "2.00", "200", "50", "error", "15", "2.5"],
        ["`stream` µs/delta", "2.00 times the floor", "at most 1.25", "**missed**"],
        ["`durable` ms/turn", "2.00 times the floor", "at most 2.5", "met"],
        ["`fanout` RSS MB", "1.20 times the floor", "at most 1.3", "met"],
        ["`chat10` ms/message", "4", "at most 5", "met"],  # This floor is half as quick.
        ["`durable` disk MB", "1.2", "under 1", "**missed**"],
    ]:
        assert row in table


def test_a_report_fills_in_the_manual_and_draws_the_fastest_peers(results, tmp_path):
    page = tmp_path / "page.md"
    shutil.copy(TOOLS.parent / "docs/benchmarks.md", page)
    before = page.read_text()
    assert bench("beyond", "script", "--quick", "--json", results)[0] == 0
    assert bench("report", results, "--write", page)[0] == 0
    after = page.read_text()
    assert ["`stream` µs/delta", "5", "2.00", "200", "50", "error", "15", "2.5"] in rows(after)
    assert "One of a script's 10 calls" in after
    assert not re.search("Target|Verdict|missed", after)
    marker = "<!-- measured: search -->"
    assert after[after.index(marker) :] == before[before.index(marker) :]

    chart = ElementTree.parse(page.with_suffix(".svg"))
    python, node = (
        [float(bar.attrib["width"]) for bar in chart.findall(f"*[@class='{language}']")]
        for language in ("Python", "Node")
    )
    unit = python[0] / 10  # `broken` failed `stream`, and `lossy` does not count for `durable`.
    assert [width / unit for width in python] == pytest.approx([10, 1, 1, 15, 1], rel=0.01)
    assert [width / unit for width in node] == pytest.approx([3, 1, 1, 1], rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["report", DRIVER], "Give a file that `--json` wrote"),
        (["compare", "--peers", "nobody"], "pydantic-ai, openai-agents"),
        (["compare", "--peers", "pi", "--node", "nowhere"], "version 22.19 or later"),
        (["wide", "everything"], "choose from message"),
        (["compare", "--driver", "mine"], "expected NAME=PYTHON:SCRIPT"),
        (["beyond", "everything"], "choose from dialects"),
        (["beyond", "--tree", DRIVER], "is not a folder"),
    ],
)
def test_bad_input_is_refused(arguments, advice):
    status, _, errors = bench(*arguments)
    assert status
    assert advice in errors


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("dialects", 8),
        ("growth", 15),
        ("flat", 3),
        ("paused", 4),
        ("runs", 4),
        ("script", 1),
        ("sidebar", 2),
        ("replay", 2),
    ],
)
def test_a_further_benchmark_passes_its_own_checks_of_the_work(name, figures):
    status, output, errors = bench("beyond", name, "--quick")
    assert status == 0, errors
    assert len(rows(output)[2:]) == figures


def test_search_finds_what_ripgrep_finds(require, tmp_path):
    require(shutil.which("rg"), "ripgrep is not installed")
    status, output, errors = bench("beyond", "search", "--quick", "--cache", tmp_path)
    assert status == 0, errors
    assert sum("of rg's" in figure for _, figure, *_ in rows(output)) == 5


def test_every_feature_does_its_work():
    status, output, errors = bench("wide", "--quick", "--through", "sdk")
    assert status == 0, errors
    assert [bool(cell) for *_, cell in rows(output)[2:]] == [True] * 21


def test_every_interface_takes_a_run_through_a_pause(require):
    require(shutil.which("temporal") and find_programs(), "Temporal or PostgreSQL is not installed")
    status, output, errors = bench("wide", "approval", "--quick")
    assert status == 0, errors
    [(_, _, *cells)] = rows(output)[2:]
    assert [bool(cell) for cell in cells] == [True] * 7
