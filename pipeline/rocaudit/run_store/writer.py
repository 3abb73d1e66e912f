"""Write the contents of a run directory."""

import datetime
import io
import platform
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import msgspec
import polars as pl

from rocaudit.config.groups.report import ReportOptions
from rocaudit.exporters.excel import build_workbook
from rocaudit.exporters.export_limits import select_attached_tables
from rocaudit.exporters.sheet_block import Block
from rocaudit.exporters.tables import write_csv
from rocaudit.report.pdf import render_pdf
from rocaudit.results.schema import TableSchema
from rocaudit.run_store.listing import generate_run_id
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME, Manifest, StoredFileInfo, encode_manifest
from rocaudit.run_store.publishing import publish_run, validate_writable
from rocaudit.runtime.logging import log
from rocaudit.storage.paths import LocalPath, StoragePath

_LIBRARIES = (
    *("rocaudit", "polars", "numpy", "pyarrow", "duckdb", "scipy", "matplotlib", "jinja2", "weasyprint"),
    *("xlsxwriter", "python_calamine", "adbc_driver_postgresql", "sqlalchemy", "pyspark"),
    *("deltalake", "pyiceberg", "pyreadstat"),
)

# Takes the manifest (without file hashes) and whether to render for print.
type PageRenderer = Callable[[Manifest, bool], str]


def write_run(
    output_directory: StoragePath,
    manifest: Manifest,
    tables: Mapping[str, pl.DataFrame],
    render_page: PageRenderer,
    report_options: ReportOptions,
    pdf: bool,
    before_publish: Callable[[], None] | None = None,
    sheets: Mapping[str, Sequence[Block]] | None = None,
    schemas: Iterable[TableSchema] = (),
) -> StoragePath:
    """Write a new run under `output_directory` and return its path. `before_publish` may raise to abort it."""
    model_directory = output_directory / manifest.name
    validate_writable(model_directory)
    now = datetime.datetime.now(datetime.UTC)
    created = now.replace(microsecond=0)
    manifest = msgspec.structs.replace(
        manifest, run_id=generate_run_id(now), created=created, versions=_collect_library_versions()
    )
    log.info("Drawing the report")
    screen_html = render_page(manifest, False)
    print_html = render_page(manifest, True) if pdf else None

    def write_contents(directory: Path) -> None:
        (directory / "tables").mkdir(parents=True)
        # polars releases the GIL, so the tables are written while the workbook is built.
        with ThreadPoolExecutor(1) as executor:
            tables_future = executor.submit(_write_tables, directory / "tables", tables)
            title = f"{manifest.name} as of {manifest.as_of}: {manifest.run_id}"
            workbook = build_workbook(tables, report_options.accent, title, created, sheets, schemas)
            tables_future.result()
        (directory / "report.html").write_bytes(screen_html.encode())
        (directory / "results.xlsx").write_bytes(workbook)
        if print_html:
            log.info("Typesetting the PDF")
            attachments = [directory / "tables" / f"{name}.csv" for name in select_attached_tables(tables)]
            (directory / "report.pdf").write_bytes(render_pdf(print_html, attachments, created))
        _write_manifest(directory, manifest)
        if before_publish:
            before_publish()

    run_directory = model_directory / f"{manifest.as_of}_{manifest.run_id}"
    publish_run(run_directory, write_contents)
    return run_directory


def _write_tables(directory: Path, tables: Mapping[str, pl.DataFrame]) -> None:
    """Write each table as Parquet and as CSV."""
    for name, table in tables.items():
        # Write through Python's I/O, so that a full disk raises OSError.
        parquet = io.BytesIO()
        table.rechunk().write_parquet(parquet)
        (directory / f"{name}.parquet").write_bytes(parquet.getvalue())
        with (directory / f"{name}.csv").open("wb") as stream:
            write_csv(table, stream)


def _write_manifest(directory: Path, manifest: Manifest) -> None:
    """Write the manifest, with the hash of every other file."""
    files = {
        path.relative_to(directory).as_posix(): StoredFileInfo(
            LocalPath.from_path(path).compute_sha256(), path.stat().st_size
        )
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }
    (directory / MANIFEST_FILE_NAME).write_bytes(encode_manifest(msgspec.structs.replace(manifest, files=files)))


def _collect_library_versions() -> dict[str, str]:
    """Return the versions of Python and of each of `_LIBRARIES` that the run uses."""
    used_libraries = [name for name in _LIBRARIES if sys.modules.get(name)]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in used_libraries}
