"""Find formulas with a placeholder result in an Excel 97-2003 workbook. The record layouts are those of [MS-XLS].

Libraries that write formulas store the workbook stream in consecutive sectors, so it is scanned without the
container's allocation table. A file that Excel saved has a RecalcId record, and is not scanned beyond that.
"""

import struct
from collections.abc import Iterator

_WORKBOOK_START = b"\x09\x08\x10\x00\x00\x06\x05\x00"  # the BOF record of BIFF8 workbook globals
_FORMULA, _BOUND_SHEET, _RECALC_ID, _EOF = 0x0006, 0x0085, 0x01C1, 0x000A
# xlwt stores an empty string as each result, and Apache POI stores 0.
_PLACEHOLDERS = (b"\x03\0\0\0\0\0\xff\xff", bytes(8))


def find_uncalculated_xls_cells(content: bytes, sheet: str, header_row: int) -> dict[int, int]:
    """Map each column index to its first formula's row, if every formula below `header_row` has a placeholder."""
    stream = content[start:] if (start := content.find(_WORKBOOK_START)) >= 0 else b""
    sheet_offset = len(stream)
    for record_type, body in _read_records(stream, 0):
        if record_type == _RECALC_ID:
            return {}
        if record_type == _BOUND_SHEET and sheet.encode("utf-16-le") in (body[8:], _widen_to_utf16(body[8:])):
            sheet_offset = int.from_bytes(body[:4], "little")
    first_rows: dict[int, int] = {}
    for record_type, body in _read_records(stream, sheet_offset):
        if record_type == _FORMULA and len(body) >= 14:
            row_index, column_index, _, result = struct.unpack_from("<3H8s", body)
            if result not in _PLACEHOLDERS:
                return {}
            if row_index >= header_row:
                first_rows.setdefault(column_index, row_index + 1)
    return first_rows


def _widen_to_utf16(compressed_text: bytes) -> bytes:
    return compressed_text.decode("latin-1").encode("utf-16-le")


def _read_records(stream: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield the type and body of each record from `offset` to the next EOF record."""
    while offset + 4 <= len(stream):
        record_type, length = struct.unpack_from("<2H", stream, offset)
        if record_type == _EOF:
            return
        yield record_type, stream[offset + 4 : offset + 4 + length]
        offset += 4 + length
