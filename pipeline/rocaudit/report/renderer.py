"""Render the Jinja templates, which the HTML page and the PDF share."""

import base64
import hashlib
import mimetypes
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from rocaudit import formatting
from rocaudit.charts.fonts import FONT_FAMILIES
from rocaudit.charts.renderer import ChartRenderer, encode_data_uri
from rocaudit.config.groups.report import ReportOptions
from rocaudit.errors import InputError
from rocaudit.report.sandbox import Sandbox

_LOGO_TYPES = ("image/png", "image/jpeg", "image/svg+xml")
_MAX_LOGO_BYTES = 2_000_000
# The templates' `say` variable. Users' copies of the templates depend on these keys.
_TEMPLATE_FORMATTERS = frozendict(
    figure=formatting.format_number,
    signed=formatting.format_signed,
    count=formatting.format_count,
    percent=formatting.format_percent,
    rate=formatting.format_rate,
    significant=formatting.format_significant,
    cut_off=formatting.format_cutoff,
    p_value=formatting.format_p_value,
    p_phrase=formatting.format_p_relation,
    interval=formatting.format_interval,
    threshold=formatting.format_threshold,
    level=formatting.format_level,
    shortened=formatting.truncate_text,
    segment=formatting.format_segment,
    place=formatting.format_scope,
    reading=formatting.format_interpretation,
    dated=formatting.format_dated_sql,
    UNDEFINED=formatting.UNDEFINED,
    MISSING_SEGMENT=formatting.MISSING_SEGMENT,
    EVERY_SEGMENT=formatting.EVERY_SEGMENT,
)
_STYLE_SHEETS = ("report.css", "blocks.css")


def _get_environment(directory: str | None) -> jinja2.Environment:
    """Return the environment for `directory`. Only the built-in one is cached, as user templates can change between
    runs.
    """
    if directory is None:
        return _load_cached_environment(None)
    return _load_environment(directory)


def _load_environment(directory: str | None) -> jinja2.Environment:
    builtin_loader = jinja2.FileSystemLoader(str(files("rocaudit.report_templates")))
    loaders = [jinja2.FileSystemLoader(directory)] if directory else []
    # Only user templates need the sandbox, which slows the rendering of long tables.
    environment_class = Sandbox if directory else jinja2.Environment
    return create_html_environment(
        jinja2.ChoiceLoader([*loaders, builtin_loader, jinja2.PrefixLoader({"builtin": builtin_loader})]),
        environment_class,
    )


def create_html_environment(
    loader: jinja2.BaseLoader, environment_class: type[jinja2.Environment] = jinja2.Environment
) -> jinja2.Environment:
    environment = environment_class(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.globals["say"] = _TEMPLATE_FORMATTERS
    return environment


_load_cached_environment = cache(_load_environment)


def validate_report_options(report_options: ReportOptions) -> None:
    """Raise InputError if the logo is invalid, or if the template directory is missing or has a syntax error."""
    _load_logo(report_options)
    if not report_options.templates:
        return
    if not Path(report_options.templates).is_dir():
        raise InputError(f"report.templates: directory {report_options.templates} does not exist.")
    for name in jinja2.FileSystemLoader(report_options.templates).list_templates():
        try:
            if name.endswith(".html"):
                _get_environment(report_options.templates).get_template(name)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"report.templates: {name}, line {error.lineno}: {error.message}") from None


def _load_logo(report_options: ReportOptions) -> str | None:
    if not report_options.logo:
        return None
    path, media_type = Path(report_options.logo), mimetypes.guess_type(report_options.logo)[0]
    if not path.is_file() or media_type not in _LOGO_TYPES or path.stat().st_size > _MAX_LOGO_BYTES:
        raise InputError(f"report.logo: {path} must be a PNG, JPEG or SVG file of up to 2 MB.")
    return encode_data_uri(media_type, path.read_bytes())


def render_document(
    sections: Sequence[str], report_options: ReportOptions, chart_renderer: ChartRenderer, paged: bool, **context: Any
) -> str:
    """Return the complete HTML document, omitting sections that render as blank."""
    environment = _get_environment(report_options.templates)
    script = _read_template_source("report.js", environment).replace("\r\n", "\n")
    context |= {"look": report_options, "pictures": chart_renderer, "paged": paged, "logo": _load_logo(report_options)}
    try:
        rendered = [_render_section(name, environment, context) for name in sections]
        return environment.get_template("page.html").render(
            context,
            sections=[section for section in rendered if section["html"].strip()],
            style=Markup("\n".join(_read_template_source(name, environment) for name in _STYLE_SHEETS)),
            families=Markup(FONT_FAMILIES),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    except jinja2.TemplateError as error:
        if not report_options.templates:
            raise
        raise InputError(f"report.templates: {error}.") from None


def _read_template_source(name: str, environment: jinja2.Environment) -> str:
    assert environment.loader
    return environment.loader.get_source(environment, name)[0]


def _render_section(name: str, environment: jinja2.Environment, context: dict[str, Any]) -> dict[str, Any]:
    """Render section `name`. In a validation, prepend its findings, so that links resolve even in a user template."""
    section = Path(name).name
    # An analysis without a section template falls back to its evidence template, for the overall rows.
    body = environment.select_template([f"{name}.html", f"evidence/{section}.html"]).make_module(context)
    html = Markup(body)
    if "view" in context:
        html = Markup(environment.get_template("opening.html").render(context, section=section)) + html
    return {"id": section, "title": getattr(body, "heading", section.capitalize()), "html": html}
