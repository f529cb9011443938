// One run: how it ended, its trace and its log.
import { call, perform, picture, poll } from "./api.js";
import {
  alertBox,
  badge,
  button,
  empty,
  fileName,
  fill,
  h,
  header,
  runName,
  runTime,
  when,
  whenChanged,
} from "./dom.js";
import { logViewer } from "./log.js";
import { traceViewer } from "./trace.js";

export function runPage(run_id, signal) {
  const summary = h("div", { class: "stack" });
  const log = logViewer(run_id);
  const trace = traceViewer(run_id, signal, { onStep: log.follow, onAttempt: showAttempt });
  const details = h("div", { class: "stack" }, trace.element, log.element);
  const ended = new AbortController();
  let record, attempt, tasks;

  function showSummary() {
    if (!record) return;
    const name = runName(record, tasks);
    whenChanged(summary, [record, attempt, name], () => describe(record, attempt, name));
  }

  async function showAttempt(number) {
    attempt = number;
    showSummary();
    await log.load(record.repeat ? number : null);
  }

  poll(
    async () => {
      try {
        record = await call("get_run_status", { run_id });
        await trace.load();
        if (record.finished_at) ended.abort();
      } catch (error) {
        if (error.code !== "unknown_run") return;
        ended.abort();
        fill(summary, empty("This run is not here", "Retention may have removed it."));
        details.hidden = true;
      }
    },
    1000,
    AbortSignal.any([signal, ended.signal]),
  );

  return { content: [summary, details], update: (state) => ((tasks = state.tasks), showSummary()) };
}

/** How the selected attempt ended, which for a single one is how the run did. */
function endingOf(record, attempt) {
  const failed = record.repeat?.failed.find((each) => each.attempt === attempt);
  if (failed) return { ...failed, error: `Attempt ${attempt} failed. ${failed.error}` };
  return attempt <= record.repeat?.seconds.length - (record.state === "cancelled") ? {} : record;
}

function lastPass({ run_id, comparison, now, proposal }) {
  return h(
    "section",
    { class: "card stack", "aria-label": "Last pass" },
    h("h2", {}, "When it ", h("a", { href: `#run/${run_id}` }, "last passed"), ", and now"),
    h("img", { class: "pair", src: picture(comparison), alt: "The same step in both runs" }),
    h("p", {}, `Since then, ${now}.`),
    proposal && h("pre", { class: "source" }, proposal),
  );
}

function describe(record, attempt, name) {
  const { repeat } = record;
  const { error, failure } = endingOf(record, attempt);
  const facts = [
    when(record.created_at),
    runTime(record),
    repeat && `${repeat.passed} of ${repeat.requested} passed`,
    record.run_id,
  ];
  const stop =
    !record.finished_at &&
    button("Stop", () => perform("stop_task", { run_id: record.run_id }), "danger");
  const explanation = [
    error,
    failure?.file && `at ${fileName(failure.file)}:${failure.line}  ${failure.source}`,
    ...(failure?.seen ?? []),
  ];
  const frame =
    failure?.frame && h("a", { href: picture(failure.frame), target: "_blank" }, "Failure frame");
  return [
    header([name, " ", badge(record.state)], facts.filter(Boolean).join(" · "), frame, stop),
    repeat && !error && record.error && h("p", {}, `Attempt ${attempt} passed.`),
    error &&
      alertBox(explanation.filter(Boolean).join("\n  "), record.state === "failed" ? "" : "warn"),
    failure?.last_pass && lastPass(failure.last_pass),
    [
      ...record.notes,
      ...record.stale_sources.map((path) => `Edited but not reloaded: ${path}`),
    ].map((note) => alertBox(note, "warn")),
    record.result !== null &&
      h(
        "pre",
        { class: "log", "aria-label": "Result" },
        `Result: ${JSON.stringify(record.result)}`,
      ),
  ];
}
