"""The cells of a table of shapes, as people and spreadsheets write them."""

import re

from gpudash.errors import UserError

_YES, _NO = ("t", "true", "y", "yes", "1", "1.0"), ("n", "f", "false", "no", "0", "0.0", "")


def size(text: str, decimal_comma: bool) -> int:
    """`decimal_comma` says that the file may come from where 1,024 is a little over one."""
    if re.fullmatch(r"\d{1,3}([.,]\d{3})", text) and (decimal_comma or "." in text):
        plain = re.sub(r"\D", "", text)
        raise UserError(f"'{text}' may be a fraction or {plain}; write it with no separator")
    if re.fullmatch(r"[\d.,]+e\+?\d+", text, re.IGNORECASE):
        raise UserError(f"'{text}' may have been rounded; write all its digits")
    number = re.fullmatch(r"\+?(\d{1,18}|\d{1,3}(?:([,'\s’_])\d{3})(?:\2\d{3})*)([.,]0+)?", text)
    if number is None or not (value := int(re.sub(r"\D", "", number[1]))):
        raise UserError(f"'{text}' is not a whole number above zero" if text else "it is empty")
    return value


def is_transposed(text: str) -> bool:
    word = text.lower().removeprefix("cublas_op_")
    if word not in _YES + _NO:
        raise UserError(f"'{text}' is not N or T, true or false, or 0 or 1")
    return word in _YES


def order(text: str) -> str:
    for name in ("row", "col"):
        if text.lower().startswith(name):
            return name
    raise UserError(f"'{text}' is not row or col")
