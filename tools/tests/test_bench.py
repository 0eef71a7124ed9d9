"""The benchmarks do their work and judge it rightly. No test here depends on a timing."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
from tooling_support import TOOLS, run_tool

pytestmark = pytest.mark.timeout(400)  # Each sample is a new process.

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
    assert ["`crash`, results kept", "20", "20", "met"] in rows(output)
    assert list(json.loads(saved.read_text())["drivers"]["runably"]["samples"]) == workloads
    assert bench("report", saved) == (0, output, "")


def test_a_driver_that_drops_text_gets_no_figure(tmp_path):
    script = tmp_path / "lazy.py"
    script.write_text(DRIVER.read_text().replace("kit.on_text(text)", "kit.on_text(text[1:])"))
    status, output, errors = compare(script, ["cold"])
    assert status == 1
    assert ["`cold` CPU ms", "wrong"] in rows(output)
    assert "expected {'text_chars': 100}" in errors


def driver(role, *, stream, durable, kept, rss):
    samples = {
        "stream": [{"cpu_s": stream * factor} for factor in (1, 0.1, 7)],
        "durable": [{"cpu_s": durable * 0.201, "disk_bytes": 1_200_000}],
        "crash": [{"recovered": kept}],
        "fanout": [{"cpu_s": 1.2, "rss_mb": rss}],
    }
    return {"role": role, "python": "3.12.1", "install_mb": 1, "packages": [], "samples": samples}


@pytest.fixture
def results(tmp_path):
    drivers = {
        "runably": driver("subject", stream=0.1, durable=2, kept=20, rss=60),
        "careful": driver("peer", stream=4, durable=30, kept=20, rss=100),
        "lossy": driver("peer", stream=1, durable=10, kept=0, rss=120),
        "broken": driver("peer", stream=0.2, durable=50, kept=20, rss=150),
        "floor": driver("reference", stream=0.05, durable=1, kept=20, rss=30),
    }
    drivers["broken"]["failures"] = {"stream": ["error", "exit 1"]}
    path = tmp_path / "results.json"
    path.write_text(json.dumps({"machine": "Linux", "drivers": drivers}))
    return path


def test_each_target_is_judged_against_the_best_peer_that_did_the_work(results):
    table = rows(bench("report", results)[1])
    for row in [
        ["`stream` µs/delta", "5", "200", "50", "error", "2.5"],
        ["`stream`", "5 µs/delta", "lossy, 50", "10.00", "15", "**missed**"],
        ["`durable`", "2 ms/turn", "careful, 30", "15.00", "10", "met"],
        ["`durable`", "2 ms/turn", "lossy, 10", "5.00", "", "not judged: it keeps 0 of 20"],
        ["`fanout`, peak memory", "0.600 of careful's (60 and 100 MB)", "at most 2/3", "met"],
        ["`durable`, size of the store", "1.20 MB", "under 1 MB", "**missed**"],
    ]:
        assert row in table


def test_the_bars_are_as_long_as_the_ratios(results, tmp_path):
    assert bench("report", results, "--svg", tmp_path / "chart.svg")[0] == 0
    bars = ElementTree.parse(tmp_path / "chart.svg").findall("*[@class='bar']")
    widths = [float(bar.attrib["width"]) for bar in bars]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 0.1, 1.5], rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["report", DRIVER], "Give a file that `compare --json` wrote"),
        (["compare", "--peers", "nobody"], "Choose from pydantic-ai"),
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
        ("growth", 9),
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
    verdicts = [verdict for *_, target, verdict in rows(output) if target == "the same lines"]
    assert verdicts == ["met"] * 5
