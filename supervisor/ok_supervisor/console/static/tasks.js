// The registered tasks, under their groups, and the latest notifications.

import { perform } from "./api.js";
import {
  alertBox,
  badge,
  button,
  empty,
  h,
  header,
  toast,
  toggle,
  translator,
  when,
  whenChanged,
} from "./dom.js";
import { taskCard } from "./task.js";

const KINDS = { onetime: "One-time tasks", trigger: "Triggers" };

export function tasksPage() {
  const cards = new Map();
  const paused = h("div");
  const sections = h("div", { class: "stack" });
  const notifications = h("section", { class: "stack" });
  const scheduler = toggle({
    onchange: () => perform("set_scheduler", { running: scheduler.checked }),
  });
  const content = [
    header(
      "Tasks",
      "One-time tasks run when you start them. Triggers run between them.",
      h("label", { class: "row" }, scheduler, "Scheduler"),
      button("Reload tasks", reloadAll),
    ),
    paused,
    sections,
    notifications,
  ];

  function update(state) {
    scheduler.checked = state.scheduler;
    const because = !state.scheduler && state.paused_because;
    paused.hidden = !because;
    whenChanged(paused, because, () => alertBox(`The scheduler is paused. ${because}`, "warn"));
    const groups = new Map();
    for (const kind of Object.keys(KINDS)) {
      for (const task of state.tasks.filter((each) => each.kind === kind && !each.hidden)) {
        const key = kind + task.task_id;
        if (!cards.has(key)) cards.set(key, taskCard(task));
        cards.get(key).update(task, state);
        const group = task.group ? translator(task)(task.group) : KINDS[kind];
        groups.set(group, [...(groups.get(group) ?? []), key]);
      }
    }
    whenChanged(sections, [...groups], () =>
      groups.size
        ? [...groups].map(([title, keys]) => [
            h("h2", { class: "soft" }, title),
            h(
              "div",
              { class: "cards" },
              keys.map((key) => cards.get(key).element),
            ),
          ])
        : empty(
            "No tasks yet",
            "List them under onetime_tasks or trigger_tasks in the config, or run `ok init` for a first one.",
          ),
    );
    const notes = state.notifications.slice(-8).reverse();
    whenChanged(
      notifications,
      notes,
      () =>
        notes.length > 0 && [
          h("h2", { class: "soft" }, "Notifications"),
          h("ul", { class: "card plain stack" }, notes.map(notification)),
        ],
    );
  }

  return { content, update };
}

function notification({ error, title, text, at }) {
  const words = h("span", {}, error && [badge("failed"), " "], h("b", {}, title), " ", text);
  return h("li", { class: "row spread" }, words, h("small", {}, when(at)));
}

async function reloadAll() {
  const record = (await perform("reload_tasks", { wait: 50 }))?.result;
  if (record)
    toast(record.error ?? `Reloaded ${record.result?.length ?? 0} tasks.`, Boolean(record.error));
}
