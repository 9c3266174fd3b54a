"""Tells a fault that costs one row from one that has ruined the process."""

import traceback

from gpudash.devices.base import Device

_LONGEST_REASON = 2000
_LONGEST_DETAILS = 20_000


class DeviceRuined(BaseException):
    """Only a new process can use the device again. No `except Exception` may swallow this."""


def describe(error: BaseException) -> str:
    kind = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    return " ".join(f"{kind}: {error}".split()).rstrip(":")[:_LONGEST_REASON]


def details(error: BaseException) -> str:
    """The traceback, and the message with its own line breaks."""
    text = "".join(traceback.format_exception(error)).rstrip()
    return text[:_LONGEST_DETAILS] + "\n[cut]" * (len(text) > _LONGEST_DETAILS)


def describe_fault(device: Device, error: Exception) -> str:
    """The reason for a row, unless the error ruined the context, as an illegal address does."""
    try:
        device.synchronize()
    except Exception:
        raise DeviceRuined(describe(error)) from error
    return describe(error)
