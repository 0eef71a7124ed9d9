"""Run conversations on three workers, while workers and PostgreSQL are made to fail."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from random import Random

from application import build
from cluster import Cluster, expect
from errands import Errands
from local_postgres import LocalPostgres
from temporalio.client import Client
from witness import Witness

from runably_sdk import RunablySDK
from runably_temporal import Fleet

_WORKERS = 3
_AT_ONCE = 50


async def run(
    cluster: Cluster, postgres: LocalPostgres, conversations: int, kills: int, random: Random
) -> str:
    settings, witness = cluster.settings, Witness(cluster)
    temporal = await Client.connect(settings.temporal)
    async with build(settings) as sdk:
        fleet = Fleet(temporal, sdk, heartbeat_timeout=settings.lease_ttl)
        errands = Errands(sdk, fleet, await sdk.create_session(), random)
        await witness.install()
        await asyncio.gather(*(cluster.add_worker() for _ in range(_WORKERS)))
        faults = _Faults(cluster, postgres, sdk, errands)
        order = [faults.restart_postgres, faults.freeze, faults.stop, *[faults.kill] * kills]
        random.shuffle(order)
        names = [f"errand-{number}" for number in range(conversations)]
        prompts = {name: errands.plan(name) for name in names}
        slots = asyncio.Semaphore(_AT_ONCE)

        async def converse(name: str) -> None:
            async with slots:
                await errands.see_through(name, prompts[name])

        report: list[str] = []
        async with asyncio.TaskGroup() as tasks:
            for number, fault in enumerate(order):  # Each fault has a wave of its own to hit.
                wave = [tasks.create_task(converse(name)) for name in names[number :: len(order)]]
                await asyncio.sleep(random.uniform(0, 1))
                report.append(await faults.aim(fault, wave))
                await _until(lambda: not slots.locked())
        for name in list(cluster.workers):
            await cluster.stop(name)
        report.append(await faults.audit_freeze())
        exits = await witness.exits()
        expect("completed" in exits, "The trigger saw no run end.")
        expect("interrupted" not in exits, "A fault was stored as an interrupt.")
        spread = await witness.families_on_several_workers()
        expect(spread, "No parent's children ran on more than one worker.")
        report.append(f"The children of {spread} parents started on different workers.")
        return "\n".join([*report, await errands.audit(settings.notes("effects"))])


def _going(wave: list[asyncio.Task[None]]) -> int:
    return sum(not task.done() for task in wave)


async def _until(condition: Callable[[], object]) -> None:
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.1)


class _Faults:
    """Each says what it hit, or gives None if no run was in progress."""

    def __init__(
        self,
        cluster: Cluster,
        postgres: LocalPostgres,
        sdk: RunablySDK,
        errands: Errands,
    ) -> None:
        self._cluster = cluster
        self._witness = Witness(cluster)
        self._postgres = postgres
        self._sdk = sdk
        self._errands = errands
        self._frozen: tuple[str, list[str], str] = "", [], ""

    async def aim(
        self, fault: Callable[[], Awaitable[str | None]], wave: list[asyncio.Task[None]]
    ) -> str:
        """Runs pile up inside their calls until it strikes, however fast or slow the machine."""
        cluster = self._cluster
        while True:
            cluster.settings.gate.touch()
            while len(await self._witness.in_progress(*cluster.workers)) < _going(wave) / 2:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            expect(_going(wave), f"{fault.__name__} hit no run in progress.")
            if hit := await fault():
                return hit
            await asyncio.sleep(0.1)

    async def kill(self) -> str | None:
        if not (caught := await self._catch_at_work()):
            return None
        await self._cluster.kill(caught[0])
        await self._cluster.add_worker()
        return f"SIGKILL of {caught[0]} cut {len(caught[1])} runs short."

    async def stop(self) -> str | None:
        if not (caught := await self._catch_at_work()):
            return None
        await self._cluster.stop(caught[0])
        await self._cluster.add_worker()
        return f"SIGTERM of {caught[0]} came during {len(caught[1])} runs."

    async def freeze(self) -> str | None:
        """It thaws once others have finished its runs, so no write of its to them can be right."""
        if not (caught := await self._catch_at_work()):
            return None
        (name, lost), [since] = caught, await self._cluster.sql("SELECT now()")
        roots = {await self._root_of(conversation) for conversation in lost}
        await _until(lambda: roots <= self._errands.finished)
        self._cluster.workers[name].send_signal(signal.SIGCONT)
        self._frozen = name, lost, since
        while not await self.audit_freeze():  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        return f"{name} was frozen past its lease, and lost {len(lost)} runs."

    async def audit_freeze(self) -> str:
        """Empty until the thawed worker has tried to write."""
        name, lost, since = self._frozen
        late = await self._witness.written_after_losing(name, lost, since)
        expect(not late, f"The thawed worker wrote to runs that it had lost: {late}.")
        refused = set(lost) & set(self._cluster.settings.notes(f"refused-{name}"))
        told = f"Thawed, {name} tried to go on with {len(refused)} lost runs, and wrote nothing."
        return told if refused else ""

    async def restart_postgres(self) -> str | None:
        await asyncio.to_thread(self._postgres.crash)
        self._cluster.settings.gate.unlink()
        await asyncio.sleep(1)
        await asyncio.to_thread(self._postgres.start)
        hit = await self._witness.in_progress(
            *self._cluster.workers, before="pg_postmaster_start_time()"
        )
        return f"PostgreSQL crashed and restarted during {len(hit)} runs." if hit else None

    async def _catch_at_work(self) -> tuple[str, list[str]] | None:
        """Freeze the busiest worker, and leave it so only if it has runs in progress."""
        loads = {name: len(await self._witness.in_progress(name)) for name in self._cluster.workers}
        name = max(loads, key=loads.__getitem__)
        self._cluster.workers[name].send_signal(signal.SIGSTOP)
        self._cluster.settings.gate.unlink()
        await asyncio.sleep(0.2)  # For the writes that it had already sent.
        if runs := await self._witness.in_progress(name):
            return name, runs
        self._cluster.workers[name].send_signal(signal.SIGCONT)
        return None

    async def _root_of(self, conversation: str) -> str:
        parent = (await self._sdk.get_conversation(conversation)).parent
        return await self._root_of(parent.conversation) if parent else conversation
