"""A run's results as Markdown."""

from collections.abc import Iterator

from verdicts import markdown, number, verdict_table, word

from compare.results import SUBJECT, DriverResults, Results
from compare.targets import Lead, cpu_leads, other_verdicts
from compare.workloads import CPU, FIGURES, KEPT, Figure


def tables(results: Results) -> str:
    return "\n\n".join(_sections(results))


def _sections(results: Results) -> Iterator[str]:
    drivers = results.drivers.values()
    pythons = " and ".join(sorted({driver.python.split()[0] for driver in drivers}))
    repeats = max((len(each) for driver in drivers for each in driver.samples.values()), default=0)
    yield f"{results.machine}, Python {pythons}. Medians of {repeats}."
    yield _medians(results)
    if leads := list(cpu_leads(results)):
        headings = ["Workload", "Runably", "Fastest peer", "Times less CPU", "Target", "Verdict"]
        yield markdown(headings, (_lead_row(lead, results) for lead in leads))
    if verdicts := list(other_verdicts(results)):
        yield verdict_table(verdicts)
    if SUBJECT in results.drivers and (failures := results.drivers[SUBJECT].failures):
        yield f"Runably failed, and so missed its targets, in: {', '.join(failures)}."


def _medians(results: Results) -> str:
    drivers = results.drivers.values()
    rows = [
        ["install MB", *(f"{driver.install_mb:.1f}" for driver in drivers)],
        ["distributions", *(str(len(driver.packages)) for driver in drivers)],
    ]
    for figure in FIGURES:
        if any(cells := [_cell(driver, figure) for driver in drivers]):
            rows.append([f"`{figure.workload}` {figure.unit}", *cells])
    return markdown(["", *results.drivers], rows)


def _cell(driver: DriverResults, figure: Figure) -> str:
    if failure := driver.failures.get(figure.workload):
        return failure[0]
    median = driver.median(figure)
    return "" if median is None else number(median)


def _lead_row(lead: Lead, results: Results) -> list[str]:
    cells = [
        f"`{lead.workload}`",
        f"{number(lead.ours)} {CPU[lead.workload].unit.removeprefix('CPU ')}",
        f"{lead.peer}, {number(lead.theirs)}",
        f"{lead.ratio:.2f}",
    ]
    if lead.target is None:
        return [*cells, "", f"not judged: it keeps {results.peers(KEPT)[lead.peer]:g} of 20"]
    return [*cells, f"{lead.target:g}", word(lead.ratio >= lead.target)]
