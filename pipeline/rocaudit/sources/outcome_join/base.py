"""The base class of sources that are joined to their outcomes, locally or in the database."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from rocaudit.config.settings import SampleOptions
from rocaudit.sources.base import Source, StorageType
from rocaudit.sources.fields import Field, cast_to_category
from rocaudit.sources.fingerprint import Fingerprint, InputRecord
from rocaudit.sources.outcome_join.columns import JoinColumns
from rocaudit.sources.outcome_join.key_validation import JoinStatistics


class JoinSource(Source):
    """One row for each score. `columns` lists only the score table's, so no feature pattern matches an outcome."""

    join_statistics: JoinStatistics | None = None  # known once the join has run

    def __init__(
        self, join_columns: JoinColumns, settings: SampleOptions, as_of: datetime.date, fingerprinted: bool
    ) -> None:
        self.join_columns, self.settings, self.as_of = join_columns, settings, as_of
        self.name, self.columns, self.read_options = (
            join_columns.name,
            join_columns.scores.columns,
            join_columns.scores.read_options,
        )
        self.row_count, self.skipped_inputs = join_columns.scores.row_count, join_columns.scores.skipped_inputs
        self.all_partition_keys = join_columns.scores.all_partition_keys
        self.where_dialect, self.database_names = join_columns.scores.where_dialect, join_columns.scores.database_names
        self.outcomes_fingerprint = (
            Fingerprint(join_columns.outcomes) if fingerprinted and join_columns.outcomes else None
        )
        self._is_hashed = False

    def has_column(self, name: str) -> bool:
        return self.join_columns.has_column(name)

    def get_column_index(self, name: str) -> int:
        return self.join_columns.get_column_index(name)

    def resolve_column(self, name: str) -> str:
        return self.join_columns.resolve_column(name)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return self.join_columns.scores.get_storage_types()

    def get_concatenated_files(self) -> Sequence[Source]:
        return self.join_columns.scores.get_concatenated_files()

    def get_string_columns(self) -> Sequence[str]:
        return self.join_columns.scores.get_string_columns()

    def list_files(self) -> list[tuple[Path, Source]]:
        return self.join_columns.scores.list_files()

    def verify_unchanged(self) -> None:
        for side in filter(None, (self.join_columns.scores, self.join_columns.outcomes)):
            side.verify_unchanged()

    def read_outcome_rows(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Yield the validated batches of the outcomes, in types that every database accepts."""
        assert self.join_columns.outcomes
        batches: Iterable[pl.DataFrame] = self.join_columns.outcomes.read_fields(fields)
        if self.outcomes_fingerprint and not self._is_hashed:
            self._is_hashed = True
            batches = self.outcomes_fingerprint.hash_batches(batches)
        for batch in batches:
            yield cast_to_portable_types(batch, fields)


def find_owning_tables(source: Source, columns: Sequence[str]) -> Iterator[tuple[Source, list[str]]]:
    """Yield `source`, or each side of a join, with those of `columns` that it provides."""
    if not isinstance(source, JoinSource):
        yield source, list(columns)
        return
    outcome_columns = [column for column in columns if source.join_columns.is_outcome_column(column)]
    yield source.join_columns.scores, [column for column in columns if column not in outcome_columns]
    if source.join_columns.outcomes:
        yield source.join_columns.outcomes, outcome_columns


def cast_to_portable_types(batch: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    """Select `fields`, with numbers as floats, integer ids as Int64 and everything else as strings."""
    columns = []
    for field in fields:
        values = batch[field.alias]
        is_integer_id = field.is_identity and values.dtype.is_integer() and values.dtype not in (pl.UInt64, pl.Int128)
        if is_integer_id:
            columns.append(values.cast(pl.Int64))
        elif values.dtype == pl.Date and field.is_category:
            columns.append(cast_to_category(values, field).cast(pl.String))  # formats each distinct date once
        else:
            columns.append(values.cast(pl.Float64 if field.is_number else pl.String))
    return pl.DataFrame(columns)


def create_empty_frame(fields: Sequence[Field]) -> pl.DataFrame:
    return cast_to_portable_types(pl.DataFrame(schema={field.alias: pl.Null for field in fields}), fields)


class JoinFingerprint(Fingerprint):
    """The fingerprint of the scores, followed by that of the outcomes."""

    def __init__(self, source: JoinSource) -> None:
        super().__init__(source.join_columns.scores)
        self._join_source = source

    def build_input_records(self, rows: int, counts: str) -> list[InputRecord]:
        records = super().build_input_records(rows, counts)
        outcomes, statistics = self._join_source.outcomes_fingerprint, self._join_source.join_statistics
        if outcomes and statistics:
            outcome_records = outcomes.build_input_records(statistics.n_outcomes, counts)
            records += [replace(record, name=f"{record.name} (outcomes)") for record in outcome_records]
        return records
