"""Refusing the query parameters that FastAPI would ignore. A mistyped filter would match all."""

from fastapi import HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query


async def refuse_ignored(request: Request) -> None:
    if not (given := request.query_params):
        return
    fields = get_flat_params(request.scope["route"].dependant)
    known = sorted({field.alias for field in fields if isinstance(field.field_info, Query)})
    for name in given:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise HTTPException(422, f"A query parameter is unknown. This route takes {takes}.")
        if len(given.getlist(name)) > 1:
            raise HTTPException(422, f"{name}: Give it only once")
