"""Fill the manual's tables of settings and routes from the code.

    python scripts/docs/tables.py

A page asks for a table with the line `<!-- table: NAME -->`, where NAME is a class of settings or
`routes`. With --check nothing is written, and a table that is out of date is an error.
"""

import ast
import inspect
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args, get_origin

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from pydantic_settings import BaseSettings

from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.rest.app import create_app
from mammoqc_service.runtime.health import Health
from mammoqc_service.settings import Settings
from mammoqc_service.store.storage import Storage

PAGES = [
    Path(__file__).resolve().parents[2] / "docs/reference" / name
    for name in ("settings.md", "routes.md")
]
_TABLE = re.compile(r"<!-- table: (\w+) -->\n(?:\n[|#](?:(?!<!--).)*<!-- end -->\n)?", re.DOTALL)


def main() -> None:
    tables = {group.__name__: settings_table(group) for group in _groups_of_settings()}
    tables["routes"] = routes_tables()

    def fill(found: re.Match[str]) -> str:
        return f"<!-- table: {found[1]} -->\n\n{tables.pop(found[1])}\n\n<!-- end -->\n"

    for page in PAGES:
        text = _TABLE.sub(fill, page.read_text())
        if "--check" not in sys.argv:
            page.write_text(text)
        elif text != page.read_text():
            sys.exit(f"{page.name} is out of date. Run `python scripts/docs/tables.py`.")
    if tables:
        sys.exit(f"No page asks for the table of {', '.join(tables)}.")


def settings_table(group: type[BaseSettings]) -> str:
    rows = []
    for name, meaning in _documented_fields(group):
        field = group.model_fields[name]
        if choices := _choices(field.annotation):
            meaning += f" The choices are {_code(choices)}."
        rows.append((f"`{name.upper()}`", _default(field.default), meaning))
    return _table(("Name", "Default", "Meaning"), rows)


def routes_tables() -> str:
    app = _app()
    scopes = {route.name: _scopes(route) for route in iter_route_contexts(app.routes)}
    by_tag: dict[str, list[tuple[str, ...]]] = {}
    for path, operations in app.openapi()["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            does = operation.get("description") or sys.exit(f"{route} needs a docstring.")
            query = [one["name"] for one in operation.get("parameters", ()) if one["in"] == "query"]
            does += f" It takes {_code(query)}." if query else ""
            scope = scopes[operation["operationId"]] or "any" if "security" in operation else "none"
            by_tag.setdefault(operation["tags"][0], []).append((f"`{route}`", scope, does))
    return "\n\n".join(
        f"## {tag[0].upper()}{tag[1:]}\n\n{_table(('Route', 'Scope', 'What it does'), rows)}"
        for tag, rows in by_tag.items()
    )


def _groups_of_settings() -> list[type[BaseSettings]]:
    groups = [group for group in Settings.__bases__ if issubclass(group, BaseSettings)]
    if loose := Settings.model_fields.keys() - {n for group in groups for n in group.model_fields}:
        sys.exit(f"Move {', '.join(loose)} from Settings into one of its groups.")
    return groups


def _documented_fields(group: type[BaseSettings]) -> Iterator[tuple[str, str]]:
    """Each field, with the text that stands under it."""
    (definition,) = ast.parse(inspect.getsource(group)).body
    assert isinstance(definition, ast.ClassDef)
    for pair in pairwise([*definition.body, None]):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, text
            case ast.AnnAssign(ast.Name(name)), _:
                sys.exit(f"The setting {name} needs a docstring under it.")


def _choices(kind: Any) -> tuple[str, ...]:
    if get_origin(kind) is tuple:
        kind = get_args(kind)[0]
    return get_args(kind) if get_origin(kind) is Literal else ()


def _default(value: object) -> str:
    if value in (None, (), {}):
        return ""
    text = ",".join(value) if isinstance(value, tuple) else str(value)
    return f"`{text.lower() if isinstance(value, bool) else text}`"


def _app() -> FastAPI:
    with TemporaryDirectory() as folder:
        stop = threading.Event()
        storage = Storage(Settings.model_construct(data_dir=Path(folder)))
        return create_app(Intake(storage, lambda: None), Health({}, {}, stop), stop)


def _scopes(route: Any) -> str:
    """From the dependencies that `rest.common.allowed` made."""
    found: list[str] = []
    unread = [route.dependant] if getattr(route, "dependant", None) else []
    while unread:
        dependant = unread.pop()
        unread += dependant.dependencies
        if inspect.isfunction(dependant.call):
            found += inspect.getclosurevars(dependant.call).nonlocals.get("scopes", ())
    return " or ".join(f"`{scope}`" for scope in dict.fromkeys(found))


def _code(names: Iterable[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [f"| {' | '.join(' '.join(cell.split()) for cell in row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


if __name__ == "__main__":
    main()
