"""The report: one HTML page that needs nothing else, drawn from a summary."""

from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from prosf_jax.app import charts
from prosf_jax.data.rulebook import rounded
from prosf_jax.stress.findings import Audit

if TYPE_CHECKING:
    from prosf_jax.app.job import Summary


def _render(name: str, **values: object) -> str:
    pages = Environment(
        loader=PackageLoader("prosf_jax.app"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda share: f"{100 * share:.1f}"
    pages.filters["cell"] = lambda value: value if isinstance(value, str) else rounded(value, 4)
    pages.filters["zip"] = zip
    pages.globals["charts"] = charts
    return pages.get_template(name).render(values)


def audit_page(audit: Audit) -> str:
    return _render("audit.html", summary=audit)


def training_page(summary: "Summary") -> str:
    return _render("training.html", summary=summary)
