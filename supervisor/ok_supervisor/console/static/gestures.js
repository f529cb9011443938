// Turning what a person does on the target's picture into whole gestures, so nothing stays held.

const BUTTONS = ["left", "middle", "right"];
const MODIFIERS = { ctrlKey: "ctrl", altKey: "alt", shiftKey: "shift", metaKey: "win" };
const NAMED = /^(Escape|Backspace|Tab|Enter|Insert|Delete|Home|End|Page\w+|Arrow\w+|F\d+)$/;
const DOUBLE_CLICK = 250;

/** `keys` is a text area, so that input methods and pasting work. */
export function watchGestures(view, keys, send, { signal, wantsDoubleClicks }) {
  const on = (element, type, listener) => element.addEventListener(type, listener, { signal });
  let down,
    click,
    timer,
    wheel = 0;

  function emit(gesture) {
    clearTimeout(timer);
    for (const each of [click, gesture]) if (each) send(each);
    click = null;
  }

  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) > 5;
  on(view.element, "contextmenu", (event) => event.preventDefault());
  on(view.element, "mousedown", (event) => {
    event.preventDefault();
    keys.focus({ preventScroll: true });
    down = view.pixelAt(event);
  });
  on(view.element, "mouseup", (event) => {
    const [at, to, button] = [down, view.pixelAt(event), BUTTONS[event.button]];
    down = null;
    if (!(at && button)) return;
    if (apart(at, to)) return emit({ kind: "drag", at, to });
    if (!wantsDoubleClicks || button !== "left") return emit({ kind: "click", at, button });
    if (click && !apart(click.at, at)) return ((click = null), emit({ kind: "double_click", at }));
    emit();
    [click, timer] = [{ kind: "click", at }, setTimeout(emit, DOUBLE_CLICK)];
  });
  on(view.element, "wheel", (event) => {
    event.preventDefault();
    wheel -= event.deltaY / (event.deltaMode ? 3 : 100);
    const count = Math.max(Math.min(Math.trunc(wheel), 100), -100);
    if (count) ((wheel = 0), emit({ kind: "scroll", at: view.pixelAt(event), count }));
  });
  on(keys, "keydown", (event) => {
    const held = Object.keys(MODIFIERS).filter((name) => event[name]);
    const isChord = held.some((name) => name !== "shiftKey") && !event.getModifierState("AltGraph");
    const isPaste = isChord && event.key === "v";
    if (event.isComposing || isPaste) return;
    if (!(NAMED.test(event.key) || (isChord && event.key.length === 1))) return;
    event.preventDefault();
    const key = event.key === " " ? "space" : event.key.replace("Arrow", "").toLowerCase();
    emit({ kind: "key", text: [...held.map((name) => MODIFIERS[name]), key].join("+") });
  });
  for (const type of ["input", "compositionend"])
    on(keys, type, (event) => {
      if (event.isComposing || !keys.value) return;
      emit({ kind: "type", text: keys.value });
      keys.value = "";
    });
  return { flush: () => emit() };
}
