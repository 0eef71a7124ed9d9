"""Runtimes that share a store, a clock and an event loop, as processes share a machine."""

import asyncio
import queue
import threading
from collections import deque
from contextlib import suppress

from machine_facts import Crashed, Ended, Job, Requested, current_job
from machine_loop import SteppedLoop
from machine_store import Link, out_of_reach

from runably_sdk import FakeClock, MemoryStorage, RunablySDK, StorageError, run_in_thread

LEASE_TTL = 30


class Worker:
    """Stands for a process."""

    def __init__(self, world):
        self.dead = False
        self.link = Link(world.store, world.note, lambda: world.crash(self))
        builder = RunablySDK.builder().with_clock(world.clock)
        builder.with_storage(self.link, lease_ttl=LEASE_TTL, write_delay=0)
        self.sdk = world.scenario.equip(builder).build()
        self.sdk.subscribe(world.note)


class World:
    def __init__(self, scenario):
        self.clock = FakeClock(start=0)
        self.store = MemoryStorage(clock=self.clock)
        self.loop = SteppedLoop(self.clock)
        self.loop.set_task_factory(self._make_task)
        self.loop.set_exception_handler(lambda _, context: self.stray_errors.append(context))
        self.stray_errors = []
        self.unreviewed = deque()
        self.jobs = []
        self.requests = []
        self.gates = {}
        """How to let each tool or stream that is held go on, and whose it is."""
        self.scenario = scenario(self)
        self.workers = [Worker(self), Worker(self)]

    @property
    def live_jobs(self):
        return [job for job in self.jobs if not (job.worker.dead or job.tasks[0].done())]

    def note(self, fact):
        """A dead process does nothing, whatever its tasks still get up to here."""
        job = current_job.get(None)
        if job and not job.worker.dead:
            self.unreviewed.append((job, fact))
            self.requests += [fact.request] if isinstance(fact, Requested) else []

    def start(self, worker, request, **details):
        """Have a worker serve `request(sdk)`."""
        job = Job(self.workers[worker], **details)

        async def serve():
            try:
                self.note(Ended(await request(job.worker.sdk)))
            except (Exception, asyncio.CancelledError) as error:
                self.note(Ended(error))

        token = current_job.set(job)
        self.loop.create_task(serve())
        current_job.reset(token)
        self.jobs.append(job)
        return job

    def stop(self, request):
        """Only a worker's own runs are stopped, since the referee knows no other cause of one."""

        async def ask():
            out_of_reach.set(True)
            with suppress(StorageError):
                await request

        self.loop.create_task(ask())

    def crash(self, worker):
        """End a worker on the spot, and start a new one in its place."""
        if worker.dead:
            return
        for job in self.live_jobs:
            if job.worker is worker:
                self.unreviewed.append((job, Crashed()))
                self.loop.call_soon(job.tasks[0].cancel)
        worker.dead = True
        worker.link.cut()
        self.workers[self.workers.index(worker)] = Worker(self)

    def run(self, passes=None):
        self.loop.run(passes)
        while orphans := [gate for gate, job in self.gates.items() if job.worker.dead]:
            self.open(orphans[0])
            self.loop.run(passes)

    def wait(self, seconds):
        """A second at a time, so that whoever holds a lease gets the chance to renew it."""
        for _ in range(seconds):
            self.loop.call_soon(self.clock.advance, 1)
            self.run()

    def open(self, gate):
        del self.gates[gate]
        gate()

    async def held(self):
        """Wait until the test opens this gate."""
        opened = asyncio.Event()
        self.gates[opened.set] = current_job.get()
        try:
            await opened.wait()
        finally:
            self.gates.pop(opened.set, None)

    async def in_thread(self, work, *, held):
        """Do `work` in a real thread, while the loop stands still so that runs are repeatable."""
        opened, started = threading.Event(), queue.SimpleQueue()

        def blocking():
            started.put(threading.current_thread())
            opened.wait()
            return work()

        def gate():
            opened.set()
            started.get().join()

        if held:
            self.gates[gate] = current_job.get()
        else:
            self.loop.call_soon(gate)
        return await run_in_thread(blocking)

    def close(self):
        for worker in list(self.workers):
            self.crash(worker)
        self.run()
        while tasks := asyncio.all_tasks(self.loop):
            for task in tasks:
                task.cancel()
            self.wait(10)
        self.loop.close()
        self.scenario.model.received.clear()

    def _make_task(self, loop, coroutine, **options):
        task = asyncio.Task(coroutine, loop=loop, **options)
        if job := current_job.get(None):
            job.tasks.append(task)
        return task
