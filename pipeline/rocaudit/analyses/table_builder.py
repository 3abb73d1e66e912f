"""Build result tables in dependency order, with one pass over each score and breakdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Tables
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.results.schema import TableSchema


class TableBuilder:
    """Runs the analyses that produce or contribute to `table_names`, and the analyses that those require.

    Tables are returned in the order of `analyses`, whatever the order in which they were built.
    """

    def __init__(self, analyses: Sequence[Analysis], table_names: Iterable[str]) -> None:
        self._analyses = analyses
        self.requested_tables = self._add_required_tables(frozenset(table_names))
        self._execution_order = list(self._sort_by_dependency())

    def _find_writers(self, table_names: Iterable[str]) -> set[int]:
        """Return the index of each analysis that produces or contributes to one of `table_names`."""
        names = set(table_names)
        return {index for index, analysis in enumerate(self._analyses) if names & _get_output_names(analysis)}

    def _add_required_tables(self, table_names: frozenset[str]) -> frozenset[str]:
        writers = self._find_writers(table_names)
        expanded = table_names.union(*(_get_names(self._analyses[index].requires) for index in writers))
        return table_names if expanded == table_names else self._add_required_tables(expanded)

    def _sort_by_dependency(self) -> Iterator[int]:
        """Yield analysis indices, dependencies first and otherwise ascending. Raise CycleError on a cycle."""
        writers = self._find_writers(self.requested_tables)
        sorter = TopologicalSorter[int]()
        for index in writers:
            analysis = self._analyses[index]
            targets = _get_names(contribution.schema for contribution in analysis.contributes)
            producers = {other for other in writers if targets & _get_names(self._analyses[other].produces)}
            sorter.add(index, *(producers | self._find_writers(_get_names(analysis.requires))) - {index})
        sorter.prepare()
        ready: list[int] = []
        while sorter.is_active():
            index, *ready = sorted([*ready, *sorter.get_ready()])
            yield index
            sorter.done(index)

    def build_tables(self, context: AnalysisContext, binned_scores: Iterable[BinnedScores]) -> Tables:
        """Run the breakdown builders on each of `binned_scores`, and then the dataset builders."""
        parts = defaultdict(list)
        for binned in binned_scores:
            for name, rows in self._run_phase(context, {}, binned).items():
                parts[name].append(rows)
        return self._run_phase(context, {name: pl.concat(rows, how="diagonal") for name, rows in parts.items()})

    def _run_phase(self, context: AnalysisContext, earlier: Tables, binned: BinnedScores | None = None) -> Tables:
        """Return `earlier` with the tables of the breakdown builders for `binned` or, if None, the dataset builders."""
        tables, output_names = dict(earlier), {}
        for index in self._execution_order:
            analysis = self._analyses[index]
            required = {name: tables[name] for name in _get_names(analysis.requires) if name in tables}
            outputs = _run_builder(analysis, replace(context, tables=required), binned)
            tables |= _merge_outputs(analysis, outputs, tables)
            output_names[index] = list(outputs)
        names = [*earlier, *(name for index in sorted(output_names) for name in output_names[index])]
        return {name: tables[name] for name in names if name in tables}


def _get_names(schemas: Iterable[TableSchema]) -> set[str]:
    return {schema.name for schema in schemas}


def _get_output_names(analysis: Analysis) -> set[str]:
    return _get_names([*analysis.produces, *(contribution.schema for contribution in analysis.contributes)])


def _run_builder(analysis: Analysis, context: AnalysisContext, binned: BinnedScores | None) -> Tables:
    if binned:
        return analysis.build_breakdown_tables(binned, context) if analysis.build_breakdown_tables else {}
    return analysis.build_tables(context) if analysis.build_tables else {}


def _merge_outputs(analysis: Analysis, outputs: Tables, tables: Mapping[str, pl.DataFrame]) -> Tables:
    """Return `outputs` with each contribution merged into its table. Raise ValueError for an undeclared table."""
    if undeclared := outputs.keys() - _get_output_names(analysis):
        raise ValueError(f"Analysis {analysis.title!r} must declare {sorted(undeclared)} in produces or contributes.")
    merged = dict(outputs)
    for contribution in analysis.contributes:
        name = contribution.schema.name
        if name in merged and (table := contribution.merge_into(tables.get(name), merged.pop(name))) is not None:
            merged[name] = table
    return merged
