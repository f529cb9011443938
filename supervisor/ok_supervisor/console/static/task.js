// One registered task's card.

import { perform } from "./api.js";
import {
  alertBox,
  asText,
  badge,
  facts,
  h,
  seconds,
  toggle,
  translator,
  when,
  whenChanged,
} from "./dom.js";
import { optionsForm } from "./options.js";

export function taskCard({ task_id, kind }) {
  let open,
    scheduled,
    startedAt = -Infinity;
  const options = optionsForm(task_id);
  const control =
    kind === "trigger"
      ? toggle({
          "aria-label": "Enabled",
          onchange: () => perform("switch_trigger", { task_id, on: control.checked }),
        })
      : h("button", { onclick: startOrStop });
  const [title, status] = [h("div"), h("div", { class: "stack" })];
  const element = h(
    "article",
    { class: "card stack" },
    h("div", { class: "row spread" }, title, control),
    status,
    options.element,
  );

  async function startOrStop(event) {
    // The second click of a double-click would start it again, or stop what the first started.
    if (event.detail > 1 || performance.now() - startedAt < 400) return;
    if (open) return perform("stop_task", { run_id: open.run_id });
    startedAt = performance.now();
    if (await options.saved()) perform("start_task", { name: task_id, scheduled });
  }

  function update(task, state) {
    const tr = translator(task);
    open = state.open_runs.find((run) => run.task_id === task_id);
    scheduled = state.scheduler;
    element.ariaLabel = tr(task.name);
    const words = [task.name, task.description, task.instructions].map(tr);
    whenChanged(title, [words, task.plugin], () => [
      h(
        "h2",
        {},
        words[0],
        " ",
        task.plugin && h("span", { class: "badge" }, task.plugin_title ?? task.plugin),
      ),
      words.slice(1).map((each) => each && h("p", { class: "soft lines" }, each)),
    ]);
    if (kind === "trigger") control.checked = task.enabled;
    else
      Object.assign(control, {
        textContent: open ? "Stop" : "Start",
        className: open ? "danger" : "primary",
      });

    const run = open ?? state.last_runs[task_id];
    const watching = kind === "trigger" && triggerState(task, state);
    const history = state.history[task_id] ?? [];
    const shown = [run?.run_id, run?.state, open?.phase, watching, task.info, task.error];
    whenChanged(status, [shown, history, task.failure, task.translations], () => [
      run &&
        h(
          "div",
          { class: "row" },
          badge(run.state),
          h(
            "span",
            { class: "soft" },
            open ? open.phase?.replace("_", " ").replace("running", "") : when(run.finished_at),
          ),
          h("a", { href: `#run/${run.run_id}` }, "View run"),
        ),
      history.length > 1 && passRate(history),
      (watching || !run) && h("p", { class: "soft" }, watching || "No recent run"),
      !open && run?.error && alertBox(run.error, run.state === "failed" ? "" : "warn"),
      task.error && alertBox(`It cannot run. ${task.error}`),
      task.failure && alertBox(`Its last call failed. ${task.failure}`),
      facts(Object.entries(task.info).map(([key, value]) => [tr(key), asText(value)])),
    ]);
    options.update(task);
  }

  return { element, update };
}

function passRate(history) {
  const passed = history.filter((run) => run.state === "succeeded").map((run) => run.seconds);
  passed.sort((a, b) => a - b);
  const times = passed.length
    ? `, usually in ${seconds(passed[passed.length >> 1])} (slowest ${seconds(passed.at(-1))})`
    : "";
  return h("small", {}, `${passed.length} of the last ${history.length} passed${times}`);
}

function triggerState(task, state) {
  if (state.offline) return "Unknown, as the supervisor does not answer";
  if (!task.enabled) return "Off";
  if (!state.scheduler) return "On, but the scheduler is paused";
  if (state.owner) return "On, but suspended";
  return task.failure || task.error ? "Failing, and being retried" : "Watching";
}
