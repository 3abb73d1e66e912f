"""The `portfolio` table, and the overview's two files."""

import datetime
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import polars as pl

from rocaudit.messages import OptionName
from rocaudit.results.model_status import ModelStatus
from rocaudit.run_store.output_paths import check_output_file
from rocaudit.run_store.portfolio import PortfolioQuery, load_model_statuses
from rocaudit.run_store.publishing import validate_writable
from rocaudit.storage.atomic_write import write_atomically
from rocaudit.storage.paths import LocalPath, ObjectStorePath, StoragePath, resolve_path
lazy from rocaudit.report.pdf import render_pdf
lazy from rocaudit.report.portfolio import render_overview

OVERVIEW_STEM = "overview"
_TREND_LETTERS = {"green": "G", "amber": "A", "red": "R", "grey": "-"}
_MAX_TREND_LETTERS = 14
_SCHEMA = pl.Schema(
    {
        "name": pl.String,
        "as_of": pl.Date,
        "light": pl.String,
        "light_before": pl.String,
        "since": pl.Date,
        "auc": pl.Float64,
        "psi": pl.Float64,
        "findings": pl.Int64,
        "overdue": pl.Boolean,
        "failed": pl.Boolean,
        "new_findings": pl.Int64,
        "trend": pl.String,
        "gauc": pl.Float64,
        "error": pl.String,
        "run": pl.String,
    }
)


def run_portfolio(directory: str, query: PortfolioQuery, report: str | None, pdf: bool) -> pl.DataFrame:
    output_directory = resolve_path(directory, "FOLDER")
    models = load_model_statuses(output_directory, query)
    if report:
        _write_overview(models, output_directory, resolve_path(report, OptionName("report")), query.date, pdf)
    return pl.DataFrame([_build_row(model, output_directory) for model in models], _SCHEMA)


def _build_row(model: ModelStatus, output_directory: StoragePath) -> dict[str, object]:
    row = {"name": model.name, "overdue": model.overdue, "failed": model.error is not None, "error": model.error}
    if not model.newest:
        return dict(row)
    return {
        **row,
        "as_of": model.newest.as_of,
        "light": model.light,
        "light_before": model.light_before,
        "since": model.since,
        "auc": model.newest.headline.auc,
        "psi": model.newest.headline.psi,
        "gauc": model.newest.headline.gauc,
        "findings": model.findings.height,
        "new_findings": model.new_findings,
        "trend": "".join(_TREND_LETTERS[summary.light] for summary in model.trend[-_MAX_TREND_LETTERS:]),
        "run": str(output_directory / model.name / model.newest.run),
    }


def _write_overview(
    models: Sequence[ModelStatus], output_directory: StoragePath, directory: StoragePath, date: datetime.date, pdf: bool
) -> None:
    validate_writable(directory, OptionName("report"))
    if isinstance(directory, LocalPath):
        for suffix in ("html", "pdf"):
            check_output_file(OptionName("report"), str(directory / f"{OVERVIEW_STEM}.{suffix}"), {})
    link_prefix = _build_relative_link(output_directory, directory)

    def build_html_link(model: ModelStatus, run: str) -> str:
        return f"{link_prefix}/{quote(model.name)}/{quote(run)}/report.html"

    def build_pdf_link(model: ModelStatus, run: str) -> str:
        if model.has_pdf and run == model.trend[-1].run:
            return build_html_link(model, run).removesuffix("html") + "pdf"
        return build_html_link(model, run)

    documents = {"html": render_overview(models, date, build_html_link).encode()}
    if pdf:
        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        documents["pdf"] = render_pdf(render_overview(models, date, build_pdf_link), [], now)
    for suffix, content in documents.items():
        write_atomically(directory / f"{OVERVIEW_STEM}.{suffix}", content)


def _build_relative_link(output_directory: StoragePath, start_directory: StoragePath) -> str:
    """Return a link from `start_directory` to `output_directory`, relative if possible so that both can be moved."""
    if isinstance(output_directory, ObjectStorePath):
        if isinstance(start_directory, ObjectStorePath) and start_directory.bucket_uri == output_directory.bucket_uri:
            return quote(posixpath.relpath(f"/{output_directory.path}", f"/{start_directory.path}"))
        return quote(output_directory.uri, safe=":/@")
    target = Path(output_directory.resolve_links())
    if isinstance(start_directory, LocalPath) and target.drive == Path(start_directory.resolve_links()).drive:
        return quote(Path(os.path.relpath(target, start_directory.resolve_links())).as_posix())
    return target.as_uri()
