"""Read JSON Lines: one object per line. A key that is absent from a line is a missing value."""

import json
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from rocaudit.errors import InputError
from rocaudit.sources.base import ReadOptions, Source, StorageType
from rocaudit.sources.fields import Field
from rocaudit.sources.files.format_detection import COMMENT_OR_FENCE
from rocaudit.sources.files.text_file import TextFile
from rocaudit.sources.nested import KeyTree, extract_values, list_column_paths, merge_keys
from rocaudit.sources.python_values import build_series
from rocaudit.storage.stored_file import StoredFile

_DECODER = msgspec.json.Decoder(dict[str, Any])


class JsonLinesFile(Source):
    def __init__(self, file: StoredFile, read_options: ReadOptions) -> None:
        self.name, self.read_options = file.name, read_options
        self._file = TextFile(file, read_options.encoding)
        # A key may first appear on the last line, so listing the columns takes a full pass.
        keys: dict[str, Any] = {}
        key_tree: KeyTree = {}
        self.row_count = 0
        for first_line, block in self._iterate_blocks():
            if rows := _decode_records(block, list(keys), allow_unknown_keys=False):
                keys.update(zip(list(keys), msgspec.structs.astuple(rows[-1])))
            else:
                rows = self._decode_objects(first_line, block)
                for record in rows:
                    keys.update(record)
            if block.count(b"{") > len(rows):  # some row may have a nested object
                for row in rows:
                    merge_keys(
                        key_tree, row if isinstance(row, dict) else dict(zip(keys, msgspec.structs.astuple(row)))
                    )
            self.row_count += len(rows)
        if self.row_count == 1 and all(isinstance(value, dict | list) for value in keys.values()):
            raise InputError(
                f"{self.name}: this is one JSON document, not one row per line. Convert it to JSON Lines or CSV."
            )
        self._paths = list_column_paths([(key, key_tree.get(key, {})) for key in keys], dict.items)
        self.columns = [path.name for path in self._paths]

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        paths = {field.alias: self._paths[self.get_column_index(field.column)] for field in fields}
        root_key_by_alias = {alias: self.columns[path.root_index] for alias, path in paths.items()}
        keys = list(dict.fromkeys(root_key_by_alias.values()))
        for first_line, block in self._iterate_blocks():
            if rows := _decode_records(block, keys, allow_unknown_keys=True):
                cells = {key: list(map(attrgetter(name), rows)) for key, name in zip(keys, rows[0].__struct_fields__)}
            else:
                objects = self._decode_objects(first_line, block)
                cells = {key: [record.get(key) for record in objects] for key in keys}
            yield pl.DataFrame(
                {
                    alias: build_series(extract_values(cells[key], paths[alias].keys))
                    for alias, key in root_key_by_alias.items()
                }
            )

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return {path.name: StorageType.STRUCT for path in self._paths if path.is_parent}

    def _iterate_blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield the number of each block's first line, and the block."""
        line_number = 1
        for block in self._file.iterate_blocks(0):
            yield line_number, block
            line_number += _count_line_ends(block)

    def _decode_objects(self, first_line: int, block: bytes) -> list[dict[str, Any]]:
        lines = enumerate(block.splitlines(), first_line)
        return [self._decode_object(line, line_number) for line_number, line in lines if line.strip()]

    def _decode_object(self, line: bytes, line_number: int) -> dict[str, Any]:
        try:
            return _DECODER.decode(line)
        except ValueError, RecursionError:
            pass
        try:
            # Python's json module writes NaN, which is not valid JSON and which msgspec rejects.
            value = json.loads(line)
        except ValueError, RecursionError:
            value = None
        if COMMENT_OR_FENCE.match(line):
            raise InputError(
                f"{self.name}, line {line_number:,}: this is a comment or a code fence, "
                "which JSON Lines does not allow. Delete each such line."
            )
        if not isinstance(value, dict):
            raise InputError(
                f"{self.name}, line {line_number:,}: this is not one complete JSON object. "
                "Correct the line, or convert the file to JSON Lines, Parquet or CSV."
            )
        return value


def _decode_records(block: bytes, keys: list[str], allow_unknown_keys: bool) -> list[Any]:
    """Decode `block` into structs with a field for each of `keys`. Return [] if it must be decoded line by line."""
    names = {f"key_{index}": key for index, key in enumerate(keys)}
    try:
        record_type = msgspec.defstruct(
            "Record",
            [(name, Any, None) for name in names],
            rename=names,
            forbid_unknown_fields=not allow_unknown_keys,
            gc=False,
        )
        rows: list[Any] = msgspec.json.Decoder(record_type).decode_lines(block)
    except ValueError, RecursionError:
        return []
    return rows if len(rows) == _count_line_ends(block.rstrip()) + 1 else []


def _count_line_ends(block: bytes) -> int:
    return block.count(b"\n") or block.count(b"\r")
