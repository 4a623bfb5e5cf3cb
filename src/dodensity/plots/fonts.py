"""Installed fonts for the letters that a label's own font lacks, such as Chinese ones."""

import re
from contextlib import suppress
from pathlib import Path

from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.ft2font import FT2Font

_PLACEHOLDERS = re.compile(r"last ?resort|blank", re.IGNORECASE)  # they claim every letter
_KANA, _HANGUL = re.compile("[\u3040-\u30ff]"), re.compile("[\uac00-\ud7a3]")


def families_for(text: str, font: FontProperties) -> tuple[list[str], set[str]]:
    """The font's families and then any others that the text needs; and the letters none holds."""
    families, missing = list(font.get_family()), set(text) - {"\n"}
    for family in families:
        missing -= _held_by_family(family, font, missing)
    while missing and (family := _best_family(text, font, missing)):
        families.append(family)
        missing -= _held_by_family(family, font, missing)
    return families, missing


def _best_family(text: str, font: FontProperties, letters: set[str]) -> str:
    """The best font family for these letters, or "" if none holds any of them."""
    ranked = _ranked(text, letters)
    if not ranked:
        _add_new_fonts(letters)
        ranked = _ranked(text, letters)
    return next((family for family in ranked if _held_by_family(family, font, letters)), "")


def _add_new_fonts(letters: set[str]) -> None:
    """Matplotlib lists the fonts once and for all, so it misses any that were installed later."""
    known = {entry.fname for entry in fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        if _held_by_file(path, letters):
            with suppress(OSError, RuntimeError):
                fontManager.addfont(path)


def _ranked(text: str, letters: set[str]) -> list[str]:
    """The families that hold some of the letters: first those with most, then the plainest."""
    entries = [entry for entry in fontManager.ttflist if not _PLACEHOLDERS.search(entry.name)]
    counts = {path: len(_held_by_file(path, letters)) for path in {e.fname for e in entries}}
    # The same character is drawn a little differently in each country.
    region = "JP" if _KANA.search(text) else "KR" if _HANGUL.search(text) else "SC"

    def rank(entry: FontEntry) -> tuple[object, ...]:
        words = entry.name.split()
        is_regular = entry.style == "normal" and entry.weight in (400, "normal")
        looks = (not is_regular, "Sans" not in words, "Mono" in words, region not in words)
        return -counts[entry.fname], *looks, entry.name

    return list(dict.fromkeys(e.name for e in sorted(entries, key=rank) if counts[e.fname]))


def _held_by_family(family: str, font: FontProperties, letters: set[str]) -> set[str]:
    """The letters that are in the font file that Matplotlib would use for this family."""
    wanted = font.copy()
    wanted.set_family(family)
    try:
        return _held_by_file(fontManager.findfont(wanted, fallback_to_default=False), letters)
    except ValueError:
        return set()


def _held_by_file(path: str | Path, letters: set[str]) -> set[str]:
    try:
        face = FT2Font(str(path))
    except OSError, RuntimeError:  # damaged, or since removed
        return set()
    return {letter for letter in letters if face.scalable and face.get_char_index(ord(letter))}
