"""The report: one HTML page that needs nothing else, drawn from a summary."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from prosf_jax.data.schema.describing import rounded
from prosf_jax.report import cells, charts


def render(template: str, summary: object) -> str:
    pages = Environment(
        loader=PackageLoader("prosf_jax.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda share: f"{100 * share:.1f}"
    pages.filters["cell"] = lambda value: value if isinstance(value, str) else rounded(value, 4)
    pages.filters["zip"] = zip
    pages.globals |= {"charts": charts, "cells": cells}
    return pages.get_template(template).render(summary=summary)
