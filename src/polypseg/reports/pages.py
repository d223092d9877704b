"""Filling the HTML templates."""

import base64
import hashlib
import os
from functools import cache
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from polypseg.tables import show
from polypseg.times import clock


def data_url(content: bytes, kind: str = "image/jpeg") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def link(path: str) -> str:
    """A relative path as a URL, whatever its characters."""
    return quote(os.fsencode(path))


def _script_hash(name: str) -> str:
    """How a page's policy names the one script that may run in it."""
    digest = hashlib.sha256(_environment().get_template(name).render().encode()).digest()
    return f"sha256-{base64.b64encode(digest).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(loader=PackageLoader("polypseg.reports"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"show": show, "clock": clock, "data_url": data_url, "link": link}
    environment.globals["script_hash"] = _script_hash
    return environment


def page(template: str, **values: Any) -> str:
    # A file name that is not valid text must not stop the page from being saved.
    return _environment().get_template(template).render(values).encode(errors="replace").decode()
