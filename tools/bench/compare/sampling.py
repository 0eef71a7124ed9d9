"""One sample: a driver's process runs a workload, and its work is checked."""

import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from servers.process import Server

from compare.environments import DRIVERS, Driver, tree_bytes
from compare.results import UNSUPPORTED, Sample
from compare.workloads import EXPECTED


class NoSampleError(Exception):
    """A run with no valid measurement. The first argument is the text for the table."""


@dataclass(frozen=True)
class Sampler:
    server: Server
    timeout: float
    seeds: Path

    def measure(self, driver: Driver, workload: str) -> Sample:
        work = EXPECTED[workload]
        expected = asdict(work) | {"streamed": work.requests}
        with tempfile.TemporaryDirectory() as cwd:
            if work.chat_seen:
                shutil.copytree(self._seeded(driver, workload), Path(cwd, "store"))
            self.server.stats(reset=True)
            sample = self._run(driver, "measure", workload, cwd) | self.server.stats()
            if workload in ("durable", "crash"):
                sample["disk_bytes"] = tree_bytes(Path(cwd, "store"))
                sample["recovered"] = self._run(driver, "recover", workload, cwd)["recovered"]
        if workload == "durable":
            expected["recovered"] = work.tool_calls
        elif workload == "crash":  # The process was killed before it could report.
            expected = {key: expected[key] for key in ("requests", "results_seen")}
        if wrong := {key: value for key, value in expected.items() if sample.get(key) != value}:
            raise NoSampleError("wrong", f"expected {wrong}, got {sample}")
        return sample

    def _seeded(self, driver: Driver, workload: str) -> Path:
        """A store that holds the chat so far. It is made once, and each sample gets a copy."""
        if not (folder := self.seeds / driver.name / workload).exists():
            folder.mkdir(parents=True)
            self._run(driver, "seed", workload, str(folder))
        return folder / "store"

    def _run(self, driver: Driver, step: str, workload: str, cwd: str) -> Sample:
        """Run one driver process, in an environment that holds no keys or proxies."""
        env = {"PATH": os.defpath, "HOME": cwd, "BENCH_VARIANT": driver.variant}
        env |= {"PYTHONPATH": str(DRIVERS), "PYTHONHASHSEED": "0"}
        env["NODE_COMPILE_CACHE"] = str(driver.script.with_name("compiled"))  # Like bytecode.
        command = [
            driver.interpreter,
            *driver.flags,
            driver.script,
            step,
            workload,
            f"{self.server.url}/v1",
        ]
        cpu, start = _children_cpu(), time.perf_counter()
        with subprocess.Popen(
            command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                if (step, workload) == ("measure", "crash") and self._reaches_hang(process):
                    return {}
                out, err = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                raise NoSampleError(f">{self.timeout:g} s") from None
            finally:
                process.kill()
        wall, cpu = time.perf_counter() - start, _children_cpu() - cpu
        try:
            report: Sample = json.loads(out.splitlines()[-1])
        except (IndexError, ValueError):
            report = {}
        if process.returncode or not report:
            done = self.server.stats().get("requests", 0)
            details = f"exit {process.returncode} after {done} requests: {err[-800:]}"
            raise NoSampleError("error", details)
        if report.get("unsupported"):
            raise NoSampleError(UNSUPPORTED)
        return report | {"process_cpu_s": cpu, "process_wall_s": wall}

    def _reaches_hang(self, process: subprocess.Popen[str]) -> bool:
        """Wait for the request that is never answered, plus 0.5 s for background writes."""
        deadline = time.monotonic() + self.timeout
        while process.poll() is None:
            if self.server.stats().get("requests") == EXPECTED["crash"].requests:
                time.sleep(0.5)
                return True
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(process.args, self.timeout)
            time.sleep(0.05)
        return False


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
