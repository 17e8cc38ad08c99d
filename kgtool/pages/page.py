"""Templates into one HTML file. Every value is escaped, and the page may load nothing."""

from pathlib import Path

import jinja2

from kgtool.evaluation.score_text import TOO_FEW, score_cells, span
from kgtool.stored import replacing
from kgtool.text_table import percent


def write_page(path: Path, template: str, **values: object) -> None:
    """Write the HTML file ``path``, from the ``template`` with these ``values``, all escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kgtool.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": percent, "thousands": "{:,}".format}
    environment.globals |= {"score_cells": score_cells, "span": span, "too_few": TOO_FEW}
    with replacing(path.resolve()) as scratch:
        scratch.write_text(environment.get_template(template).render(values), encoding="utf-8")
