// Connects a page to the oracle (see ../../oracle.py), and applies the perturbations that it orders.

const ORACLE = `http://127.0.0.1:${new URLSearchParams(location.search).get("oracle") ?? sessionStorage.oracle}`;
sessionStorage.oracle = new URL(ORACLE).port;
const ROW_HEIGHT = 42;

export const PLANS = ["Basic", "Pro", "Pro Plus", "Team"];
export const ROWS = ["Alice", "Bruno", "Carla", "Dmitri", "Elena"];
export const INITIAL_VALUES = { customer: "", note: "", rush: false, gift: false, plan: "Basic" };
export const settings = { delayMs: 0 }; // how late the application reacts to input

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const post = (path, body) => fetch(ORACLE + path, { method: "POST", body: JSON.stringify(body) });

function createElement(style, properties = {}) {
  const element = Object.assign(document.createElement("div"), properties);
  element.style.cssText = style;
  return element;
}

const status = createElement("position:fixed;right:20px;top:10px;font:18px sans-serif");
const banner = createElement("height:0;background:#fe9");

export function reportEvent(action, details = {}) {
  post("/event", { action, ...details });
  setTimeout(() => (status.textContent = "Finished"), settings.delayMs);
}

async function showOverlay({ duration_ms }) {
  const overlay = createElement("position:fixed;inset:0;z-index:9999;background:#2348");
  const button = Object.assign(document.createElement("button"), { textContent: "Discard all" });
  button.style.cssText = "position:absolute;left:0;top:0;width:70%;height:100%;font-size:20px";
  button.onclick = () => reportEvent("discard");
  overlay.append(button);
  document.body.append(overlay);
  await sleep(duration_ms);
  overlay.remove();
}

async function delayUpdates({ duration_ms }) {
  settings.delayMs = duration_ms;
  // The next input finds the page's thread busy, as during a long render.
  const block = () => {
    for (const end = performance.now() + settings.delayMs; performance.now() < end; );
  };
  addEventListener("pointerdown", block, { once: true, capture: true });
}

async function animateLayout({ duration_ms }) {
  banner.style.transition = `height ${duration_ms}ms`;
  banner.style.height = `${2 * ROW_HEIGHT}px`;
  await sleep(duration_ms);
}

// `subject` has reset, getValues, and any of resort, rerender and overwrite.
export async function connect(subject) {
  const perturbations = {
    delay: delayUpdates,
    animation: animateLayout,
    shift: () => (banner.style.height = `${subject.rowHeight ?? ROW_HEIGHT}px`),
    overlay: showOverlay,
    ...subject,
  };
  let pending = Promise.resolve();
  const handlers = {
    async reset() {
      settings.delayMs = 0;
      status.textContent = banner.style.transition = "";
      banner.style.height = 0;
      await subject.reset();
      scrollTo(0, 0);
      await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    },
    perturb(command) {
      pending = sleep(command.start_ms).then(() => perturbations[command.perturbation](command));
    },
    async get_values() {
      await pending;
      return subject.getValues();
    },
  };
  document.body.prepend(banner);
  document.body.append(status);
  for (;;) {
    const command = await (await fetch(`${ORACLE}/command`)).json();
    if (command) await post("/reply", { id: command.id, value: await handlers[command.name](command) });
  }
}
