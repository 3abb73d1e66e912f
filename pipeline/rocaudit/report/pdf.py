"""Render the report as tagged PDF/A-3b with the tables attached. Only data: URIs are fetched."""

import datetime
import logging
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rocaudit.charts.fonts import warn_missing_glyphs
from rocaudit.errors import InputError
from rocaudit.messages import OptionName

# WeasyPrint's font configuration and logger are process-wide, so documents are rendered one at a time.
_render_lock = threading.Lock()


class NoPangoError(InputError):
    pass


def load_weasyprint() -> Any:
    try:
        import weasyprint
    except OSError:
        raise NoPangoError(
            t"The PDF needs the Pango library. Install it (Debian or Ubuntu: apt-get install libpango-1.0-0 "
            t"libpangoft2-1.0-0 libharfbuzz-subset0; Fedora: dnf install pango; macOS: brew install pango), or pass "
            t"{OptionName('pdf', False)}."
        ) from None
    return weasyprint


class _MissingGlyphHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.characters: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if ".notdef" in (message := record.getMessage()):
            self.characters.update(chr(int(code, 16)) for code in re.findall(r"U\+([0-9A-Fa-f]+)", message))


def render_pdf(html: str, attachments: Sequence[Path], created: datetime.datetime) -> bytes:
    weasyprint = load_weasyprint()
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})
    pdf_attachments = [
        weasyprint.Attachment(
            string=path.read_bytes(), name=path.name, created=created, modified=created, relationship="Data"
        )
        for path in attachments
    ]
    handler, logger = _MissingGlyphHandler(), logging.getLogger("weasyprint")
    with _render_lock:
        logger.addHandler(handler)
        try:
            document = weasyprint.HTML(string=html, url_fetcher=fetcher)
            content: bytes = document.write_pdf(pdf_variant="pdf/a-3b", pdf_tags=True, attachments=pdf_attachments)
        finally:
            logger.removeHandler(handler)
    warn_missing_glyphs(handler.characters, "PDF")
    return content
