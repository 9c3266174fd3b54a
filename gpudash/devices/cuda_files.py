"""Compiles a user's .cu file, and reads from its PTX which arguments its kernels take."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cuda import pathfinder

from gpudash.devices import nvrtc
from gpudash.text import unknown

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
_PARAMETER = re.compile(r"\.param.*?\.([busf])(\d+)\b[^,\[]*(?:\[(\d+)\])?")


class Parameter(NamedTuple):
    kind: str
    """`f` for a real number, `u` or `s` for an integer or a pointer; `b` if PTX does not say."""
    bytes: int


class Compiled(NamedTuple):
    cubin: nvrtc.Cubin
    symbol: str
    parameters: tuple[Parameter, ...]


def sources_of(path: Path) -> dict[Path, str]:
    """The file, and what it includes by a path from its own folder or from the includer's."""
    found, waiting = {}, [path.resolve()]
    while waiting:
        each = waiting.pop()
        if each not in found:
            found[each] = each.read_text(encoding="utf-8-sig", errors="replace")
            for name in _INCLUDE.findall(found[each]):
                places = ((folder / name).resolve() for folder in (each.parent, path.parent))
                waiting += [place for place in places if place.is_file()][:1]
    return found


@functools.cache
def _toolkit_headers() -> list[str]:
    """For cuda_fp16.h and its like, where they are installed."""
    folders = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl"))
    return [f"-I{folder}" for folder in dict.fromkeys(folders) if folder]


def compile_file(
    path: Path, name: str | None, defines: Iterable[tuple[str, str]], arch: str
) -> Compiled:
    sources = sources_of(path)
    options = [f"-I{path.parent}", *_toolkit_headers(), *(f"-D{k}={v}" for k, v in defines)]
    cubin = nvrtc.compile_source(str(path), sources[path.resolve()], arch, options, sources)
    entries = {_plain_name(entry[1]): entry for entry in _ENTRY.finditer(cubin.ptx())}
    if not entries:
        raise nvrtc.CompileError(f"{path} has no __global__ function")
    if name is None and len(entries) > 1:
        raise nvrtc.CompileError(f"{path} has several kernels; name one of {', '.join(entries)}")
    if name is not None and name not in entries:
        raise nvrtc.CompileError(f"{path}: {unknown('kernel', name, entries)}")
    entry = entries[name or next(iter(entries))]
    parameters = tuple(
        Parameter(kind, int(bits) // 8 * int(length or 1))
        for kind, bits, length in _PARAMETER.findall(entry[2] or "")
    )
    return Compiled(cubin, entry[1], parameters)


def _plain_name(symbol: str) -> str:
    """So that a kernel need not be extern "C"."""
    mangled = re.match(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol
