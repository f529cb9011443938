// Making features from a screenshot, and managing those that there are.
import { annotator } from "./annotator.js";
import { call, oneAtATime, perform, picture } from "./api.js";
import { alertBox, ask, button, empty, fileName, fill, h, header, toast } from "./dom.js";
import { crop } from "./stage.js";

const AT_ONCE = 200;

export function templatesPage() {
  const editor = annotator(oneAtATime(save));
  const list = h("div", { class: "stack" });
  const search = h("input", { type: "search", placeholder: "Find a feature", oninput: show });
  const shots = h("select", {
    "aria-label": "Open a stored screenshot",
    hidden: true,
    onchange: () => (editor.open(shots.value), (shots.selectedIndex = 0)),
  });
  const undo = button(
    "Undo",
    oneAtATime(() => change("undo_templates", { version: listed.version })),
  );
  let listed, seen;
  undo.disabled = true;

  async function change(operation, parameters) {
    const done = await perform(operation, parameters);
    await load();
    return done;
  }

  async function save({ name, bbox, anywhere, image }, corrected) {
    if (corrected) {
      const { version, number } = corrected;
      return change("correct_template", { version, number, bbox, anywhere });
    }
    await load(); // an agent may have added that name meanwhile
    const namesakes = listed?.features.filter((feature) => feature.name === name) ?? [];
    const question = `It has ${namesakes.length} already. A variant is one more look of it. Replace removes the others.`;
    const choice =
      namesakes.length > 0 &&
      (await ask(`${name} exists`, h("p", {}, question), "Add variant", "Replace"));
    if (choice === "") return;
    anywhere ||= namesakes.some((each) => each.anywhere);
    const variant = choice === "Add variant";
    const done = await change("add_template", { name, bbox, image, anywhere, variant });
    if (done) toast(`Added ${name}.`, false);
    return done;
  }

  async function load() {
    try {
      listed = await call("list_templates");
      show();
    } catch (error) {
      const busy = error.code === "busy" && "The features are listed when the run has ended.";
      fill(list, alertBox(busy || error.message, "warn"));
    }
  }

  function show() {
    if (!listed) return;
    const { features, screenshots, exported, problems, version } = listed;
    const faults = features.filter((each) => each.fault).length;
    const fitting = features
      .filter((each) => each.name.toLowerCase().includes(search.value.toLowerCase()))
      .reverse()
      .sort((a, b) => Boolean(b.fault) - Boolean(a.fault));
    undo.disabled = !listed.can_undo;
    shots.hidden = !screenshots.length;
    fill(
      shots,
      h("option", {}, "Open a screenshot"),
      screenshots.map((value) => h("option", { value }, fileName(value))),
    );
    const exporting = oneAtATime(() => change("generate_templates"));
    fill(
      list,
      faults > 0 && alertBox(`Nothing is exported until the bad boxes (${faults}) are fixed.`),
      !(faults || exported) &&
        h(
          "div",
          { class: "alert warn row spread" },
          "Tasks cannot use these yet.",
          button("Export", exporting, "primary"),
        ),
      problems.map((problem) => alertBox(problem, "warn")),
      !features.length && empty("No features yet", "Those that you add appear here."),
      fitting.slice(0, AT_ONCE).map((feature) => card({ ...feature, version })),
      fitting.length > AT_ONCE &&
        h("small", {}, `${fitting.length - AT_ONCE} more. Search for one.`),
    );
  }

  async function rename({ name, version }) {
    const to = h("input", { value: name, required: true, "aria-label": "New name" });
    const body = [h("p", { class: "soft" }, "Tasks that use the old name must be edited."), to];
    if (await ask(`Rename ${name}`, body, "Rename"))
      change("rename_template", { version, name, to: to.value });
  }

  async function remove({ name, number, version }) {
    const body = h("p", {}, "Only this box goes. Its screenshot is kept, and you can undo it.");
    if (await ask(`Delete ${name}?`, body, "Delete"))
      change("delete_template", { version, number });
  }

  function lookalike({ verdict, score, bbox, image }) {
    const path = listed.screenshots.find((each) => fileName(each) === image);
    const text = `Lookalike, ${verdict}: ${score.toFixed(2)} at [${bbox.join(", ")}] in ${image}`;
    return h(
      "li",
      {},
      button(text, () => editor.open(path, null, [bbox]), "link"),
    );
  }

  function card(feature) {
    const { name, bbox, screenshot, threshold, lookalikes, fault } = feature;
    const own = feature.number !== undefined;
    const here = lookalikes.filter((each) => each.image === fileName(screenshot));
    const facts = [
      feature.anywhere ? "anywhere" : bbox && `at [${bbox.join(", ")}]`,
      threshold && `needs ${threshold.toFixed(2)}`,
      own ? screenshot && fileName(screenshot) : "exported by another tool",
    ];
    const marked = here.map((each) => each.bbox);
    return h(
      "article",
      { class: "card stack", "aria-label": name },
      h(
        "div",
        { class: "row" },
        !fault && screenshot && bbox && crop(picture(screenshot), bbox),
        h(
          "div",
          { class: "grow" },
          h("h2", {}, name),
          h("small", {}, facts.filter(Boolean).join(" · ")),
        ),
      ),
      fault && alertBox(fault),
      lookalikes.length > 0 && h("ul", { class: "plain" }, lookalikes.map(lookalike)),
      h(
        "div",
        { class: "row" },
        screenshot && button("Show", () => editor.open(screenshot, feature, marked)),
        own && button("Rename", () => rename(feature)),
        own && button("Delete", () => remove(feature), "danger"),
      ),
    );
  }

  function update(state) {
    const now = `${state.supervisor_pid} ${Boolean(state.owner)}`;
    if (now !== seen && !(state.owner && listed)) load();
    seen = now;
  }

  async function shoot() {
    const shot = await perform("screenshot");
    if (shot) editor.open(shot.result.path);
  }

  return {
    update,
    content: [
      header(
        "Templates",
        "Named pictures that tasks look for with expect_feature.",
        shots,
        undo,
        button("Take screenshot", oneAtATime(shoot), "primary"),
      ),
      h(
        "div",
        { class: "split reversed" },
        editor.element,
        h("section", { class: "stack", "aria-label": "Features" }, search, list),
      ),
    ],
  };
}
