// A screenshot on which a box is drawn, to add a feature or to correct one.
import { picture } from "./api.js";
import { button, empty, h, labelled } from "./dom.js";
import { outline, stage } from "./stage.js";

export function annotator(onSave) {
  const view = stage("The screenshot to annotate");
  const hint = empty(
    "Take a screenshot to begin",
    "Then drag a box around an icon or a state, such as a ticked box. Text needs no template.",
  );
  const numbers = ["x", "y", "width", "height"].map((name, n) =>
    h("input", { type: "number", min: n > 1 ? 1 : 0, required: true, name, oninput: draw }),
  );
  const name = h("input", { required: true, placeholder: "save_button" });
  const anywhere = h("input", { type: "checkbox" });
  const save = h("button", { class: "primary" });
  const addInstead = button("Add another", () => open(image));
  const form = h(
    "form",
    { class: "stack", hidden: true, onsubmit },
    h(
      "div",
      { class: "row wrap box-fields" },
      numbers.map((input) => labelled(input.name, input)),
    ),
    labelled("Name", name),
    h(
      "div",
      { class: "row spread wrap" },
      h("label", { class: "row" }, anywhere, "It moves: search anywhere"),
      h("div", { class: "row" }, addInstead, save),
    ),
  );
  const element = h("div", { class: "card stack sticky" }, hint, view.element, form);
  let image, editing, others;

  const bbox = () => numbers.map((input) => +input.value);
  function draw() {
    view.mark(
      others.map((each) => outline(each, "miss")),
      outline(bbox(), "hit"),
    );
  }

  /** With a `feature`, its box is what is corrected. `marked` are lookalikes to outline. */
  function open(path, feature, marked = []) {
    [image, editing, others] = [path, feature, marked];
    view.show(picture(path));
    numbers.forEach((input, n) => (input.value = feature?.bbox ? Math.round(feature.bbox[n]) : ""));
    [name.value, anywhere.checked] = [feature?.name ?? "", Boolean(feature?.anywhere)];
    name.readOnly = corrects();
    addInstead.hidden = !feature;
    save.textContent = corrects() ? "Save box" : "Add feature";
    hint.hidden = !(form.hidden = false);
    draw();
    element.scrollIntoView({ block: "nearest" });
  }

  const corrects = () => editing?.number !== undefined;

  async function onsubmit(event) {
    event.preventDefault();
    const drawn = { name: name.value, bbox: bbox(), anywhere: anywhere.checked, image };
    if (await onSave(drawn, corrects() && editing)) open(image);
  }

  view.element.classList.add("drawing");
  view.element.onpointerdown = (down) => {
    const [x, y] = view.pixelAt(down);
    view.element.setPointerCapture(down.pointerId);
    view.element.onpointermove = (event) => {
      const [toX, toY] = view.pixelAt(event);
      [Math.min(x, toX), Math.min(y, toY), Math.abs(toX - x), Math.abs(toY - y)].forEach(
        (value, n) => (numbers[n].value = value),
      );
      draw();
    };
  };
  view.element.onlostpointercapture = () => ((view.element.onpointermove = null), name.focus());

  return { element, open };
}
