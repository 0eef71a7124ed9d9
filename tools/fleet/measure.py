"""Measure turns per second on one worker and on two, and what a turn costs each part."""

import asyncio
import json
import os
import time
from pathlib import Path

from application import ANSWER, Plan, build
from cluster import Cluster, expect
from temporalio.client import Client

from runably_sdk import Session
from runably_temporal import Fleet

_AT_ONCE = 50
_LENGTHS = (2, 20)
_COUNTERS = """
SELECT pg_snapshot_xmax(pg_current_snapshot());
SELECT pg_current_wal_lsn() - '0/0';
SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables
"""
_COLUMNS = (
    "Workers",
    "Turns in a request",
    "Turns/s",
    "Commits",
    "WAL bytes",
    "Stored bytes",
    "Worker CPU ms",
    "Client CPU ms",
    "PostgreSQL CPU ms",
    "Temporal CPU ms",
)


async def run(cluster: Cluster, temporal_pid: int, turns: int) -> str:
    """A table. From the commits on, each figure is for one turn."""
    rows: list[tuple[str, ...]] = [_COLUMNS, ("---",) * len(_COLUMNS)]
    temporal = await Client.connect(cluster.settings.temporal)
    async with build(cluster.settings) as sdk:
        fleet, session = Fleet(temporal, sdk), await sdk.create_session()
        for workers in (1, 2):
            await cluster.add_worker()
            await _load(fleet, session, requests=min(turns // 10, _AT_ONCE), length=2)  # Warm up.
            for length in _LENGTHS:
                requests = max(turns // length, 1)
                before, began = await _counters(cluster, temporal_pid), time.perf_counter()
                await _load(fleet, session, requests, length)
                seconds, after = time.perf_counter() - began, await _counters(cluster, temporal_pid)
                taken = requests * length
                each = [(late - early) / taken for early, late in zip(before, after, strict=True)]
                figures = [
                    f"{n:,.0f}" if n >= 100 else f"{n:.1f}" for n in [taken / seconds, *each]
                ]
                rows.append((str(workers), str(length), *figures))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


async def _load(fleet: Fleet, session: Session, requests: int, length: int) -> None:
    """Each turn but a request's last calls a tool that has an effect."""
    plan: Plan = [[("write", {"name": str(turn)})] for turn in range(length - 1)]
    slots = asyncio.Semaphore(_AT_ONCE)

    async def request() -> None:
        async with slots:
            run = await fleet.send(session, json.dumps(plan))
        expect(run.text == ANSWER, f"A run ended with {run.text!r}.")

    await asyncio.gather(*(request() for _ in range(requests)))


async def _counters(cluster: Cluster, temporal_pid: int) -> list[float]:
    workers = [worker.pid for worker in cluster.workers.values()]
    postgres = await cluster.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
    stored = map(float, await cluster.sql(_COUNTERS))
    parts = workers, [os.getpid()], list(map(int, postgres)), [temporal_pid]
    return [*stored, *(sum(map(_cpu_milliseconds, part)) for part in parts)]


def _cpu_milliseconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")
