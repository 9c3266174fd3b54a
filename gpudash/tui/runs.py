"""The choices for the next run, and the starting of runs. Problems are raised as UserError."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from gpudash.errors import UserError
from gpudash.ops.case import Case
from gpudash.protocol.inventory import Inventory, Offer
from gpudash.runner import control, discovery
from gpudash.sessions import requests, store
from gpudash.sessions.records import Cache, Options
from gpudash.sessions.session import Session
from gpudash.suites.suite import in_dtypes
from gpudash.tui.process import in_background


@dataclass
class Setup:
    device: str | None = None
    dtypes: list[str] = field(default_factory=list)
    """Empty leaves each case its own."""
    left_out: set[str] = field(default_factory=set)
    cache: Cache | None = None

    def cache_on(self, offer: Offer) -> Cache:
        return self.cache or control.default_cache(offer)

    def describe(self, offer: Offer) -> str:
        impls = ", ".join(each.name for each in offer.impls if each.name not in self.left_out)
        dtypes = f" in {' and '.join(self.dtypes)}" if self.dtypes else ""
        return f"{impls}{dtypes} on {offer.device.id}, {self.cache_on(offer)} cache"


class Runs:
    def __init__(self) -> None:
        self.setup = Setup()
        self.inventory: Inventory | None = None
        self.offer: Offer | None = None
        self.starting = False
        self._repeating = asyncio.Lock()
        self._own: dict[Path, control.Run] = {}

    async def find_devices(self) -> tuple[Inventory, Offer]:
        """Look again, and keep the chosen device. A run's header must hold today's facts."""
        self.inventory = await in_background(discovery.discover)
        return self.inventory, self.choose(self.setup.device)

    def choose(self, device: str | None) -> Offer:
        assert self.inventory
        self.offer = discovery.choose(self.inventory, device)
        self.setup.device = self.offer.device.id
        return self.offer

    async def start(self, cases: Sequence[Case]) -> Session:
        inventory, offer = await self.find_devices()
        setup = self.setup
        impls = tuple(each for each in offer.impls if each.name not in setup.left_out)
        ops = {op for each in impls for op in each.ops}
        if lost := sorted({case.op for case in cases} - ops):
            raise UserError(
                f"No chosen implementation computes {', '.join(lost)}. Press o to choose others."
            )
        options = Options(setup.cache_on(offer), control.DEFAULT_TIMEOUT_S)
        offer = msgspec.structs.replace(offer, impls=impls)
        return self._keep(control.start(in_dtypes(cases, setup.dtypes), inventory, offer, options))

    async def resume(self, path: Path, repeats: Sequence[int] = ()) -> Session:
        inventory = await in_background(discovery.discover)
        return self._keep(control.resume(path, inventory, repeats))

    async def repeat(self, session: Session, cases: Sequence[int]) -> None:
        """Measure these again: in the session's run if it has one, or else in one of their own."""
        async with self._repeating:  # a second request finds the first one's run going
            if store.describe(session.path).state == "running":
                requests.ask_to_repeat(session.path, cases)
            else:
                await self.resume(session.path, cases)

    def _keep(self, run: control.Run) -> Session:
        self._own[run.session.path] = run
        return run.session

    async def last_words(self, session: Session) -> str:
        run = self._own.pop(session.path, None)
        return await in_background(run.last_words) if run else ""
