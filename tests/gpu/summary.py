"""The table that ends a stage."""

from collections.abc import Iterable
from typing import Any

from machine import GIB

# Each heading's key in a part's report, and its unit.
COLUMNS = {"s/step": ("step_seconds", 1), "first step at": ("first_step_at_seconds", 1), "job s": ("job_seconds", 1),
           "forecast GiB": ("forecast_bytes", GIB), "peak GiB": ("peak_bytes", GIB), "determinism cost": ("determinism_cost", 1)}


def summary_table(reports: Iterable[dict[str, Any]]) -> list[str]:
    """Of the parts that measured something, or did not pass."""
    rows = [["part", "result", *COLUMNS, ""]]
    for report in sorted(reports, key=lambda each: each["name"]):
        figures = [f"{report[key] / unit:.3g}" if key in report else "" for key, unit in COLUMNS.values()]
        if any(figures) or report["result"] != "passed":
            rows.append([report["name"], report["result"], *figures, " ".join(report.get("problem", report.get("outcome", "")).split())[-200:]])
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] if len(rows) > 1 else []
