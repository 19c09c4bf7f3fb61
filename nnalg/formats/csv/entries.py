"""What the text of a table's cell is: a number, a damaged value, a unit or a name."""

import re

from nnalg.support import limits


def _number_pattern(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(?P<gap>[{groups}'\u2019 \xa0\u202f])\d{{3}}((?P=gap)\d{{3}})*)"
    fraction = rf"[{mark}]\d+" + (r"|\." if mark == "." else "")
    return re.compile(rf"[-+\u2212]?({whole}({fraction})?|[{mark}]\d+)([eE][-+]?\d{{1,3}})?")


#: By decimal mark: a real number, and the translation that makes it a plain decimal.
REAL = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SIGN_AND_GAPS = {"\u2212": "-"} | dict.fromkeys("'\u2019 \xa0\u202f")
TO_PLAIN = {
    ".": str.maketrans(_SIGN_AND_GAPS | {",": None}),
    ",": str.maketrans(_SIGN_AND_GAPS | {".": None, ",": "."}),
}
_COMPLEX = re.compile(r"(?=.*\d)\(?(?:(.*?[\d.]) ?(?=[-+\u2212]))?([-+\u2212]?) ?(.*?)\*?[ijI]\)?")

_ERROR = re.compile(r"##+ *([,;\t]|$)|#[^\s,;]+[!?]|#(?P<word>\w+/\w+|\w\w+\b(?! +[^\W\d]))")
_VALUE = re.compile(
    r"(?i:nan|n/?a|null|none|[-+]?inf(inity)?)|TRUE|FALSE|\?+|[-+\u2212](pi|π|[eij])"
    r"|[^\w\0]*\d(?!/[a-zA-Z]).*|.*\s\W?\d+[.,]\d+|\W?(pi|π|sqrt)[*/(]\d.*"
)
#: Words that may name a column, but below other names more likely stand for a value.
_PLACEHOLDER = re.compile(r"(?i:true|false|yes|no|err(or)?|missing|unknown|pi|π|e)|\W*")
_UNIT_SYMBOL = (
    r"([pnuµμmcdhkMGT]?([mgsAKNJWCVFSTHLlΩ]|mol|Hz|Pa|Wh|eV|bar|rad|[oO]hm)|°[CF]?|deg[CF]?|[%$€£]"
    r"|(sec(ond)?|min(ute)?|hour|hr|day|year|yr|met(er|re)|degree|volt|count|lb)s?"
    r"|[hd]|ft|in|mi|psi|rpm|ppm|dB|px|USD|EUR|a\.u\.)(\^?-?\d|⁻?[¹²³])?"
)
_COMPOUND_UNIT = rf"(1/)?{_UNIT_SYMBOL}([/*·. ]{_UNIT_SYMBOL})*"
_UNIT = re.compile(rf"\[.*\]|\(.*\)|{_COMPOUND_UNIT}")
_NAME_AND_UNIT = re.compile(rf"(.+?) ?([(\[](?!\d+.$).*[)\]]|(/|\bin ) ?{_COMPOUND_UNIT})")


def complex_parts(cell: str) -> tuple[str, str]:
    """The text of the real and imaginary parts, for 1+2j, (1+2j), 1+2i and 0.5j."""
    found = _COMPLEX.fullmatch(cell) if len(cell) <= limits.CELL_LENGTH else None
    return (found[1] or "0", found[2] + (found[3] or "1")) if found else (cell, "0")


def is_real(cell: str) -> bool:
    return len(cell) <= limits.CELL_LENGTH and any(
        pattern.fullmatch(cell) for pattern in REAL.values()
    )


def is_number(cell: str) -> bool:
    return is_real(cell) or all(map(is_real, complex_parts(cell)))


def starts_with_error(text: str) -> bool:
    """A spreadsheet's error in any language: # and a word in capitals, or one ending in ! or ?."""
    found = _ERROR.match(text[: limits.CELL_LENGTH])
    return found is not None and (not found["word"] or found["word"].isupper())


def is_value(cell: str) -> bool:
    """Whether it was meant as a value. Such a cell is never taken for a column's name."""
    return bool(_VALUE.fullmatch(cell[: limits.CELL_LENGTH])) or starts_with_error(cell)


def are_units(cells: list[str]) -> bool:
    """A column without a unit may have a gap or a dash."""
    units = [cell[: limits.CELL_LENGTH] for cell in cells if cell not in ("", "-")]
    return bool(units) and all(map(_UNIT.fullmatch, units))


def bare_name(name: str) -> str:
    """x for 'x', x (m), x [m], x/m and x in m. An index, as in x[0], is part of the name."""
    name = re.sub(r"^'(.*)'$", r"\1", name[: limits.CELL_LENGTH])
    found = _NAME_AND_UNIT.fullmatch(name)
    return found[1] if found else name


def are_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and not all(map(_PLACEHOLDER.fullmatch, cells))
