// A frame with boxes drawn over it, in the frame's own pixels.
import { fill, h } from "./dom.js";

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export const outline = ([x, y, width, height], kind) =>
  shape("rect", { x, y, width, height, class: kind });

/** What a step of a trace searched, found and clicked. */
export function marksOf(step) {
  const points = [step.input?.at, step.input?.to].filter(Boolean);
  return [
    step.region && outline(step.region, "region"),
    (step.boxes ?? []).map((box) => outline(box, step.ok ? "hit" : "miss")),
    points.map(([cx, cy]) => shape("circle", { cx, cy, r: 9, class: "click" })),
  ];
}

/** One box of a picture, as a thumbnail. */
export function crop(source, [x, y, width, height]) {
  const inner = shape("svg", { width, height, viewBox: [x, y, width, height].join(" ") });
  inner.append(shape("image", { href: source }));
  const outer = shape("svg", { class: "crop", viewBox: `0 0 ${width} ${height}` });
  outer.append(inner);
  return outer;
}

export function stage(description) {
  const marks = shape("svg", { "aria-hidden": true });
  const image = h("img", { alt: description, draggable: false });
  const element = h("div", { class: "stage", hidden: true }, image, marks);
  image.onload = () => {
    marks.setAttribute("viewBox", `0 0 ${image.naturalWidth} ${image.naturalHeight}`);
    element.hidden = false;
  };
  image.onerror = () => (element.hidden = true);
  return {
    element,
    show(source) {
      if (!source) element.hidden = true;
      else if (image.getAttribute("src") === source) element.hidden = !image.naturalWidth;
      else image.src = source;
    },
    mark: (...shapes) => fill(marks, shapes),
    /** The frame's pixel under a pointer event. */
    pixelAt(event) {
      const { left, top, width } = image.getBoundingClientRect();
      const inside = (offset, limit) =>
        Math.min(Math.max(Math.round((offset * image.naturalWidth) / width), 0), limit);
      return [
        inside(event.clientX - left, image.naturalWidth),
        inside(event.clientY - top, image.naturalHeight),
      ];
    },
  };
}
