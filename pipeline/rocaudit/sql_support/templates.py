"""The Jinja environment for the SQL templates in `sql/`."""

from functools import cache
from importlib.resources import files

import jinja2


@cache
def get_template_environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files("rocaudit.sql") / name).read_text(encoding="utf-8")),
        trim_blocks=True,
        lstrip_blocks=True,
    )
