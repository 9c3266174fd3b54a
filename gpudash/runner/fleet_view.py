"""A fleet as it stands now: its sessions, and what Slurm says of the nodes that have none."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gpudash.errors import UserError
from gpudash.runner import slurm
from gpudash.sessions import fleet, requests, runs
from gpudash.sessions.fleet import Standing
from gpudash.sessions.member import Member

_ASK_SLURM_EVERY_S = 5.0


class FleetView:
    def __init__(
        self, run: str = "", logs: Iterable[Path] = (), against: Path | None = None
    ) -> None:
        self.run, self._logs = run, list(logs)
        self.against = Member(against) if against else None
        self.job = runs.job_of(run) if run else None
        self.job_state: slurm.JobState | None = None
        self.members: dict[Path, Member] = {}
        self.rows: list[Standing] = []
        self._unreadable: dict[Path, str] = {}
        self._failed_nodes: set[str] = set()
        self._asked_at = -math.inf

    @property
    def is_active(self) -> bool:
        in_slurm = self.job_state is not None and self.job_state.is_active
        return in_slurm or any(row.state == "running" for row in self.rows)

    def poll(self) -> list[Standing]:
        self._ask_slurm()  # first: a job that has ended has written all that it will
        for path in runs.logs_of(self.run) if self.run else self._logs:
            try:
                if path not in self.members:
                    self.members[path] = Member(path)
                elif self.members[path].session.state != "complete":
                    self.members[path].poll()
                self._unreadable.pop(path, None)
            except UserError as error:
                self.members.pop(path, None)
                self._unreadable[path] = str(error)
        rows = fleet.standings(self.members.values(), self.against)
        for row in (each for each in rows if each.state in ("stopped", "interrupted", "running")):
            row.state = self._cause(row.host) or row.state
        rows += (
            Standing(p.stem, "unreadable", faults=[why]) for p, why in self._unreadable.items()
        )
        self.rows = fleet.worst_first([*rows, *self._silent(rows)])
        return self.rows

    def _ask_slurm(self) -> None:
        is_over = self.job_state is not None and not self.job_state.is_active
        if self.job and not is_over and time.monotonic() - self._asked_at > _ASK_SLURM_EVERY_S:
            was_over = slurm.is_known_to_be_over(self.run)
            self.job_state = slurm.job_state(self.run, self.job)
            hosts = [] if was_over else [*self.job_state.hosts, *self._notes()]
            self._failed_nodes |= slurm.failed_nodes(self.run, hosts)
            self._asked_at = time.monotonic()

    def _cause(self, host: str) -> str:
        """What Slurm did to the run on this node, if anything."""
        if host in self._failed_nodes:
            return "node failed"
        job = self.job_state
        return job.state if job and not job.is_active and job.state != "ended" else ""

    def _notes(self) -> dict[str, str]:
        """The nodes whose task has begun, each with the reason if it could start nothing."""
        notes = {}
        for path in (runs.folder_of(self.run) / "nodes").glob("*"):
            with suppress(OSError):
                notes[path.name] = path.read_text()
        return notes

    def _silent(self, rows: list[Standing]) -> Iterator[Standing]:
        """A row for each node, or GPU, that the job should have had and that has no session."""
        if not (self.job and self.job_state):
            return
        job, notes, found = self.job_state, self._notes(), Counter(row.host for row in rows)
        hosts = list(dict.fromkeys([*job.hosts, *notes, *found]))
        hosts += [f"(node {number + 1})" for number in range(len(hosts), self.job.nodes)]
        waiting = {"running": "starting"}.get(job.state, job.state) if job.is_active else ""
        for host in hosts:
            for _ in range((self.job.gpus_per_node or 1) - found[host]):
                state = "failed" if notes.get(host) else self._cause(host) or waiting or "failed"
                if state == waiting:
                    yield Standing(host, state, clues=[job.reason] * bool(job.reason))
                    continue
                usual = "no result" if not found[host] else "this GPU was not found on the node"
                where = f"; see {runs.folder_of(self.run)}" * (
                    state == "failed" and host not in notes
                )
                yield Standing(host, state, faults=[notes.get(host) or usual + where])

    def stop(self) -> None:
        if self.job and self.job_state and self.job_state.is_active:
            slurm.cancel(self.job)
            self._asked_at = -math.inf
            return
        for path, member in self.members.items():
            if member.session.state == "running":
                requests.ask_to_stop(path)

    def headline(self) -> str:
        job = self.job_state
        told = f"job {self.job.id} {job.state}" if self.job and job else ""
        told += f" ({job.reason})" if job and job.reason and job.is_active else ""
        states = Counter(row.state for row in self.rows)
        return "; ".join(filter(None, [told, ", ".join(f"{n:,} {s}" for s, n in states.items())]))
