// A run's log, or one attempt's part of it, which follows the selected step.
import { call, oneAtATime } from "./api.js";
import { button, fill, h } from "./dom.js";

const linesOf = (text) => text.match(/.*\n|.+/g)?.map((line) => h("span", {}, line)) ?? [];

export function logViewer(run_id) {
  const log = h("pre", { class: "log", tabIndex: 0, "aria-label": "Log" });
  const earlier = button("Show earlier lines", oneAtATime(showEarlier));
  const title = h("div", { class: "row spread" }, h("h2", {}, "Log"), earlier);
  let shown = {},
    moment;
  earlier.hidden = true;

  async function load(attempt) {
    const { start, text } = await call("read_log", { run_id, attempt });
    const [same, top] = [attempt === shown.attempt && shown.text, log.scrollTop];
    const atEnd = top + log.clientHeight >= log.scrollHeight - 8;
    // Someone who has scrolled up to read keeps their lines, while the run goes on.
    if (same && (text === shown.text || (!atEnd && start !== shown.first))) return;
    shown = { attempt, text, start, first: start };
    fill(log, linesOf(text));
    earlier.hidden = !start;
    log.scrollTop = same && !atEnd ? top : log.scrollHeight;
    if (!same) follow(moment);
  }

  async function showEarlier() {
    const { start, text } = await call("read_log", {
      run_id,
      attempt: shown.attempt,
      end: shown.start,
    });
    log.prepend(...linesOf(text));
    earlier.hidden = !(shown.start = start);
  }

  /** Mark the last line that was written by this time. */
  function follow(time) {
    moment = time;
    log.querySelector(".current")?.classList.remove("current");
    const line = [...log.children].findLast(
      ({ textContent }) =>
        /^\d{4}-/.test(textContent) && textContent.slice(0, 23).replace(",", ".") <= time,
    );
    if (!line) return;
    line.classList.add("current");
    log.scrollTop = line.offsetTop - log.clientHeight / 2;
  }

  return { element: h("section", { class: "card stack" }, title, log), load, follow };
}
