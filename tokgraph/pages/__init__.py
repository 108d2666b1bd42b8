"""HTML and SVG from the templates in this folder. Everything put into them is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tokgraph.base.wording import count, percent
from tokgraph.pages.arcs import draw_arcs

_TEMPLATES = Environment(
    loader=PackageLoader("tokgraph", "pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"counted": count, "percent": percent}
_TEMPLATES.globals["draw_arcs"] = draw_arcs


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)
