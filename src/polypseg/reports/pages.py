"""Filling the HTML templates."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from polypseg.reports.tables import show


def data_url(content: bytes, kind: str = "image/jpeg") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def clock(seconds: float) -> str:
    """Minutes, seconds and tenths: 83.25 is "1:23.2"."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


@cache
def _environment() -> Environment:
    environment = Environment(loader=PackageLoader("polypseg.reports"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"show": show, "clock": clock, "data_url": data_url}
    return environment


def page(template: str, **values: Any) -> str:
    # A file name that is not valid text must not stop the page from being saved.
    return _environment().get_template(template).render(values).encode(errors="replace").decode()
