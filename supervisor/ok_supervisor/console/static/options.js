// The options of a task, or of a group that all tasks share. A field saves when it is changed.

import { call, exactly } from "./api.js";
import { asText, button, h, setting, toggle, translator, whenChanged } from "./dom.js";

const isNumber = (value) => typeof value === "number" || JSON.isRawJSON?.(value);

export function optionsForm(task_id) {
  const element = h("div", { class: "stack" });
  let fields = [];

  function update(task) {
    const tr = translator(task);
    const shape = Object.entries(task.options).map(([key, value]) => [
      tr(key),
      Array.isArray(value) || typeof value,
      tr(task.option_help[key]),
      task.option_choices[key],
    ]);
    element.hidden = !shape.length;
    whenChanged(element, shape, () => {
      fields = Object.keys(task.options).map((key) => field(task_id, key, task));
      return fields.map((each) => each.element);
    });
    for (const each of fields) each.update(task);
  }

  /** Resolves to whether every field is saved as it is shown. */
  async function saved() {
    const refused = (await Promise.all(fields.map((each) => each.saving))).indexOf(false);
    fields[refused]?.focus();
    return refused < 0;
  }

  return { element, update, saved };
}

function field(task_id, key, task) {
  const tr = translator(task);
  const { input, read, show } = control(key, task);
  const problem = h("div", { class: "row spread problem", role: "alert" });
  const element = h("div", {}, setting(tr(key), tr(task.option_help[key]), input), problem);
  const self = { element, update, saving: true, focus: () => input.focus() };
  let edited = false,
    refusal,
    latest;

  async function save(value) {
    edited = true;
    refusal = await call("set_options", { task_id, values: { [key]: value } }).then(
      () => null,
      (error) => error.message,
    );
    edited = Boolean(refusal);
    if (refusal) update(latest);
    dispatchEvent(new Event("performed"));
    return !refusal;
  }

  function undo() {
    [edited, refusal, self.saving] = [false, null, true];
    update(latest);
  }

  function update(now) {
    latest = now;
    if (!edited) show(now.options[key]);
    const invalid = now.invalid_options.includes(key);
    const keep = () => (self.saving = save(now.options[key]));
    problem.hidden = !(refusal || invalid);
    whenChanged(problem, [refusal, invalid], () =>
      refusal
        ? [`Not saved. ${refusal}`, button("Undo", undo)]
        : ["Its saved value is not valid.", button("Use this one", keep)],
    );
  }

  input.oninput = () => (edited = true);
  input.onblur = () =>
    (edited &&= Boolean(refusal) || asText(read()) !== asText(latest.options[key]));
  input.onchange = () => (self.saving = save(read()));
  return self;
}

function control(key, task) {
  const [sample, choices, tr] = [task.options[key], task.option_choices[key], translator(task)];
  if (typeof sample === "boolean") {
    const input = toggle();
    return { input, read: () => input.checked, show: (value) => (input.checked = value) };
  }
  if (Array.isArray(sample) && choices) return severalOf(choices, tr);
  if (choices) {
    const input = h(
      "select",
      {},
      choices.map((choice) => h("option", {}, tr(asText(choice)))),
    );
    const show = (value) => (input.selectedIndex = choices.map(asText).indexOf(asText(value)));
    return { input, read: () => choices[input.selectedIndex], show };
  }
  if (Array.isArray(sample)) return lineByLine(sample);
  // The worker reads the text as the type of the option's default.
  const secret = task.secret_options.includes(key);
  const input = h(asText(sample).includes("\n") ? "textarea" : "input", { autocomplete: "off" });
  if (secret) Object.assign(input, { type: "password", onfocus: () => input.select() });
  if (isNumber(sample)) input.inputMode = "decimal";
  return { input, read: () => input.value, show: (value) => setText(input, asText(value)) };
}

function setText(input, words) {
  if (input.value !== words) input.value = words; // or the caret would jump
}

/** Ticks. The list keeps the order in which they were ticked. */
function severalOf(choices, tr) {
  let chosen = [];
  const boxes = choices.map((choice) =>
    h("input", {
      type: "checkbox",
      onclick: ({ target }) =>
        (chosen = target.checked ? [...chosen, choice] : chosen.filter((each) => each !== choice)),
    }),
  );
  const labels = boxes.map((box, n) => h("label", { class: "row" }, box, tr(asText(choices[n]))));
  function show(value) {
    chosen = value;
    boxes.forEach((box, n) => (box.checked = value.includes(choices[n])));
  }
  return { input: h("div", { class: "choices", role: "group" }, labels), read: () => chosen, show };
}

function lineByLine(sample) {
  const input = h("textarea", { rows: 3, placeholder: "One to a line" });
  const words = sample.every((item) => typeof item === "string");
  function item(line) {
    try {
      return words ? line : JSON.parse(line, exactly);
    } catch {
      return line;
    }
  }
  const read = () => input.value.split("\n").filter(Boolean).map(item);
  return { input, read, show: (value) => setText(input, value.map(asText).join("\n")) };
}
