// A plugin's own page, in a sandbox. It is told of its tasks and runs, and may ask to start one.
import { perform } from "./api.js";
import { empty, h, header, whenChanged } from "./dom.js";

export const pluginTitle = (name, state) =>
  state.tasks.find((task) => task.plugin === name)?.plugin_title ?? name;

export function pluginPage(name, signal) {
  const [holder, title] = [h("div"), h("span")];
  let frame,
    tasks = [],
    scheduled;
  const tell = () => frame?.contentWindow?.postMessage({ tasks }, "*");

  addEventListener(
    "message",
    ({ source, data }) => {
      const own =
        source === frame?.contentWindow && tasks.some((task) => task.task_id === data?.start);
      if (own) perform("start_task", { name: data.start, scheduled });
    },
    { signal },
  );

  function update(state) {
    const runOf = ({ task_id }) =>
      state.open_runs.find((run) => run.task_id === task_id) ?? state.last_runs[task_id] ?? null;
    tasks = state.tasks
      .filter((task) => task.plugin === name)
      .map((task) => ({ ...task, run: runOf(task) }));
    whenChanged(title, pluginTitle(name, state), () => pluginTitle(name, state));
    scheduled = state.scheduler;
    const version = state.pages[name];
    whenChanged(holder, version ?? null, () =>
      version === undefined
        ? empty("This page is gone", "Its plugin was removed, or no longer brings a page.")
        : (frame = h("iframe", {
            title: name,
            sandbox: "allow-scripts",
            src: `plugin/${encodeURIComponent(name)}?${version}`,
            onload: tell,
          })),
    );
    tell();
  }
  return {
    content: [header(title, "A plugin's page. It reloads with its plugin."), holder],
    update,
  };
}
