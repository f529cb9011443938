// Basic Options, the options that all tasks share, and ending the supervisor.

import { perform } from "./api.js";
import {
  alertBox,
  ask,
  button,
  facts,
  h,
  header,
  setting,
  toggle,
  translator,
  whenChanged,
} from "./dom.js";
import { optionsForm } from "./options.js";

const WARNING =
  "A connected agent can run any Python code with your account's permissions, and read or change your files. Turn this on only for agents that you trust.";

const card = (title, action, ...body) =>
  h(
    "section",
    { class: "card stack narrow", "aria-label": title },
    h("div", { class: "row spread" }, h("h2", {}, title), action),
    body,
  );

export function settingsPage() {
  const [status, languages] = [h("div"), h("div")];
  const [groups, about] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const forms = new Map();
  const mcp = toggle({ onclick: change });

  async function change(event) {
    event.preventDefault(); // the switch shows what the supervisor reports, and nothing sooner
    const on = mcp.checked;
    if (!on || (await ask("Enable the MCP server?", h("p", {}, WARNING), "Enable")))
      perform("set_mcp", { on });
  }

  async function quit() {
    const body = h("p", {}, "Any run is cancelled, and a private display is closed.");
    if (await ask("Quit ok-runtime?", body, "Quit")) perform("stop_supervisor");
  }

  function update(state) {
    const { url, error, record } = state.mcp;
    mcp.checked = Boolean(url);
    status.hidden = !(url || error);
    whenChanged(status, state.mcp, () =>
      error
        ? alertBox(error)
        : facts([
            ["Address", h("code", {}, url)],
            ["Token in", h("code", {}, record)],
          ]),
    );
    languages.hidden = !state.language.offered.length;
    whenChanged(languages, state.language, () => languageSetting(state.language));

    for (const group of state.groups) {
      if (!forms.has(group.task_id)) forms.set(group.task_id, optionsForm(group.task_id));
      forms.get(group.task_id).update(group);
    }
    const heads = state.groups.map((group) => [
      group.task_id,
      ...[group.name, group.description].map(translator(group)),
      group.error,
    ]);
    groups.hidden = !heads.length;
    whenChanged(groups, heads, () =>
      heads.map(([id, name, description, problem]) =>
        card(
          name,
          null,
          description && h("p", { class: "soft" }, description),
          problem && alertBox(`No task can run. ${problem}`),
          forms.get(id).element,
        ),
      ),
    );
    const { folder, target, supervisor_pid, language } = state;
    whenChanged(about, [folder, target, supervisor_pid, language, state.about], () =>
      aboutProject(state),
    );
  }

  return {
    update,
    content: [
      header("Settings", "Kept for this project."),
      card(
        "Basic Options",
        button("Reset", () => perform("set_mcp", { on: null })),
        setting(
          "Enable MCP Server",
          "Lets a coding agent on this computer develop and run tasks.",
          mcp,
        ),
        status,
        languages,
      ),
      groups,
      card("Project", button("Quit", quit, "danger"), about),
    ],
  };
}

function languageSetting({ offered, chosen }) {
  const select = h(
    "select",
    { onchange: () => perform("set_language", { language: select.value }) },
    offered.map((name) => h("option", { selected: name === chosen }, name)),
  );
  return setting("Language", "Of the tasks' own texts, and of the text that they read.", select);
}

function aboutProject(state) {
  const { version, about, links } = state.about;
  const own = links[state.language.locale] ?? links.default ?? links;
  const link = ([name, to]) => [
    name,
    /^https?:\/\/\S+$/.test(to) ? h("a", { href: to, target: "_blank" }, to) : to,
  ];
  return [
    facts([
      ["Version", version],
      ["Folder", state.folder],
      ["Target", state.target],
      ["Supervisor", `pid ${state.supervisor_pid}`],
      ...Object.entries(own)
        .filter(([, to]) => typeof to === "string")
        .map(link),
    ]),
    about && h("p", { class: "soft lines" }, about.trim().replace(/\s*\n\s*/g, "\n")),
  ];
}
