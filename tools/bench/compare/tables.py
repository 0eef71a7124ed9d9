"""A run's results as Markdown."""

from verdicts import markdown, number

from compare.results import SUBJECT, DriverResults, Results
from compare.workloads import CPU, FIGURES, PEAK_MEMORY, Figure


def medians(results: Results) -> str:
    """Runably's column is followed by its ratio to the floor."""
    drivers = results.drivers.values()
    ratios = {
        figure.title: f"{ratio:.2f}"
        for figure in [*CPU.values(), *PEAK_MEMORY]
        if (ratio := results.times_the_floor(figure))
    }
    rows = [
        ["", *results.drivers],
        ["install MB", *(f"{driver.install_mb:.1f}" for driver in drivers)],
        ["packages", *(str(len(driver.packages)) for driver in drivers)],
    ]
    for figure in FIGURES:
        if any(cells := [_cell(driver, figure) for driver in drivers]):
            rows.append([figure.title, *cells])
    if ratios:
        ratios[""] = "times the floor"
        after_ours = rows[0].index(SUBJECT) + 1
        for row in rows:
            row.insert(after_ours, ratios.get(row[0], ""))
    runtimes = " and ".join(sorted({driver.runtime for driver in drivers}, reverse=True))
    return f"Measured on {results.machine}, with {runtimes}.\n\n{markdown(rows[0], rows[1:])}"


def _cell(driver: DriverResults, figure: Figure) -> str:
    if failure := driver.failures.get(figure.workload):
        return failure[0]
    median = driver.median(figure)
    return "" if median is None else number(median)
