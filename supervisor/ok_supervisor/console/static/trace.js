// A run's steps on a timeline, each with its frame, boxes and source line. It opens at the last.
import { call, picture } from "./api.js";
import { button, empty, facts, fileName, fill, h, seconds, whenChanged } from "./dom.js";
import { marksOf, stage } from "./stage.js";

const STRETCH = 500;

export function traceViewer(run_id, signal, { onStep, onAttempt }) {
  const view = stage("The frame of the selected step");
  const list = h("ol", {
    class: "steps card",
    role: "listbox",
    tabIndex: 0,
    "aria-label": "Steps",
  });
  const [timeline, choices, detail] = [
    h("div", { class: "timeline" }),
    h("div", { class: "row" }),
    h("div", { class: "stack" }),
  ];
  const viewer = h(
    "div",
    { class: "stack" },
    choices,
    timeline,
    h(
      "div",
      { class: "split" },
      list,
      h("section", { class: "card stack", "aria-label": "Step" }, view.element, detail),
    ),
  );
  const element = h("div");
  addEventListener("keydown", onkeydown, { signal });
  let wanted = {},
    steps = [],
    selected = -1,
    following = true;

  async function load(change) {
    if (change) ((wanted = change), (following = true));
    const trace = await call("read_steps", { run_id, ...wanted });
    await onAttempt(trace.attempt);
    whenChanged(element, trace.total > 0, () =>
      trace.total
        ? viewer
        : empty("No steps", "This run ended before its task began, or was not traced."),
    );
    whenChanged(
      choices,
      [
        trace.attempts,
        trace.failed,
        trace.attempt,
        trace.start,
        trace.total > STRETCH && trace.total,
      ],
      () => navigation(trace),
    );
    choices.hidden = !choices.children.length;
    const before = list.shown;
    steps = trace.steps;
    whenChanged(list, steps, () => steps.map(item));
    if (list.shown === before || !steps.length) return;
    fill(timeline, steps.map(bar));
    const failed = steps.findLastIndex((step) => step.kind === "failure");
    // A wait that ran out is the cause only if the failure was raised on its line.
    const wait = steps[failed - 1];
    const raised = wait?.kind === "wait" && !wait.ok && wait.line === steps[failed].line;
    const cause = raised ? failed - 1 : failed;
    select(
      following ? (cause < 0 ? steps.length - 1 : cause) : Math.min(selected, steps.length - 1),
    );
  }

  function navigation({ attempts, failed, attempt, start, total }) {
    const jump = (text, to) => button(text, () => load({ attempt, start: Math.max(to, 0) }));
    return [
      attempts.length > 1 &&
        h(
          "select",
          { "aria-label": "Attempt", onchange: (event) => load({ attempt: +event.target.value }) },
          attempts.map((number) =>
            h(
              "option",
              { value: number, selected: number === attempt },
              `Attempt ${number}`,
              failed.includes(number) && " (failed)",
            ),
          ),
        ),
      start > 0 && jump("Earlier steps", start - STRETCH),
      start + STRETCH < total && jump("Later steps", start + STRETCH),
      total > STRETCH && h("small", {}, `From step ${start + 1} of ${total}`),
    ];
  }

  const missed = (step) => step.kind === "failure" || (step.kind === "wait" && !step.ok);
  const choose = (index) => () => ((following = false), select(index));

  function item(step, index) {
    const verb =
      {
        wait: step.gone ? "wait until gone: " : "wait for ",
        find: "find ",
        look: "look at the ",
        start: "start ",
        log: "log: ",
      }[step.kind] ?? "";
    return h(
      "li",
      {
        id: `step-${index}`,
        role: "option",
        class: missed(step) ? "missed" : "",
        onclick: choose(index),
      },
      h("small", {}, `${step.time.toFixed(2)} s`),
      h(
        "span",
        {},
        verb,
        step.what.slice(0, 140),
        step.kind === "find" && !step.ok && h("small", {}, " not there"),
      ),
      h("small", {}, step.seconds >= 0.001 && seconds(step.seconds)),
    );
  }

  function bar(step, index) {
    const span = steps.at(-1).time + steps.at(-1).seconds - steps[0].time || 1;
    const mark = h("span", {
      class: missed(step) ? "missed" : step.input ? "input" : "",
      title: step.what,
      onclick: choose(index),
    });
    mark.style.left = `${((step.time - steps[0].time) / span) * 99.6}%`;
    mark.style.width = `${(step.seconds / span) * 99.6}%`;
    return mark;
  }

  function select(index) {
    selected = index;
    [...list.children].forEach((each, n) => (each.ariaSelected = n === index));
    [...timeline.children].forEach((each, n) => each.toggleAttribute("data-current", n === index));
    list.setAttribute("aria-activedescendant", `step-${index}`);
    const { offsetTop, offsetHeight } = list.children[index];
    list.scrollTop = Math.min(
      Math.max(list.scrollTop, offsetTop + offsetHeight + 6 - list.clientHeight),
      offsetTop - 6,
    );
    const step = steps[index];
    const framed = steps.findLast((each, n) => n <= index && each.frame);
    view.show(framed?.picture && picture(framed.picture));
    view.mark(framed === step && marksOf(step));
    if (!following || missed(step)) onStep(step.ended);
    const caveat = framed?.picture
      ? framed !== step && "This step has no frame. This is an earlier step's."
      : framed && "This step's frame was not kept.";
    const known = [
      ["Phase", step.phase?.replace("_", " ")],
      ["Needs", step.needed?.toFixed(2)],
      ...(step.boxes ?? [])
        .slice(0, 6)
        .map(([x, y, width, height, score, name]) => [
          step.ok ? "Found" : "Nearest",
          `${name ?? ""} at [${[x, y, width, height].join(", ")}], ${step.label ?? `score ${score.toFixed(2)}`}`,
        ]),
      ...(step.seen ?? []).map((line) => ["Seen", line]),
      ["Message", step.kind === "log" && step.what],
    ];
    fill(
      detail,
      caveat && h("p", { class: framed.picture ? "soft" : "alert warn" }, caveat),
      step.kind !== "start" &&
        step.file &&
        h(
          "pre",
          { class: "source" },
          h("span", { class: "soft" }, `${fileName(step.file)}:${step.line}  `),
          step.source,
        ),
      facts(known),
    );
  }

  function onkeydown(event) {
    if (event.target.matches("select, input, .log")) return;
    const to = { ArrowUp: selected - 1, ArrowDown: selected + 1, Home: 0, End: steps.length - 1 }[
      event.key
    ];
    if (to !== undefined) event.preventDefault();
    if (steps[to]) choose(to)();
  }
  return { element, load };
}
