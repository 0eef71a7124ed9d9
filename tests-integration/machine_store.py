"""One runtime's link to the store that all of them share, and the ways in which it goes wrong."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from hypothesis import strategies as st
from machine_facts import Leased, Released, Stored, StoreFailed, StoreStalled
from machine_loop import at_once

from runably_sdk import LeaseLostError, StorageError

out_of_reach = ContextVar("out_of_reach", default=False)


@dataclass(frozen=True)
class Fault:
    kind: str
    """"fail" raises once, "stall" holds all operations until `thaw`, and "crash" is for good."""
    operation: str | None
    """A method, or a kind of entry for an `append` that has one. None stands for any."""
    skip: int
    """How many such operations go well first."""
    committed: bool
    """Whether it strikes after the store has done the work."""


def _faults(*points):
    return st.builds(
        lambda kind, point, committed: Fault(kind, *point, committed),
        st.sampled_from(["crash", "fail", "stall"]),
        st.sampled_from(points),
        st.booleans(),
    )


FAULTS = _faults(
    *product(["CallStarted", "CallSettled"] * 3, [0, 0, 1, 2]),
    *product(["append"], range(10)),
    *product([None], range(10)),
    *product(["CallParked", "RunClosed", "get_record"], [0, 1]),
    *product(["acquire_lease", "renew_lease", "release_lease"], [0]),
)
CLAIM_FAULTS = _faults(
    *product(["append_all", "append_all", "put_record", "RunOpened"], [0]),
    *product(["get_record"], [1, 2]),
)
"""Those that come between an answer and its call."""


class Link:
    """A `Storage` whose operations take a pass of the loop each way."""

    def __init__(self, store, note, crash):
        self.fault = None
        self._store = store
        self._note = note
        self._crash = crash
        self._cut = False
        self._leases = []
        self._flowing = asyncio.Event()
        self._flowing.set()

    @property
    def stalled(self):
        return not self._flowing.is_set()

    def thaw(self):
        self._flowing.set()

    def cut(self):
        """Nothing more gets through, and the leases are gone, as those of a dead process are."""
        self._cut = True
        self.thaw()
        for lease in self._leases:
            at_once(self._store.release_lease(lease))

    async def wait_for_record(self, *args):
        """It only wakes a reader, and it is the read that can go wrong."""
        return await self._store.wait_for_record(*args)

    async def wait_for_entries(self, *args):
        return await self._store.wait_for_entries(*args)

    def __getattr__(self, operation):
        return partial(self._perform, operation)

    async def _perform(self, operation, *args, **kwargs):
        if out_of_reach.get():
            raise StorageError("The store is out of reach.")
        fault = self._fault_for(operation, args[1] if operation == "append" else ())
        await self._travel(operation, fault if fault and not fault.committed else None)
        try:
            result = self._commit(operation, args, kwargs)
        except LeaseLostError:
            self._note(StoreFailed("lease"))
            raise
        await self._travel(operation, fault if fault and fault.committed else None)
        return result

    def _fault_for(self, operation, entries):
        fault = self.fault
        if fault and fault.operation in (None, operation, *(type(e).__name__ for e in entries)):
            self.fault = replace(fault, skip=fault.skip - 1) if fault.skip else None
            return None if self.fault else fault
        return None

    async def _travel(self, operation, fault):
        await asyncio.sleep(0)
        match fault and fault.kind:
            case "fail":
                self._note(StoreFailed(operation))
                raise StorageError("The store failed.")
            case "crash":
                self._crash()
            case "stall" if not self._cut:
                self._flowing.clear()
        while self.stalled:
            self._note(StoreStalled())
            await self._flowing.wait()
        if self._cut:
            raise StorageError("This process is dead.")

    def _commit(self, operation, args, kwargs):
        work = getattr(self._store, operation)
        if operation in ("append", "append_all"):
            leases = [args[0]] if operation == "append" else [write.lease for write in args[0]]
            read = self._store.read_entries
            known = {each.conversation: len(at_once(read(each.conversation))) for each in leases}
            at_once(work(*args, **kwargs))
            for conversation, length in known.items():
                for entry in at_once(read(conversation, length)):
                    self._note(Stored(conversation, entry))
            return None
        result = at_once(work(*args, **kwargs))
        match operation:
            case "acquire_lease":
                self._leases.append(result)
                self._note(Leased(result.conversation))
            case "release_lease":
                self._note(Released(args[0].conversation))
        return result
