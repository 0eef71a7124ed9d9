"""A whole run. The drivers take turns, so that a change in the machine's load falls on all."""

import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from servers.process import running

from compare.environments import Driver, footprint
from compare.results import FLOOR, SUBJECT, Results, Sample
from compare.sampling import NoSampleError, Sampler
from compare.workloads import CPU

_PEER_SECONDS = 2.5


def run_rounds(
    results: Results,
    drivers: Sequence[Driver],
    workloads: Sequence[str],
    repeats: int,
    timeout: float,
) -> Iterator[None]:
    """Add to `results`, and yield after each sample."""
    results.drivers = {driver.name: footprint(driver) for driver in drivers}
    with running("chat") as server, tempfile.TemporaryDirectory() as seeds:
        sampler = Sampler(server, timeout, Path(seeds))
        for workload, _, driver in itertools.product(workloads, range(repeats), drivers):
            own = results.drivers[driver.name]
            if workload not in driver.only or workload in own.failures:
                continue
            if _has_enough(driver, workload, own.samples.get(workload, [])):
                continue
            try:
                sample = sampler.measure(driver, workload)
                own.samples.setdefault(workload, []).append(sample)
                note = f"{sample['cpu_s']:.3f} s CPU" if "cpu_s" in sample else "done"
            except NoSampleError as failure:
                own.failures[workload] = list(failure.args)
                note = " ".join(failure.args)
            print(f"{workload} {driver.name}: {note}", file=sys.stderr)
            yield


def _has_enough(driver: Driver, workload: str, samples: Sequence[Sample]) -> bool:
    if workload not in CPU:  # Its figure is a count, or whole seconds.
        return bool(samples)
    spent = sum(sample["process_wall_s"] for sample in samples)
    return driver.name not in (SUBJECT, FLOOR) and spent > _PEER_SECONDS
