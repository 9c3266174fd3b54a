"""`--ascii`: one table, which keeps every character's width, so that no layout depends on it."""

import os
import unicodedata

from rich.cells import cell_len

_SWITCH = "GPUDASH_ASCII"

_CHOSEN = {
    "+": "╭╮╰╯┌┐└┘├┤┬┴┼┏┓┗┛╔╗╚╝",
    "-": "─╌┄–—−▔▂▃",
    "|": "│┃║▊▎▌▐▏▕",
    ":": "┊",
    "=": "━═▄▅",
    "_": "▁",
    "#": "█▆▇■▓",
    "%": "▒",
    "o": "●",
    "x": "×✗",
    "*": "◆✓",
    "^": "▲↑",
    "v": "▼↓▾",
    ">": "▶▸→›≥🔎",
    "<": "←‹≤",
    "@": "★",
    "0": "○",
    "8": "◇",
    "A": "△",
    "D": "□",
    "a": "☆",
    "V": "▽",
    "&": "✚",
    ".": "·•",
    "~": "…≈±",
    "u": "µ",
    " ": "°",
}
_BRAILLE = range(0x2800, 0x2900)
_UPPER_DOTS, _LOWER_DOTS = 0b0001_1011, 0b1110_0100


class _Table(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if code in _BRAILLE:
            plain = " '.:"[bool(code & _UPPER_DOTS) + 2 * bool(code & _LOWER_DOTS)]
        else:  # a letter loses its accent
            plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
        width = 1 if character.isascii() else cell_len(character)
        return self.setdefault(code, plain[:width].ljust(width, "?"))


_TABLE = _Table(
    {ord(each): plain.ljust(cell_len(each)) for plain, fancy in _CHOSEN.items() for each in fancy}
)


def to_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_TABLE)


def use_ascii() -> None:
    os.environ[_SWITCH] = "1"


def is_ascii_wanted() -> bool:
    return os.environ.get(_SWITCH, "") not in ("", "0")


def for_terminal(text: str) -> str:
    return to_ascii(text) if is_ascii_wanted() else text
