// Taking control of the target, and recording what is done as a task.
import { call, oneAtATime, perform } from "./api.js";
import { alertBox, ask, button, fill, h, toast, whenChanged } from "./dom.js";
import { watchGestures } from "./gestures.js";

export function controlPanel(view, leavingPage) {
  const keys = h("textarea", { class: "keys", "aria-label": "Keys for the target", hidden: true });
  const [buttons, trouble] = [h("div", { class: "row" }), h("div")];
  const code = h("pre", { class: "source", "aria-label": "Recorded task" });
  const uses = h("div", { class: "row wrap" });
  const title = h("h2", {}, "Recorded task");
  const recording = h("section", { class: "card stack", hidden: true }, title, code, uses);
  let release;

  const take = oneAtATime(async (record) => {
    const { run_id } = (await perform("take_control", { record }))?.result ?? {};
    if (!run_id) return;
    const [ended, waiting] = [new AbortController(), []];
    const signal = AbortSignal.any([ended.signal, leavingPage]);
    let leaving = false,
      wake;
    const send = (gesture) => (waiting.push(gesture), wake?.());
    const watcher = watchGestures(view, keys, send, { signal, wantsDoubleClicks: record });
    const leave = () =>
      call("send_gestures", { run_id, gestures: [], leaving: true }, { keepalive: true });
    addEventListener("pagehide", leave, { signal });
    leavingPage.addEventListener("abort", leave, { signal: ended.signal });
    release = () => (watcher.flush(), (leaving = true));
    show(record ? "Stop recording" : "Release control");
    [recording.hidden, uses.hidden] = [!record, true];
    keys.focus({ preventScroll: true });

    // One call at a time keeps the gestures in order, and tells the supervisor that we are here.
    let answer;
    while (!(signal.aborted || answer?.ended)) {
      answer = await call("send_gestures", { run_id, gestures: waiting.splice(0), leaving }).catch(
        (error) => ({ ended: error.code !== "busy", trouble: error.message }),
      );
      if (answer.code) whenChanged(code, answer.code, () => answer.code);
      whenChanged(trouble, answer.trouble, () => answer.trouble && alertBox(answer.trouble));
      if (!waiting.length) await new Promise((resolve) => setTimeout((wake = resolve), 200));
    }
    ended.abort();
    show();
    if (record && answer?.code) offer(run_id, answer);
  });

  function offer(run_id, { file, code }) {
    const secrets = [...new Set(code.match(/(?<=self\.secret\(")\w+/g))];
    const run = () => perform("start_task", { name: file, hooks: true });
    uses.hidden = false;
    fill(
      uses,
      button("Run", oneAtATime(run), "primary"),
      button("Save", () => save(run_id)),
      secrets.map((name) => h("small", {}, `It needs \`ok secret set ${name}\`.`)),
    );
  }

  async function save(run_id) {
    const name = h("input", { required: true, pattern: "\\w+", "aria-label": "File name" });
    const body = [h("p", { class: "soft" }, "A name such as enter_order, without .py."), name];
    const saved =
      (await ask("Save the task", body, "Save")) &&
      (await perform("save_recording", { run_id, name: name.value }));
    if (saved) toast(`Saved as ${saved.result}.`, false);
  }

  function show(ending) {
    keys.hidden = !ending;
    view.element.classList.toggle("controlled", Boolean(ending));
    fill(
      buttons,
      ending
        ? button(ending, (event) => event.detail < 2 && release(), "primary")
        : [button("Take control", () => take(false)), button("Record", () => take(true))],
    );
  }

  show();
  view.element.append(keys);
  return { buttons, trouble, recording };
}
