// The times at which tasks run by themselves.
import { call, oneAtATime, perform } from "./api.js";
import {
  alertBox,
  ask,
  badge,
  button,
  empty,
  facts,
  h,
  header,
  labelled,
  runName,
  when,
  whenChanged,
} from "./dom.js";

export function schedulesPage() {
  const [list, notice] = [h("div", { class: "cards" }), h("div")];
  let tasks = [];

  const nameOf = (task) =>
    runName(task.endsWith(".py") ? { file_path: task } : { task_id: task }, tasks);

  async function edit({ id, task, cron = "07:00", retries = 0, timeout }) {
    const ids = tasks.filter((each) => each.kind === "onetime").map((each) => each.task_id);
    const choices = [...new Set([task, ...ids])].filter(Boolean);
    const fields = {
      Task: h(
        "select",
        { required: true },
        choices.map((value) => h("option", { value }, nameOf(value))),
      ),
      "A time each day, or a cron expression": h("input", { value: cron, required: true }),
      Retries: h("input", { type: "number", min: 0, value: retries }),
      "Time-out in seconds": h("input", { type: "number", min: 1, step: "any", value: timeout }),
    };
    const body = Object.entries(fields).map(([label, input]) => labelled(label, input));
    // After a refusal it opens again, with what was typed.
    while (await ask(id ? "Edit the schedule" : "Add a schedule", body, "Save")) {
      const [task, when, retries, timeout] = Object.values(fields).map((input) => input.value);
      const values = { id, task, when, retries: +retries, timeout: +timeout || null };
      if (await perform("save_schedule", values)) break;
    }
  }

  async function remove({ id, task }) {
    if (await ask(`Remove this schedule of ${nameOf(task)}?`, null, "Remove"))
      perform("remove_schedule", { id });
  }

  function card(schedule) {
    const { task, next, last, retries, params } = schedule;
    const lastRun = last && [
      badge(last.outcome),
      " ",
      last.run_id
        ? h("a", { href: `#run/${last.run_id}` }, when(last.handled))
        : when(last.handled),
    ];
    return h(
      "article",
      { class: "card stack", "aria-label": nameOf(task) },
      h("h2", {}, nameOf(task)),
      facts([
        ["When", schedule.when],
        ["Next", next ? when(next) : "never"],
        ["Last", lastRun],
        ["Retries", retries],
        ...Object.entries(params).map(([name, value]) => [name, JSON.stringify(value)]),
      ]),
      last?.error && alertBox(last.error),
      h(
        "div",
        { class: "row" },
        button("Edit", () => edit(schedule)),
        button("Remove", () => remove(schedule), "danger"),
      ),
    );
  }

  const update = oneAtATime(async (state) => {
    tasks = state.tasks;
    notice.hidden = state.scheduler;
    whenChanged(notice, null, () =>
      alertBox("Nothing fires, as the scheduler is paused. Switch it on under Tasks.", "warn"),
    );
    const all = await call("list_schedules").catch((error) => error.message);
    whenChanged(list, all, () => {
      if (typeof all === "string") return alertBox(all);
      return all.length ? all.map(card) : empty("No schedules", "Add one to run a task every day.");
    });
  });

  const add = button("Add a schedule", () => edit({}), "primary");
  return {
    update,
    content: [header("Schedules", "Tasks that run at set times, unwatched.", add), notice, list],
  };
}
