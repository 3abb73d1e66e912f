"""The report's font families, and font suggestions for missing glyphs."""

import unicodedata
from collections.abc import Collection

from rocaudit.runtime.logging import log

FONT_FAMILIES = "'Noto Sans', 'Segoe UI', 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"
_EAST_ASIAN_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")


def needs_shaping(text: str) -> bool:
    """Return whether `text` has right-to-left or combining characters, as Arabic, Hebrew, Indic scripts and Thai do."""
    return any(
        unicodedata.bidirectional(character) in ("R", "AL") or unicodedata.category(character)[0] == "M"
        for character in text
    )


def warn_missing_glyphs(characters: Collection[str], output_name: str) -> None:
    if not characters:
        return
    examples = " ".join(sorted(characters)[:8])
    fonts = "; ".join(sorted(set(map(_suggest_font, characters))))
    log.warning(
        "No installed font has %s, so the %s shows boxes there. Install %s, and run again.",
        examples,
        output_name,
        fonts,
    )


def _suggest_font(character: str) -> str:
    script = unicodedata.name(character, "").split(" ")[0].split("-")[0]
    if script in _EAST_ASIAN_SCRIPTS:
        return "Noto Sans CJK (Debian: fonts-noto-cjk)"
    if unicodedata.category(character) == "So":
        return "Noto Color Emoji (Debian: fonts-noto-color-emoji)"
    if not script:
        return "the Noto fonts (Debian: fonts-noto)"
    return f"Noto Sans {script.title()} (Debian: fonts-noto-core)"
