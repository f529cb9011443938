"""A project's config dict, validated once into `Settings`."""

import difflib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from ok_protocol.errors import Code, Refusal
from ok_protocol.text import problems

MAIN = "main"  # the name of the target that `windows` describes

# Keys of ok-script's for its Qt window, its packaging and its other devices.
NO_EFFECT = re.compile(
    r"gui_icon|window_size|use_gui|gui|custom_tasks|custom_tabs|web_tabs|template_tab|analytics"
    r"|(error_)?log_file|launcher_\w+|update_pyappify|git_update|adb|browser"
    r"|wait_until_(before|check)_delay|ocr\.(lib|params|default)"
    r"|windows\.((check|force_no)_(hdr|night_light)|require_bg|can_bit_blt|bit_blt_render_full)"
)


class Section(BaseModel, frozen=True, allow_inf_nan=False):
    pass


class Regex(Section, frozen=True):
    """A compiled pattern in a form that JSON can carry."""

    pattern: str
    flags: int


def _portable(value: Any) -> Any:
    if isinstance(value, re.Pattern):
        return Regex(pattern=value.pattern, flags=value.flags)
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | re.Pattern | type) else value


def _kind_of(value: Any) -> Any:
    """A class of the project's own stands for the back end that it derives from."""
    return getattr(value, "kind", value) if isinstance(value, type) else value


Name = Annotated[Annotated[str, Field(min_length=1)] | Regex | None, BeforeValidator(_portable)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Seconds = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=7680)]
CaptureMethod = Literal["WGC", "DXGI", "ForegroundBitBlt", "BitBlt", "BitBlt_RenderFull", "mss"]
Interaction = Annotated[
    Literal["PyDirect", "Pynput", "PostMessage", "ForegroundPostMessage", "Genshin"],
    BeforeValidator(_kind_of),
]
Hook = Annotated[Callable[..., Any] | None, Field(exclude=True)]  # only the worker has these


class Vnc(Section, frozen=True, extra="forbid"):
    """The `vnc` section, which stands in place of `windows`."""

    address: str
    password_secret: str | None = None
    username: str | None = None
    tls: bool = False
    ca_file: str | None = None
    fingerprint: Annotated[
        Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None,
        BeforeValidator(
            lambda v: v.rpartition("=")[2].replace(":", "").lower() if isinstance(v, str) else v
        ),
    ] = None
    allow_unencrypted: bool = False
    timeout: Seconds = 10
    keys_per_second: Annotated[float, Field(gt=0)] = 30
    compress: bool | None = None

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        self.host_and_port  # noqa: B018
        return self

    @property
    def host_and_port(self) -> tuple[str, int]:
        found = re.fullmatch(r"(?:vnc://)?(?:\[(.+)\]|([\w.-]*))(?:(::?)(\d{1,5}))?", self.address)
        if not (found and self.address and int(found[4] or 0) < 65536):
            raise ValueError("'address' is like 127.0.0.1:5901, and has no password in it")
        number = int(found[4] or 0)  # as in viewers, :1 is the first display
        return found[1] or found[2] or "127.0.0.1", number + 5900 * (
            number < 100 and found[3] != "::"
        )

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.ca_file or self.fingerprint)


class Target(Section, frozen=True):
    """The `windows` section. With no title, exe or class, the target is the whole screen."""

    title: Name = None
    exe: Names = []
    hwnd_class: Name = None
    launch: Names = []
    env: dict[str, str] = {}
    size: tuple[Side, Side] | None = None
    private_display: bool = False
    display_size: tuple[Side, Side] = (1920, 1080)
    capture_method: Annotated[list[CaptureMethod], BeforeValidator(_listed)] = []
    interaction: Annotated[list[Interaction], BeforeValidator(_listed)] = []
    top_hwnd_class: Annotated[list[Name], BeforeValidator(_listed)] = []
    calculate_pc_exe_path: Hook = None
    start_exe: bool = True
    elements: bool = True
    vnc: Vnc | None = None  # moved here from beside `windows`
    unsupported: str | None = None  # set by `parse_config`, if the config names only such a device

    @model_validator(mode="after")
    def _launch_needs_a_window(self) -> Self:
        if self.launch and self.whole_screen and not self.private_display:
            raise ValueError(
                "'launch' needs a 'title', 'exe' or 'hwnd_class' to know its window by"
            )
        if any("\0" in part for part in self.launch):
            raise ValueError("'launch' has a NUL in it; write a Windows path as r'...'")
        if self.size and self.whole_screen:
            raise ValueError("'size' needs a 'title', 'exe' or 'hwnd_class' to know its window by")
        if any(not name or "=" in name or "\0" in name + value for name, value in self.env.items()):
            raise ValueError("'env' has a name that is empty or has =, or a NUL")
        if self.in_background and self.whole_screen:
            raise ValueError("PostMessage needs a 'title', 'exe' or 'hwnd_class' to post to")
        return self

    @property
    def device(self) -> str:
        """The kind of device, in the worker's registry, that reaches this target."""
        return "unsupported" if self.unsupported else "vnc" if self.vnc else "desktop"

    @property
    def whole_screen(self) -> bool:
        return not (self.title or self.exe or self.hwnd_class)

    @property
    def in_background(self) -> bool:
        first = self.interaction[0] if self.interaction else None
        return first == "PostMessage" or (first == "Genshin" and not self.whole_screen)

    def describe(self) -> str:
        parts = [
            f"{key} matching {value.pattern!r}" if isinstance(value, Regex) else f"{key} {value!r}"
            for key in ("title", "exe", "hwnd_class")
            if (value := getattr(self, key))
        ]
        remote = self.vnc and f"VNC at {self.vnc.address}"
        return " and ".join(parts) or remote or self.unsupported or "the whole screen"


class _HasATarget(Section, frozen=True):
    windows: Target = Target()
    vnc: Annotated[Vnc | None, Field(exclude=True)] = None

    @model_validator(mode="before")
    @classmethod
    def _one_target(cls, given: Any) -> Any:
        if not (isinstance(given, Mapping) and given.get("vnc") is not None):
            return given
        if given.get("windows"):
            raise ValueError("give either 'windows' or 'vnc'; a second target goes under 'targets'")
        return {**given, "windows": {"vnc": given["vnc"]}, "vnc": None}


class NamedTarget(_HasATarget, frozen=True):
    pass


class TemplateMatching(Section, frozen=True):
    coco_feature_json: str = "assets/coco_annotations.json"
    default_threshold: Fraction | None = None
    default_horizontal_variance: Fraction = 0.002
    default_vertical_variance: Fraction = 0.002
    hcenter_features: list[str] = []
    vcenter_features: list[str] = []
    feature_processor: Hook = None


class Resolution(Section, frozen=True):
    ratio: Annotated[str, Field(pattern=r"^[1-9]\d*:[1-9]\d*$")] | None = None
    min_size: tuple[int, int] | None = None
    resize_to: list[tuple[Side, Side]] = []


class Ocr(Section, frozen=True):
    default_threshold: Fraction = 0.5
    recognition_model: str | None = None
    recognition_alphabet: str | None = None
    auto_simplify: bool = False


class Mcp(Section, frozen=True):
    enabled: bool = False
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    artifact_directory: Annotated[str, Field(min_length=1)] = "logs/mcp"
    retention_days: Annotated[float, Field(ge=0, strict=True)] = 7


class Notify(Section, frozen=True, hide_input_in_errors=True):
    urls: Annotated[Names, Field(repr=False)] = []
    urls_secret: str | None = None
    on: Annotated[list[Literal["failed", "succeeded", "cancelled"]], BeforeValidator(_listed)] = [
        "failed"
    ]
    picture: bool = False

    @property
    def is_set(self) -> bool:
        return bool(self.urls or self.urls_secret)


class Limits(Section, frozen=True):
    """The `worker` section."""

    stop_grace: Seconds = 2
    cleanup_grace: Seconds = 5
    stall_timeout: Seconds = 300
    spare: bool = True
    trace: bool = True


class Settings(_HasATarget, frozen=True):
    targets: dict[str, NamedTarget] = {}
    template_matching: TemplateMatching = TemplateMatching()
    ocr: Ocr = Ocr()
    supported_resolution: Resolution = Resolution()
    onetime_tasks: list[tuple[str, str]] = []
    trigger_tasks: list[tuple[str, str]] = []
    mcp: Mcp = Mcp()
    worker: Limits = Limits()
    notify: Notify = Notify()
    debug: bool = False
    gui_title: str | None = None
    version: Annotated[str, BeforeValidator(str)] | None = None
    about: str | None = None
    links: dict[str, dict[str, str | None] | str] = {}  # by locale, or "default"
    locale: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    my_app: tuple[str, str] | None = None
    scene: tuple[str, str] | None = None
    global_configs: Annotated[list[Any], Field(exclude=True)] = []
    screenshot_processor: Hook = None
    blur_area: Hook = None
    wait_until_settle_time: float | None = None
    start_timeout: Annotated[float, Field(ge=0)] | None = None
    wait_until_timeout: Seconds = 10
    screenshots_folder: str = "screenshots"
    config_folder: str = "configs"

    @model_validator(mode="after")
    def _targets_share_a_screen(self) -> Self:
        for name, named in self.targets.items():
            own = named.windows
            if name == MAIN or any(
                each.whole_screen and not each.vnc for each in (own, self.windows)
            ):
                raise ValueError(
                    f"each target, and 'windows' too, needs a 'title', 'exe' or 'hwnd_class', "
                    f"and none may be called {MAIN!r}"
                )
            if own.private_display and not self.windows.private_display:
                raise ValueError(
                    f"target {name!r} shares the screen of 'windows'; set private_display there"
                )
        return self

    def list_secret_names(self) -> list[str]:
        """Return the names of the secrets that the config refers to."""
        targets = [self.windows, *(named.windows for named in self.targets.values())]
        names = [self.notify.urls_secret, *(t.vnc.password_secret for t in targets if t.vnc)]
        return list(filter(None, names))

    def target(self, name: str) -> Target:
        """A named target. All are on the screen of the first."""
        if name == MAIN:
            return self.windows
        if name not in self.targets:
            raise Refusal(
                Code.BAD_ARGUMENT,
                f"There is no target {name!r}. The config has {', '.join([MAIN, *self.targets])}; "
                "add it under 'targets'.",
            )
        shared = self.windows.model_dump(include={"private_display", "display_size"})
        return self.targets[name].windows.model_copy(update=shared)


def parse_config(config: Mapping[str, Any]) -> tuple[Settings, list[str]]:
    """Validate a config. Returns the settings and the keys that have no meaning here."""
    unused = list(_unused_keys(Settings, config))
    given = {key: value for key, value in config.items() if value is not None}
    if not (config.get("windows") or config.get("vnc")) and (
        others := given.keys() & {"adb", "browser"}
    ):
        given["windows"] = {"unsupported": min(others)}  # and never the whole screen in its place
    try:
        settings = Settings.model_validate(given)
    except ValidationError as error:
        raise Refusal(Code.BAD_CONFIG, f"Fix the config: {problems(error)}") from None
    strays = [key for key in unused if key.startswith("windows.") and not NO_EFFECT.fullmatch(key)]
    if strays and settings.windows.whole_screen:  # it was meant for a window, and not the screen
        raise Refusal(
            Code.BAD_CONFIG,
            f"The config names no window, and {strays[0]!r} is not a key that does. "
            "Give 'title', 'exe' or 'hwnd_class' under 'windows'.",
        )
    return settings, unused


def _unused_keys(model: type[Section], given: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in given.items():
        path = f"{prefix}{key}"
        if field := model.model_fields.get(key):
            if isinstance(field.default, Section) and isinstance(value, Mapping):
                yield from _unused_keys(type(field.default), value, f"{path}.")
            for name, named in (
                value.items() if path == "targets" and isinstance(value, Mapping) else []
            ):
                if isinstance(named, Mapping) and isinstance(own := named.get("windows"), Mapping):
                    yield from _unused_keys(Target, own, f"targets.{name}.windows.")
            continue
        close = difflib.get_close_matches(str(key).lower(), model.model_fields, n=1, cutoff=0.8)
        meant = [prefix + name for name in close]
        if not prefix and key in Target.model_fields:  # unnoticed, it would aim at the screen
            meant = [f"windows.{key}"]
        if meant and not NO_EFFECT.fullmatch(path):
            raise Refusal(
                Code.BAD_CONFIG, f"Unknown config key {path!r}. Did you mean {meant[0]!r}?"
            )
        yield path
