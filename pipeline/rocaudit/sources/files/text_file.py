"""Read a plain or compressed text file as lines, or as blocks of complete lines."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO

import webencodings

from rocaudit import limits
from rocaudit.errors import InputError
from rocaudit.messages import Message, OptionName
from rocaudit.sources.files.compression import detect_compression, open_decompressed
from rocaudit.storage.stored_file import StoredFile

BLOCK_BYTES = 6 << 20
ENCODING_HINT = Message(t"Name its encoding with {OptionName('encoding')}, such as cp1252 or utf-16-le.")
_MAX_HEAD_LENGTH = 1 << 20  # `read_first_lines` stops after this many characters
_LINE_CHUNK_BYTES = 1 << 16


class TextFile:
    def __init__(self, file: StoredFile, encoding: str | None) -> None:
        self._file, self.name = file, file.name
        self.encoding = encoding or "utf-8"  # a byte-order mark overrides it once the file is first decoded
        self._default_encoding = webencodings.Encoding(self.encoding, codecs.lookup(self.encoding))

    def read_lines(self) -> Iterator[str]:
        """Yield the decoded lines with their line endings."""
        for block in self._decode_blocks(_LINE_CHUNK_BYTES):
            yield from io.StringIO(block, newline="")

    def read_first_lines(self, max_line_count: int) -> list[str]:
        lines: list[str] = []
        length = 0
        for line in islice(self.read_lines(), max_line_count):
            lines.append(line)
            length += len(line)
            # Always read four lines, so that a long title cannot hide the header.
            if length >= _MAX_HEAD_LENGTH and len(lines) >= 4:
                break
        return lines

    def iterate_blocks(self, skipped_line_count: int) -> Iterator[bytes]:
        """Yield UTF-8 blocks of complete lines, after the first `skipped_line_count` lines.

        A local, uncompressed UTF-8 file is not decoded, so the caller must validate its blocks.
        """
        header = self._read_header(skipped_line_count)
        if header.endswith("\n") and self._is_uncompressed_utf8():
            yield from self._iterate_raw_blocks(header.count("\n"))
            return
        skipped_length = len(header)
        for block in self._decode_blocks(BLOCK_BYTES):
            if skipped_length < len(block):
                yield block[skipped_length:].encode()
            skipped_length = max(skipped_length - len(block), 0)

    def read_header_bytes(self, line_count: int) -> bytes | None:
        """Return the stored bytes of the first `line_count` lines, if they are UTF-8 and end in a line feed."""
        header = self._read_header(line_count)
        if self.encoding != "utf-8" or not header.endswith("\n"):
            return None
        with open_decompressed(self._file) as stream:
            return b"".join(islice(stream, header.count("\n")))

    def _read_header(self, line_count: int) -> str:
        return "".join(islice(self.read_lines(), line_count))

    def _decode_blocks(self, chunk_size: int) -> Iterator[str]:
        """Decode the file strictly, and yield blocks of whole lines."""
        remainder = ""
        with open_decompressed(self._file) as stream:
            try:
                chunks = iter(partial(stream.read, chunk_size), b"")
                decoded_chunks, encoding = webencodings.iter_decode(chunks, self._default_encoding, errors="strict")
                self.encoding = encoding.name
                for text in decoded_chunks:
                    text = remainder + text
                    # A final carriage return may be the first half of a CRLF.
                    end = text.rfind("\n") + 1
                    end = text.rfind("\r", end, -1) + 1 or end
                    remainder = text[end:]
                    self._validate_line_length(len(remainder))
                    if end:
                        yield text[:end]
            except UnicodeDecodeError as error:
                line_number = _get_line_number(stream, stream.tell() - len(error.object) + error.start)
                raise InputError(
                    t"{self.name}, line {line_number:,}: this is not {error.encoding} text. {ENCODING_HINT}"
                ) from None
        if remainder:
            yield remainder

    def _is_uncompressed_utf8(self) -> bool:
        """Return whether this is a local file whose bytes need no decompression or transcoding."""
        if self.encoding != "utf-8" or not self._file.is_local:
            return False
        with self._file.open() as stream:
            return not detect_compression(stream.read(16))

    def _iterate_raw_blocks(self, skipped_line_feeds: int) -> Iterator[bytes]:
        """Yield the stored bytes in blocks. Locating each block's end before reading it avoids a copy."""
        with self._file.open() as stream:
            start = sum(map(len, islice(stream, skipped_line_feeds)))
            while True:
                stream.seek(start + BLOCK_BYTES)
                remainder_length = len(stream.readline(limits.MAX_LINE_LENGTH))
                self._validate_line_length(remainder_length)
                stream.seek(start)
                block = stream.read(BLOCK_BYTES + remainder_length)
                if not block:
                    return
                start += len(block)
                yield block

    def _validate_line_length(self, length: int) -> None:
        if length >= limits.MAX_LINE_LENGTH:
            raise InputError(f"{self.name}: a line is longer than the limit of {limits.MAX_LINE_LENGTH:,} characters.")


def _get_line_number(stream: IO[bytes], offset: int) -> int:
    """Return the number of the line that contains the byte at `offset`."""
    stream.seek(0)
    return 1 + sum(
        stream.read(min(BLOCK_BYTES, offset - start)).count(b"\n") for start in range(0, offset, BLOCK_BYTES)
    )
