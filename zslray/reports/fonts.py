"""Fonts for the scripts that matplotlib's own lacks, such as Chinese and Devanagari."""

import logging
from collections.abc import Container
from functools import cache

log = logging.getLogger(__name__)


def legible(text: str) -> str:
    """A character that no font here can draw becomes its code point, and not a box."""
    if not (lacking := {sign for sign in text if not (sign.isascii() or _family(sign))}):
        return text
    _advise()
    return "".join(f"U+{ord(sign):04X}" if sign in lacking else sign for sign in text)


def families(text: str) -> list[str]:
    """Those that matplotlib needs to fall back on."""
    return sorted({family for sign in text if not sign.isascii() and (family := _family(sign))})


@cache
def _family(sign: str) -> str | None:
    from matplotlib import font_manager

    # matplotlib's own list is cached on disk, and so lacks any font that was installed since.
    for path in [font_manager.findfont("DejaVu Sans"), *sorted(font_manager.findSystemFonts())]:
        family, characters = _read(path)
        if ord(sign) in characters:
            return family
    return None


@cache
def _read(path: str) -> tuple[str, Container[int]]:
    from matplotlib import font_manager

    try:
        font_manager.fontManager.addfont(path)
    except (OSError, RuntimeError):  # As for a font of coloured bitmaps.
        return "", ()
    font = font_manager.get_font(path)
    # macOS has a font that holds a box for every character.
    return font.family_name, () if "LastResort" in font.family_name else set(font.get_charmap())


@cache
def _advise() -> None:
    log.warning("Figures spell some names as U+…, for lack of a font. Install the Noto fonts.")
