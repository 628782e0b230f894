"""The merchandisers' console, and the storefront widget."""

from fastapi import FastAPI

from api.console import widget
from api.console.routes import access, assets, catalog, overview, preview, review, rules
from api.console.sessions import SignInThrottle
from api.problems import documented_problems


def add_console(app: FastAPI) -> None:
    """Serve the pages under /console, and the widget with its thumbnails."""
    app.state.sign_in_throttle = SignInThrottle()
    for module in (access, overview, catalog, preview, rules, review, assets):  # `assets` ends in a catch-all
        app.include_router(module.router, include_in_schema=False)
    app.include_router(widget.script_router, include_in_schema=False)
    app.include_router(widget.router, prefix="/v1", responses=documented_problems())
