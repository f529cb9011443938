"""The tools and skills as an MCP server."""

import inspect
import json
import os
from importlib.metadata import version
from typing import Any

import anyio

# fastmcp would otherwise take its settings from the project's own .env file.
os.environ.setdefault("FASTMCP_ENV_FILE", os.devnull)
os.environ.setdefault("FASTMCP_LOG_ENABLED", "false")

from fastmcp import FastMCP
from fastmcp.resources import TextResource
from fastmcp.server.dependencies import get_context
from fastmcp.tools import Tool, ToolResult
from mcp.types import ImageContent, TextContent, ToolAnnotations
from pydantic import AnyUrl, PrivateAttr
from pydantic.json_schema import GenerateJsonSchema

from ok_protocol.errors import Refusal
from ok_supervisor.operations import skills
from ok_supervisor.operations.calls import Call, arguments_of, offered
from ok_supervisor.operations.tools import Tools

INSTRUCTIONS = """\
This server runs Python tasks that see and operate one application: forms, tables, its \
accessibility tree, OCR, templates, mouse and keyboard. You write the task; \
once it is reliable it runs with no agent.

Read get_skill("develop") first. It has the workflow and the API that most tasks need. Read \
get_skill("generate-templates") before you create named image features: full screenshots and COCO \
annotations stay in ok_templates/, generate_templates exports them, and tasks look them up with \
find_one or expect_feature. get_skill("write-test") shows how to make regression tests of those \
screenshots and of saved runs.

Pass wait=50 to run_task instead of polling. Edited code and config are picked up without a \
restart, and a stuck task never costs you this connection. Edit files and read logs and pictures \
with your own file tools. Use this server, not computer-use tools, to see and operate the \
application. Boxes are [x, y, width, height] in pixels of the target's client area."""

_READ_ONLY = {"list_skills", "get_skill", "list_tasks", "get_run_status", "get_runtime_status"}
_HARMLESS = {*_READ_ONLY, "screenshot"}
_RUN_CODE = {"run_task", "act", "reload_tasks"}
_PROGRESS_EVERY = 2


class _Compact(GenerateJsonSchema):
    """No titles, defaults, limits or nulls. Some clients drop a schema of over 5,000 bytes."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    default_schema = nullable_schema

    def update_with_validations(self, json_schema: Any, core_schema: Any, mapping: Any) -> None:
        """Leave the limits out. A call that breaks one is refused with a message that names it."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        full = super().model_schema(schema)
        return {
            key: value
            for key, value in full.items()
            if key not in ("title", "additionalProperties")
        }


class _Server(FastMCP):
    def _warm_request_imports(self) -> None:
        """We keep no session state, and importing its store is a quarter of the time to start."""


class _Operation(Tool):
    _call: Call = PrivateAttr()

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        async with anyio.create_task_group() as group:
            group.start_soon(self._report_progress)
            try:
                return _present(await self._call(self.name, arguments))
            except Refusal as refusal:
                return ToolResult(content=str(refusal), is_error=True)
            finally:
                group.cancel_scope.cancel()
        raise AssertionError("unreachable")

    async def _report_progress(self) -> None:
        began = anyio.current_time()
        while True:
            await anyio.sleep(_PROGRESS_EVERY)
            waited = round(anyio.current_time() - began)
            await get_context().report_progress(waited, message=f"{self.name}: waited {waited} s")


def _present(result: Any) -> ToolResult:
    image = result.pop("image", None) if isinstance(result, dict) else None
    text = TextContent(type="text", text=json.dumps(result, ensure_ascii=False))
    if image:  # some clients drop the pictures of a result that has structured content
        return ToolResult(content=[text, ImageContent(type="image", **image)])
    structured = result if isinstance(result, dict) else {"result": result}
    return ToolResult(content=[text], structured_content=structured)


def build_server(call: Call) -> FastMCP:
    """An MCP server whose tools are done by `call`, in this process or in another."""
    server = _Server("ok-runtime", INSTRUCTIONS, version=version("ok-runtime"))
    for name, method in offered(Tools).items():
        tool = _Operation(
            name=name,
            description=" ".join((inspect.getdoc(method) or "").split()),
            parameters=arguments_of(method).model_json_schema(
                schema_generator=_Compact if name == "act" else GenerateJsonSchema
            ),
            annotations=ToolAnnotations(
                read_only_hint=name in _READ_ONLY,
                # Unless both are false, some clients ask the user before each call.
                destructive_hint=name not in _HARMLESS,
                open_world_hint=name in _RUN_CODE,
            ),
        )
        tool._call = call
        server.add_tool(tool)
    for skill in skills.list_skills():
        server.add_resource(
            TextResource(
                uri=AnyUrl(skill["uri"]),
                name=skill["name"],
                description=skill["description"],
                mime_type="text/markdown",
                text=skills.get_skill(skill["id"])["content"],
            )
        )
    return server
