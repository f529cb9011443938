// Building elements. Children are appended as nodes or as text, so nothing is ever parsed as HTML.

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (name in element && name !== "list") element[name] = value;
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Rebuild an element's content only when `data` has changed, so that focus and selection stay. */
export function whenChanged(element, data, build) {
  const key = JSON.stringify(data);
  if (element.shown !== key) fill(element, build());
  element.shown = key;
}

export const badge = (state) => h("span", { class: `badge ${state}` }, state);
export const alertBox = (text, tone = "") =>
  h("div", { class: `alert ${tone}` }, h("pre", {}, text));
export const empty = (title, hint) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", { class: "soft" }, hint));
export const toggle = (properties) =>
  h("input", { type: "checkbox", role: "switch", ...properties });

export function header(title, hint, ...actions) {
  const words = h("div", {}, h("h1", {}, title), h("p", { class: "soft" }, hint));
  return h("header", { class: "row spread wrap" }, words, h("div", { class: "row wrap" }, actions));
}

export function setting(label, hint, control) {
  if (control.role === "group") control.ariaLabel = label;
  return h(
    control.role === "group" ? "div" : "label",
    { class: "setting row spread" },
    h("span", {}, label, hint && h("small", {}, hint)),
    control,
  );
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const rows = pairs.filter(([, value]) => value);
  const cells = rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return rows.length > 0 && h("dl", { class: "facts" }, cells);
}

export function toast(text, isError = true) {
  const note = h("div", { class: isError ? "alert" : "card" }, text);
  document.querySelector("#toasts").append(note);
  setTimeout(() => note.remove(), isError ? 9000 : 4000);
}

/** Show a dialog. Resolves to the choice that was made, or "". Enter makes the first. */
export function ask(title, body, ...choices) {
  const onsubmit = (event) => (event.preventDefault(), dialog.close(event.submitter.value));
  const buttons = h(
    "div",
    { class: "row" },
    button("Cancel", () => dialog.close("")),
    choices.map((value, n) => h("button", { class: n ? "" : "primary", value }, value)),
  );
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("form", { class: "stack", onsubmit }, h("h2", {}, title), body, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue));
  });
}

export const labelled = (label, control) =>
  h("label", { class: "field" }, h("small", {}, label), control);
export const button = (text, onclick, tone = "") =>
  h("button", { type: "button", class: tone, onclick }, text);

export const seconds = (value) =>
  value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toFixed(value < 10 ? 2 : 0)} s`;
export const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const fileName = (path) => path.split(/[\\/]/).at(-1);

/** A function from a task's own text to that text in the project's language. */
export const translator = (task) => (words) =>
  Object.hasOwn(task.translations, words) ? task.translations[words] : words;

export function runName({ task_id, file_path, operation }, tasks = []) {
  const task = tasks.find((each) => each.task_id === task_id);
  if (task) return translator(task)(task.name);
  const own = { control: "A person in control", record: "A recording" }[operation];
  return own ?? task_id?.split(".").at(-1) ?? (file_path ? fileName(file_path) : operation);
}
export const runTime = (run) =>
  run.finished_at ? seconds((new Date(run.finished_at) - new Date(run.created_at)) / 1000) : "";
