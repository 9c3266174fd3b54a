"""Keeps the main screen in step with a session's log, and with the chosen device's sensors."""

from collections import deque

from gpudash import paths
from gpudash.errors import UserError
from gpudash.sessions.records import Activity, Ceiling, DeviceInfo, Lap, Result, Telemetry
from gpudash.sessions.session import Session
from gpudash.telemetry.reading import Reading
from gpudash.telemetry.sampler import Sampler, sensors_for
from gpudash.text import count
from gpudash.tui.notices import say
from gpudash.tui.screens.main import MainScreen

_IDLE_SENSORS_S = 1.0
_HISTORY = 120


class Watcher:
    def __init__(self, screen: MainScreen) -> None:
        self._screen = screen
        self.session: Session | None = None
        self._device: DeviceInfo | None = None
        self._sampler: Sampler | None = None
        self._readings: deque[Reading] = deque(maxlen=_HISTORY)

    @property
    def running(self) -> Session | None:
        return self.session if self.session and self.session.state == "running" else None

    def watch(self, session: Session, keep_place: bool = False) -> None:
        self.session = session
        self._screen.show(session, keep_place)
        if session.state == "failed":
            say(self._screen, session.ending(), "error", 15)
        if session.skipped_lines:
            say(
                self._screen,
                f"Skipped {count(session.skipped_lines, 'unreadable line')} of the log.",
            )

    def use(self, device: DeviceInfo) -> None:
        if self._device is None or device.uuid != self._device.uuid:
            self.close()
            self._sampler = Sampler(sensors_for(device.uuid, device.pci_bus_id), _IDLE_SENSORS_S)
            self._readings.clear()
        self._device = device

    def close(self) -> None:
        if self._sampler:
            self._sampler.close()

    def poll(self) -> Session | None:
        """Returns the session if its run has just ended."""
        ended = self.session is not None and self._poll_session(self.session)
        fresh = self._sampler.drain() if self._sampler else []
        if self.running:
            # The run's own readings: they may be of another node, and they leave its worker out.
            self._screen.sensors.show(self.running.header.device, self.running.readings[-_HISTORY:])
            self._screen.top_bar.show_other(False)
        elif self._device:
            self._readings += fresh
            is_other = self.session is not None and not self._is_of_chosen(self.session)
            self._screen.sensors.show(self._device, self._readings, is_other)
            self._screen.top_bar.show_other(is_other)
        return self.session if ended else None

    def _is_of_chosen(self, session: Session) -> bool:
        theirs, ours = session.header, self._device
        is_here = theirs.host == paths.host_name()
        return is_here and ours is not None and theirs.device.uuid == ours.uuid

    def _poll_session(self, session: Session) -> bool:
        screen, before = self._screen, session.state
        try:
            kinds = {type(record) for record in session.poll()}
        except UserError as error:
            kinds = set()
            if before == "running":
                say(screen, f"The log can no longer be read: {error}", "error", 30)
                session.state = "interrupted"
        if session.state != before or kinds & {Result, Ceiling}:
            screen.results.take_in(follow=Result in kinds)
            screen.top_bar.show_session(session)
        elif kinds & {Activity, Lap}:
            screen.top_bar.show_session(session)
            screen.results.redraw()
        if Telemetry in kinds and screen.chart.kind == "Timeline":
            screen.show_chart()
        ended = before == "running" and session.state != "running"
        if ended and self._is_of_chosen(session):
            self._readings += session.readings[-_HISTORY:]  # so that the histories go on
        return ended
