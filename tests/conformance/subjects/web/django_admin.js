// Added to each page of Django's admin. The database reports what is saved.

import { connect, INITIAL_VALUES } from "./harness.js";

const ADD_PATH = "/admin/auth/order/add/";
const getField = (name) => document.getElementById(`id_${name}`);
const getProperty = (name) => (typeof INITIAL_VALUES[name] === "boolean" ? "checked" : "value");
const NAMES = Object.keys(INITIAL_VALUES);

connect({
  async reset() {
    if (location.pathname !== ADD_PATH) {
      location.assign(ADD_PATH); // the next page receives the command again
      await new Promise(() => {});
    }
    getField("customer").form.reset();
    document.activeElement.blur();
  },
  getValues: () =>
    getField("customer") &&
    Object.fromEntries(NAMES.map((name) => [name, getField(name)[getProperty(name)]])),
  rerender() {
    for (const name of getField("customer") ? NAMES : []) {
      const copy = getField(name).cloneNode(true);
      copy[getProperty(name)] = getField(name)[getProperty(name)];
      getField(name).replaceWith(copy);
    }
  },
  overwrite: () => Object.assign(getField("customer") ?? {}, { value: "Late script" }),
});
