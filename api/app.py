"""The HTTP application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from api.console import add_console
from api.gate import Gate
from api.observer import Observer
from api.problems import answer_errors_as_problems, documented_problems
from api.routes import audiences, feeds, health, lists, metrics, products, review, rules, search, shoppers
from api.services import Services
from recsys_plugin.settings import Settings
from recsys_plugin.vision.models import Models

# An id may hold slashes, so the routes that end in one come after those that continue past it.
_ROUTERS = (lists, search, audiences, review, products, feeds, rules, shoppers)


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Declares the key, which the gate checks, so that no request pays for a second look at it."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
        return schema


def create_app(
    settings: Settings | None = None, models: Models | None = None, metrics_folder: Path | None = None
) -> FastAPI:
    """The API alone. `api.server.serve` also hands out the tasks that its writes leave.

    Processes that are given the same `metrics_folder` report their counts as one.
    """
    services = Services.of(settings or Settings.load(), models, metrics_folder)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with services.running():
            yield

    app = _Api(
        title="recsys-plugin",
        summary="Similar products that suit the audience.",
        version=version("recsys-plugin"),
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    for module in _ROUTERS:
        app.include_router(module.router, prefix="/v1", responses=documented_problems())
    app.include_router(health.router)
    app.include_router(metrics.router)
    add_console(app)
    app.add_middleware(Gate, services)
    app.add_middleware(Observer, app, services)
    answer_errors_as_problems(app)
    return app
