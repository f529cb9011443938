"""The routes of the supervisor's own port: the operator API, and the console's page and pictures."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp

from ok_supervisor.api.routes import operation_route
from ok_supervisor.console.access import Access, ConsoleGuard
from ok_supervisor.core.core import Core
from ok_supervisor.operations.calls import Call

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
_PICTURES |= {".bmp": "image/bmp", ".webp": "image/webp"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# A plugin's page has an origin of its own and no network. It talks to the console by postMessage.
_PLUGIN_HEADERS = _HEADERS | {
    "Content-Security-Policy": "sandbox allow-scripts; default-src 'none'; img-src data:; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; frame-ancestors 'self'",
    "X-Frame-Options": "SAMEORIGIN",
}


def build_app(core: Core, call: Call, token: str, access: Access) -> ASGIApp:
    async def static(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        path = next((path for path in _STATIC.iterdir() if path.name == name), None)
        if not path:
            return _not_found()
        return FileResponse(path, headers=_HEADERS, media_type=_TYPES[path.suffix])

    async def picture(request: Request) -> Response:
        try:
            path = Path(request.query_params.get("path", "")).resolve(strict=True)
        except OSError, ValueError:
            return _not_found()
        kind = _PICTURES.get(path.suffix.lower())
        if not (kind and path.is_file() and _is_shown(core, path)):
            return _not_found()
        return FileResponse(path, headers=_HEADERS, media_type=kind)

    async def plugin(request: Request) -> Response:
        page = core.state.pages.get(request.path_params["name"])
        return HTMLResponse(page, headers=_PLUGIN_HEADERS) if page else _not_found()

    console = [
        operation_route(call),
        Route("/", static),
        Route("/enter", access.enter),
        Route("/picture", picture),
        Route("/plugin/{name}", plugin),
        Route("/{name}", static),
    ]
    router = Router([operation_route(call), Mount(access.prefix, routes=console)])
    return ConsoleGuard(router, token, access)


def _is_shown(core: Core, path: Path) -> bool:
    """Whether a resolved path is in a run's folder, the observations or the templates."""
    root, runs = core.project.root, core.artifacts.resolve()
    exported = (root / core.state.settings.template_matching.coco_feature_json).parent
    folders = [root / "ok_templates", exported / "features", core.observations]
    folders += [exported] if not root.is_relative_to(exported) else []
    if (
        path.is_relative_to(runs)
        and (run := runs / path.relative_to(runs).parts[0]).joinpath("status.json").exists()
    ):
        folders.append(run)
    return any(path.is_relative_to(folder.resolve()) for folder in folders)


def _not_found() -> Response:
    return PlainTextResponse("Not found", 404, _HEADERS)
