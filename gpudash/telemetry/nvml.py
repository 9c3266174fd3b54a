"""A GPU's sensors, through NVML. Any one call may fail, and costs that field alone."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import pynvml

from gpudash.telemetry.reading import IDLE, POWER_CAP, GpuProcess, Reading

T = TypeVar("T")

_THROTTLE_BITS = {
    IDLE: 0x1,
    "application clocks": 0x2,
    POWER_CAP: 0x4,
    "hardware slowdown": 0x8,
    "sync boost": 0x10,
    "thermal": 0x20 | 0x40,
    "power brake": 0x80,
    "display clock": 0x100,
}
_INSTANT_POWER_FIELD = 186  # nvmlDeviceGetPowerUsage averages over a second on recent GPUs
_CURES = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: (
        "libnvidia-ml.so.1 was not found. It comes with the driver; "
        "a container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility"
    ),
    pynvml.NVML_ERROR_GPU_IS_LOST: "the GPU has fallen off the bus, and needs a reset",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (
        "NVML does not match the loaded driver, as happens after an upgrade. Run: sudo reboot"
    ),
}


def _first(*calls: Callable[[], T]) -> T | None:
    """The result of the first call that this driver, this GPU and this pynvml all support."""
    for call in calls:
        try:
            return call()
        except (pynvml.NVMLError, AttributeError, UnicodeDecodeError):
            continue
    return None


def driver_version() -> str:
    _first(pynvml.nvmlInit)
    return _first(pynvml.nvmlSystemGetDriverVersion) or ""


class NvmlSensors:
    """Finds its GPU by identity, never by index: CUDA and NVML number GPUs differently."""

    def __init__(self, uuid: str, pci_bus_id: str) -> None:
        self._uuid, self._pci_bus_id = uuid, pci_bus_id
        self._card: Any = None
        self._instance: Any = None

    def _connect(self) -> None:
        pynvml.nvmlInit()
        card = _first(lambda: pynvml.nvmlDeviceGetHandleByUUID(self._uuid))
        self._card = card or pynvml.nvmlDeviceGetHandleByPciBusId(self._pci_bus_id)
        # A MIG instance has memory and processes of its own, and shares the card's clocks.
        mig_uuid = self._uuid.replace("GPU-", "MIG-")
        self._instance = (
            card or _first(lambda: pynvml.nvmlDeviceGetHandleByUUID(mig_uuid)) or self._card
        )

    def read(self) -> Reading:
        try:
            if self._card is None:
                self._connect()
            sm_clock_mhz = self._sm_clock_mhz()
        except pynvml.NVMLError as error:
            return Reading(time.time(), problem=_CURES.get(error.value, f"NVML: {error}"))
        card = self._card
        memory = _first(
            lambda: pynvml.nvmlDeviceGetMemoryInfo(self._instance, pynvml.nvmlMemory_v2),
            lambda: pynvml.nvmlDeviceGetMemoryInfo(self._instance),
        )
        return Reading(
            at=time.time(),
            sm_clock_mhz=sm_clock_mhz,
            mem_clock_mhz=_first(
                lambda: pynvml.nvmlDeviceGetClockInfo(card, pynvml.NVML_CLOCK_MEM)
            ),
            temperature_c=_first(
                lambda: pynvml.nvmlDeviceGetTemperatureV(card, pynvml.NVML_TEMPERATURE_GPU),
                lambda: pynvml.nvmlDeviceGetTemperature(card, pynvml.NVML_TEMPERATURE_GPU),
            ),
            power_w=_first(
                self._instant_power_w, lambda: pynvml.nvmlDeviceGetPowerUsage(card) / 1000
            ),
            power_limit_w=_first(lambda: pynvml.nvmlDeviceGetEnforcedPowerLimit(card) / 1000),
            utilisation_pct=_first(lambda: pynvml.nvmlDeviceGetUtilizationRates(card).gpu),
            memory_used_bytes=memory.used if memory else None,
            memory_total_bytes=memory.total if memory else None,
            throttle=self._throttle(),
            processes=self._processes(),
            energy_j=_first(lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000),
            ecc_corrected=self._ecc_errors(pynvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
            ecc_uncorrected=self._ecc_errors(pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
        )

    def _sm_clock_mhz(self) -> float | None:
        """It raises if the GPU is lost, which no other field should hide."""
        try:
            return float(pynvml.nvmlDeviceGetClockInfo(self._card, pynvml.NVML_CLOCK_SM))
        except pynvml.NVMLError as error:
            if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
                raise
            return None

    def _ecc_errors(self, kind: int) -> int | None:
        volatile = pynvml.NVML_VOLATILE_ECC
        return _first(lambda: pynvml.nvmlDeviceGetTotalEccErrors(self._card, kind, volatile))

    def _instant_power_w(self) -> float:
        (field,) = pynvml.nvmlDeviceGetFieldValues(self._card, [_INSTANT_POWER_FIELD])
        if field.nvmlReturn != pynvml.NVML_SUCCESS:
            raise pynvml.NVMLError(field.nvmlReturn)
        return float(field.value.uiVal / 1000)

    def _throttle(self) -> tuple[str, ...] | None:
        bits = _first(
            lambda: pynvml.nvmlDeviceGetCurrentClocksEventReasons(self._card),
            lambda: pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._card),
        )
        if bits is None:
            return None
        return tuple(name for name, mask in _THROTTLE_BITS.items() if bits & mask)

    def _processes(self) -> tuple[GpuProcess, ...] | None:
        found = _first(lambda: pynvml.nvmlDeviceGetComputeRunningProcesses(self._instance))
        if found is None:
            return None
        return tuple(GpuProcess(each.pid, each.usedGpuMemory) for each in found)
