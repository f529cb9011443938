// The history of runs, newest first. Its filters and place are kept while other pages are visited.
import { call, oneAtATime } from "./api.js";
import { badge, button, empty, fill, h, header, labelled, runName, runTime, when } from "./dom.js";

const PAGE = 50;
const STATES = ["succeeded", "failed", "cancelled", "running", "queued"];
let kept;

export function runsPage(_, signal) {
  kept ??= build();
  signal.addEventListener("abort", () => (kept.scrolledTo = scrollY));
  return kept;
}

/** How the id of a run begins, if it starts at this moment. */
const idAt = (date) => date.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");

function build() {
  const body = h("div", { class: "stack" });
  const oninput = () => ((runs = []), load());
  const task = h("input", { type: "search", oninput });
  const day = h("input", { type: "date", oninput });
  const state = h(
    "select",
    { oninput },
    h("option", { value: "" }, "any"),
    STATES.map((each) => h("option", {}, each)),
  );
  const showOlder = oneAtATime(() => load(runs.at(-1).run_id));
  let runs = [],
    tasks = [],
    more = false,
    requests = 0,
    version;

  function filters() {
    const chosen = { task: task.value, state: state.value || null };
    if (!day.value) return chosen;
    const [start, end] = [new Date(`${day.value}T00:00`), new Date(`${day.value}T24:00`)];
    return { ...chosen, since: idAt(start), before: idAt(end) };
  }

  async function load(before) {
    const request = ++requests;
    const page = await call("list_runs", { ...filters(), ...(before && { before }) }).catch(
      () => null,
    );
    if (!page) return (version = null);
    if (request !== requests) return;
    const joins = !before && page.length === PAGE && page.at(-1).run_id <= runs[0]?.run_id;
    const older = joins ? runs.filter((run) => run.run_id < page.at(-1).run_id) : [];
    if (!older.length) more = page.length === PAGE;
    runs = before ? [...runs, ...page] : [...page, ...older];
    const nothing =
      task.value || state.value || day.value
        ? empty("No run fits", "Change the filters.")
        : empty("No runs yet", "Start a task, and its record, log and trace appear here.");
    fill(
      body,
      runs.length ? table(runs, tasks) : nothing,
      more && h("div", {}, button("Show older runs", showOlder)),
    );
  }

  function update(now) {
    tasks = now.tasks;
    const open = now.open_runs.map((run) => run.run_id + run.state);
    const latest = JSON.stringify([now.supervisor_pid, now.last_runs, open]);
    if (latest !== version) ((version = latest), load());
  }

  const fields = [labelled("Task", task), labelled("State", state), labelled("Day", day)];
  return {
    content: [
      header("Runs", "Every run, whether an agent, a command or this console started it."),
      h("div", { class: "row wrap" }, fields),
      body,
    ],
    update,
  };
}

function table(runs, tasks) {
  const row = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  const rows = runs.map((run) =>
    row("td", [
      h("a", { href: `#run/${run.run_id}` }, runName(run, tasks)),
      badge(run.state),
      when(run.created_at),
      runTime(run),
      h("span", { class: "soft" }, run.error?.slice(0, 160)),
    ]),
  );
  const head = row("th", ["Task", "State", "Started", "Took", "Error"]);
  return h("div", { class: "card" }, h("table", {}, h("thead", {}, head), h("tbody", {}, rows)));
}
