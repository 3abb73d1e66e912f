"""The charts' matplotlib rcParams, applied for one chart at a time and then restored."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib

from rocaudit.charts.model import GRID, INK, MUTED

_STYLE: dict[Any, Any] = {
    "font.family": "DejaVu Sans",  # bundled with matplotlib, so text metrics are the same on every machine
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "rocaudit",
}
# These groups are reset to matplotlib's defaults, so that the host program's theme does not affect a report.
_STYLE_GROUPS = (
    *("axes", "figure", "font", "grid", "hatch", "legend", "lines", "markers"),
    *("patch", "path", "savefig", "svg", "text", "xtick", "ytick"),
)
_DEFAULTS = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key.split(".")[0] in _STYLE_GROUPS}
_TARGET_PARAMS: dict[Any, Any] = _DEFAULTS | dict(dict.items(matplotlib.RcParams(_STYLE)))

# rcParams is process-wide and not thread-safe.
_style_lock = threading.RLock()


@contextmanager
def apply_chart_style() -> Iterator[None]:
    """Apply the chart style. Unlike `rc_context`, restore only the changed keys, preserving other threads' changes."""
    params = matplotlib.rcParams
    with _style_lock:
        host_values = {key: params[key] for key, target in _TARGET_PARAMS.items() if params[key] != target}
        try:
            params.update({key: _TARGET_PARAMS[key] for key in host_values})
            yield
        finally:
            params.update({key: value for key, value in host_values.items() if params[key] == _TARGET_PARAMS[key]})
