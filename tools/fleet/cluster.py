"""The worker processes, and a line to PostgreSQL that passes through none of Runably."""

import asyncio
import itertools
import signal
import subprocess
import sys
from pathlib import Path
from typing import Self

import application
import msgspec
from application import Settings
from local_postgres import find_programs
from msgspec.structs import replace


class BreachError(Exception):
    pass


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise BreachError(otherwise)


class Cluster:
    """Leaving the block kills the workers that are left."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers: dict[str, asyncio.subprocess.Process] = {}
        self._numbers = itertools.count(1)

    async def __aenter__(self) -> Self:
        await self._add_role(self.settings.name)
        return self

    async def __aexit__(self, *_: object) -> None:
        for name in list(self.workers):
            await self.kill(name)

    async def add_worker(self) -> None:
        """Returns once it is taking work."""
        settings = replace(self.settings, name=f"worker_{next(self._numbers)}")
        await self._add_role(settings.name)
        with Path(settings.folder, f"{settings.name}.log").open("w") as log:  # noqa: ASYNC230
            worker = self.workers[settings.name] = await asyncio.create_subprocess_exec(
                sys.executable,
                application.__file__,
                msgspec.json.encode(settings),
                stdout=log,
                stderr=log,
            )
        while settings.name not in settings.notes("ready"):
            expect(worker.returncode is None, f"{settings.name} did not start.")
            await asyncio.sleep(0.1)

    async def kill(self, name: str) -> None:
        if (worker := self.workers.pop(name)).returncode is None:
            worker.kill()
        await worker.wait()

    async def stop(self, name: str) -> None:
        """In good order, even if it is frozen."""
        self.workers[name].terminate()
        self.workers[name].send_signal(signal.SIGCONT)
        expect(await self.workers[name].wait() == 0, f"{name} failed as it stopped.")
        del self.workers[name]

    async def sql(self, query: str) -> list[str]:
        """A line for each row."""
        psql = str((find_programs() or Path()) / "psql")
        command = [psql, self.settings.database, "-XqAt", "-c", query]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        expect(not done.returncode, f"A query failed: {done.stderr}")
        return done.stdout.splitlines()

    async def _add_role(self, name: str) -> None:
        await self.sql(f"CREATE ROLE {name} LOGIN SUPERUSER")
