// The target as it is now. Frames are asked for only while this page is in view.
import { call, perform, poll } from "./api.js";
import { controlPanel } from "./control.js";
import { alertBox, badge, button, empty, h, header, runName, whenChanged } from "./dom.js";
import { marksOf, stage } from "./stage.js";

export function livePage(_, signal) {
  const view = stage("The target application");
  const [notice, latest] = [h("div"), h("ul", { class: "plain soft" })];
  const status = h("div", { class: "row wrap", role: "status" });
  const control = controlPanel(view, signal);
  let serial = 0,
    seen = false;

  poll(
    async () => {
      const live = await call("live_view", { after: serial }).catch(() => null);
      if (!live) return;
      serial = live.serial;
      if (live.image) ((seen = true), view.show(live.image));
      view.mark(live.steps.map((step) => marksOf({ ...step, region: null })));
      whenChanged(latest, live.steps, () =>
        live.steps.map((step) =>
          h(
            "li",
            {},
            step.what,
            step.ok === false ? ": not found" : step.boxes && `: ${step.boxes[0][4].toFixed(2)}`,
          ),
        ),
      );
      whenChanged(notice, [seen, live.trouble], () =>
        seen
          ? live.trouble && alertBox(`This is the last frame. ${live.trouble}`, "warn")
          : empty(
              "Nothing to show yet",
              `Start a task, and its target appears here. ${live.trouble ?? ""}`,
            ),
      );
    },
    120,
    signal,
  );

  function update(state) {
    const active = state.open_runs.find((run) => run.run_id === state.owner);
    const byEnd = (a, b) => new Date(a.finished_at) - new Date(b.finished_at);
    const run = active ?? Object.values(state.last_runs).sort(byEnd).at(-1);
    whenChanged(status, [run?.run_id, run?.state, state.offline], () =>
      run && !state.offline
        ? [
            h("a", { href: `#run/${run.run_id}` }, runName(run, state.tasks)),
            badge(run.state),
            active && button("Stop", () => perform("stop_task", { run_id: run.run_id }), "danger"),
            h("span", { class: "soft" }, run.error?.slice(0, 300)),
          ]
        : h("span", { class: "soft" }, !state.offline && "Nothing is running."),
    );
  }

  const hint = "The target, with the latest matches in green and clicks in orange.";
  const picture = h("div", { class: "card stack" }, status, notice, view.element, latest);
  return {
    update,
    content: [
      header("Live view", hint, control.buttons),
      control.trouble,
      h("div", { class: "split reversed optional" }, picture, control.recording),
    ],
  };
}
