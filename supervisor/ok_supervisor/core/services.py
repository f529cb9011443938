"""What the core does for its workers, and what it learns from them."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import JsonValue

from ok_protocol import masking
from ok_protocol import messages as m
from ok_protocol.errors import Code, Refusal
from ok_protocol.runs import now
from ok_protocol.settings import Settings
from ok_supervisor.background import Background
from ok_supervisor.core.gestures import GestureQueue
from ok_supervisor.core.project_state import ProjectState
from ok_supervisor.core.secret_store import SecretStore
from ok_supervisor.desktop.target_host import TargetHost
from ok_supervisor.project import Project
from ok_supervisor.workers.worker import Worker

_NOTIFICATIONS_KEPT = 50


class WorkerServices:
    """Owns the project's state, and serves the worker manager: displays, launches and secrets."""

    def __init__(self, project: Project, host: TargetHost, tasks: Background) -> None:
        self.state = ProjectState(config=project.config)
        self.on_run_wanted: Callable[[str], None] = lambda task_id: None
        self.on_notification: Callable[[m.Notification], None] = lambda told: None
        self.gestures = GestureQueue()
        self.on_ready: Callable[[], None] = lambda: None
        self.secrets = SecretStore(project.root, host.share_secrets)
        self._project, self._host, self._tasks = project, host, tasks

    @property
    def settings(self) -> Settings:
        return self.state.settings

    def boot_job(self) -> m.Boot:
        secrets = {s: masking.is_known_secret(s, on_screen=True) for s in masking.list_secrets()}
        return m.Boot(config=self._project.config, found_before=self.state.config, secrets=secrets)

    async def display(self) -> dict[str, str]:
        settings = self.state.settings
        others = {name: settings.target(name) for name in settings.targets}
        return await self._host.display(settings.windows, others)

    def on_message(
        self, worker: Worker, message: m.ToSupervisor, environment: dict[str, str] | None
    ) -> None:
        state = self.state
        match message:
            case m.Ready(settings=settings, config=config):
                self.state = replace(state, loaded=True, settings=settings, config=config)
                for url in settings.notify.urls:
                    masking.add_secret(url, on_screen=False)
                self.on_ready()
            case m.Tasks():
                told = {name: value for name, value in message if name != "type"}
                self.state = replace(state, **{k: v for k, v in told.items() if v is not None})
            case m.RunWanted(task_id=task_id):
                self.on_run_wanted(task_id)
            case m.Notification():
                self.on_notification(message)
                if message.kind != "failing":  # the console has shown its first failure already
                    shown = {"at": now(), **message.model_dump(exclude={"type"})}
                    latest = [*state.notifications, shown][-_NOTIFICATIONS_KEPT:]
                    self.state = replace(state, notifications=latest)
            case m.LaunchWanted(target=name, command=command):
                target = state.settings.target(name).model_copy(update={"launch": command})
                secret_names = [*message.secret_names, *state.settings.list_secret_names()]
                self._tasks.start_soon(
                    self._host.launch, name, target, environment, secret_names, worker.send
                )
            case m.Request():
                self._tasks.start_soon(self._respond, worker, message)

    async def _respond(self, worker: Worker, request: m.Request) -> None:
        response = m.Response(id=request.id)
        try:
            response.value = await self._answer(request)
        except Refusal as refusal:
            response.refused = m.Refused(code=refusal.code, message=refusal.message)
        except OSError as error:
            response.refused = m.Refused(code=Code.INTERNAL, message=str(error))
        worker.send(response)

    async def _answer(self, request: m.Request) -> JsonValue:
        match request:
            case m.DisplayWanted(target=target):
                return dict(await self._host.display(target, {}))
            case m.CloseWanted(target=name):
                return await self._host.end(name)
            case m.GesturesWanted():
                return await self.gestures.take(request)
            case m.SecretInUse(value=value, name=name, on_screen=on_screen):
                await self.secrets.register_secret(value, name, on_screen=on_screen)
            case m.SecretWanted(name=name):
                return await self.secrets.read_keyring(name)
            case m.StoredSecretsRequest(names=names):
                return [*await self.secrets.register_stored_secrets(names)]
        return None

    async def get_secret(self, name: str) -> str:
        return await self.secrets.get_secret(name)
