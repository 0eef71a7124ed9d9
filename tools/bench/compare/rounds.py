"""A whole run. The drivers take turns, so that a change in the machine's load falls on all."""

import itertools
import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from servers.process import running

from compare.environments import Driver, footprint
from compare.results import Results
from compare.sampling import NoSampleError, Sampler


def run_rounds(
    drivers: Sequence[Driver],
    workloads: Sequence[str],
    *,
    repeats: int,
    timeout: float,
    save_to: Path | None,
) -> Results:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    results = Results(machine, {driver.name: footprint(driver) for driver in drivers})
    start = time.monotonic()
    with running("chat") as server, tempfile.TemporaryDirectory() as seeds:
        sampler = Sampler(server, timeout, Path(seeds))
        for _, workload, driver in itertools.product(range(repeats), workloads, drivers):
            own = results.drivers[driver.name]
            if workload not in driver.only or workload in own.failures:
                continue
            try:
                sample = sampler.measure(driver, workload)
                own.samples.setdefault(workload, []).append(sample)
                note = f"{sample['cpu_s']:.3f} s CPU" if "cpu_s" in sample else "done"
            except NoSampleError as failure:
                own.failures[workload] = list(failure.args)
                note = " ".join(failure.args)
            print(f"{workload} {driver.name}: {note}", file=sys.stderr)
            results.elapsed_s = round(time.monotonic() - start)
            if save_to:  # After every sample, so that an interruption loses none.
                save_to.write_bytes(msgspec.json.format(msgspec.json.encode(results), indent=1))
    return results
