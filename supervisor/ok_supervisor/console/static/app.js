// The frame around the pages: routing, the worker's health, and keeping up with the supervisor.
import { call, perform, poll } from "./api.js";
import { alertBox, badge, button, fill, h, toast, whenChanged } from "./dom.js";
import { livePage } from "./live.js";
import { pluginPage, pluginTitle } from "./plugin.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { schedulesPage } from "./schedules.js";
import { settingsPage } from "./settings.js";
import { tasksPage } from "./tasks.js";
import { templatesPage } from "./templates.js";

// A page is a function of its argument and an abort signal. It returns `content` and `update(state)`.
const PAGES = {
  tasks: tasksPage,
  live: livePage,
  runs: runsPage,
  schedules: schedulesPage,
  templates: templatesPage,
  settings: settingsPage,
  run: runPage,
  plugin: pluginPage,
};
const $ = (selector) => document.querySelector(selector);
const health = h("div", { class: "row spread" });
let state,
  page,
  leaving,
  lastNotification,
  requests = 0;

function route() {
  const [name, argument] = location.hash.slice(1).split("/").map(decodeURIComponent);
  leaving?.abort();
  leaving = new AbortController();
  page = (Object.hasOwn(PAGES, name) ? PAGES[name] : tasksPage)(argument, leaving.signal);
  fill($("main"), page.content);
  if (state) show();
  scrollTo(0, page.scrolledTo ?? 0);
}

function show() {
  const plugins = Object.keys(state.pages).map((name) => [
    `#plugin/${encodeURIComponent(name)}`,
    pluginTitle(name, state),
  ]);
  const links = [
    ["#tasks", "Tasks"],
    ["#live", "Live view"],
    ["#runs", "Runs"],
    ["#schedules", "Schedules"],
    ["#templates", "Templates"],
    ...plugins,
    ["#settings", "Settings"],
  ];
  const current = (location.hash || "#tasks").replace(/^#run\/.*/, "#runs");
  whenChanged($("nav"), [links, current], () =>
    links.map(([href, text]) =>
      h("a", { href, "aria-current": href === current ? "page" : null }, text),
    ),
  );
  document.title = `${state.title} · ok-runtime`;
  $("#project").textContent = state.title;
  $("#target").textContent = $("#target").title = state.target;
  const { worker, offline } = state;
  whenChanged(health, [worker, offline], () => [
    h("span", {}, "Worker ", h("small", {}, !offline && worker.pid)),
    badge(offline ? "unknown" : worker.state),
  ]);
  $("main").inert = $("#worker").inert = $("#paused").inert = Boolean(offline);
  if (offline) banner(offline, "warn");
  else if (worker.ending) banner(`${worker.ending} The next run starts a new one.`, "warn");
  else
    banner(
      worker.error && `The worker cannot start. Fix this, then press Restart.\n\n${worker.error}`,
    );
  whenChanged(
    $("#paused"),
    state.paused,
    () =>
      state.paused &&
      h(
        "div",
        { class: "alert warn row spread" },
        "A task has paused, and waits for you.",
        button("Resume", () => perform("resume"), "primary"),
      ),
  );
  for (const note of state.notifications) {
    if (lastNotification !== undefined && note.at > lastNotification)
      toast(`${note.title}: ${note.text}`, note.error);
  }
  lastNotification = state.notifications.at(-1)?.at ?? "";
  page.update?.(state);
}

function banner(text, tone) {
  whenChanged($("#banner"), text, () => text && alertBox(text, tone));
}

async function refresh() {
  const request = ++requests;
  let answer;
  try {
    answer = await call("overview", {}, { signal: AbortSignal.timeout(5000) });
  } catch (error) {
    const offline =
      error.code === "unauthorized"
        ? "This page's session has ended. Run `ok gui --attach` in the project for a new link."
        : "The supervisor is not running, or does not answer. `ok gui` starts it and opens a page.";
    if (!state) return banner(offline, "warn");
    answer = { ...state, offline };
  }
  if (request !== requests) return; // a newer answer is on its way
  state = answer;
  show();
}

fill(
  $("#worker"),
  health,
  h(
    "div",
    { class: "row" },
    button("Restart", () => perform("exit_process", { reason: "Restart in the console" })),
    button("Kill", () => perform("kill_worker"), "danger"),
  ),
);
addEventListener("hashchange", () => (route(), $("main").focus({ preventScroll: true })));
addEventListener("performed", refresh);
history.scrollRestoration = "manual"; // as `route` does it, once the page has its content
route();
poll(refresh, 500);
