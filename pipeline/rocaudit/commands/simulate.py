"""The `simulate` command: run the error-rate study and write its run directory."""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rocaudit.analyses.simulation.tables import RatioResult, build_study_tables, simulate_ratio
from rocaudit.charts.renderer import ChartRenderer
from rocaudit.config.groups.report import ReportOptions
from rocaudit.errors import InputError, render_options_as_keywords
from rocaudit.messages import OptionName
from rocaudit.report import renderer
from rocaudit.run_store.manifest import Manifest
from rocaudit.run_store.writer import write_run
from rocaudit.stats import simulation
from rocaudit.storage.paths import StoragePath, convert_to_public_path, resolve_path
lazy from rocaudit.analyses.simulation.charts import build_study_charts

_MAX_DRAWS = 20_000_000
_SECTIONS = ("study/summary", "study/auc", "study/errors", "sections/provenance")


@dataclass(frozen=True)
class Study:
    """The result of `rocaudit.simulate`."""

    design: dict[str, Any]
    ratios: tuple[RatioResult, ...]
    tables: Mapping[str, pl.DataFrame]

    @render_options_as_keywords()
    def write(self, out: str | os.PathLike[str] = "reports", pdf: bool = True) -> Path | StoragePath:
        """Write a new run directory under `out`, and return its path."""
        manifest = Manifest(
            command="simulate", name="error-rate-study", as_of=datetime.date.today(), settings=self.design
        )
        report_options, chart_renderer = ReportOptions(), ChartRenderer(build_study_charts(self.ratios))

        def render_page(run: Manifest, paged: bool) -> str:
            return renderer.render_document(
                _SECTIONS, report_options, chart_renderer, paged, run=run, study=self, title="AUC versus error rate"
            )

        return convert_to_public_path(
            write_run(resolve_path(out), manifest, self.tables, render_page, report_options, pdf)
        )


def run_study(ratio: tuple[float, ...], predictors: str | None, datasets: int, thresholds: int, seed: int) -> Study:
    if datasets * thresholds > _MAX_DRAWS:
        raise InputError(t"{OptionName('datasets')} times {OptionName('thresholds')} may be at most {_MAX_DRAWS:,}.")
    positive_counts = dict.fromkeys(round(share * simulation.CASE_COUNT) for share in ratio)
    ratios = tuple(
        simulate_ratio(positive_count, predictors, datasets, thresholds, seed) for positive_count in positive_counts
    )
    design = {
        "ratio": ratio,
        "predictors": predictors,
        "datasets": datasets,
        "thresholds": thresholds,
        "seed": seed,
    }
    return Study(design, ratios, build_study_tables(ratios))
