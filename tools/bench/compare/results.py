"""Every sample of one run, as `--json` stores them."""

import statistics
from typing import Literal

from msgspec import Struct

from compare.workloads import Figure

SUBJECT = "runably"
FLOOR = "floor-aiohttp-direct"
UNSUPPORTED = "n/a"

Sample = dict[str, float]
Role = Literal["subject", "peer", "reference"]


class DriverResults(Struct):
    role: Role
    runtime: str
    install_mb: float
    packages: list[str]
    samples: dict[str, list[Sample]] = {}
    failures: dict[str, list[str]] = {}
    """For each workload that failed: the text for the table, then any details."""

    def median(self, figure: Figure) -> float | None:
        """None if the workload was not run, or if it failed even once."""
        samples = self.samples.get(figure.workload)
        if not samples or figure.workload in self.failures:
            return None
        return statistics.median(sample[figure.field] for sample in samples) * figure.scale


class Results(Struct):
    machine: str
    drivers: dict[str, DriverResults] = {}

    def peers(self, figure: Figure) -> dict[str, float]:
        """The median of each peer that has one, lowest first."""
        medians = [
            (median, name)
            for name, driver in self.drivers.items()
            if driver.role == "peer" and (median := driver.median(figure)) is not None
        ]
        return {name: median for median, name in sorted(medians)}

    def median(self, driver: str, figure: Figure) -> float | None:
        return self.drivers[driver].median(figure) if driver in self.drivers else None

    def times_the_floor(self, figure: Figure) -> float | None:
        ours, floor = self.median(SUBJECT, figure), self.median(FLOOR, figure)
        return ours and floor and ours / floor
