// The state of the form that the React subjects render.

import { useState } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { connect, INITIAL_VALUES, ROWS, reportEvent } from "./harness.js";

export function mountForm(Form, rowHeight) {
  let current;
  function App() {
    const [values, setValues] = useState(INITIAL_VALUES);
    const [rows, setRows] = useState(ROWS);
    const [generation, setGeneration] = useState(0);
    current = { values, setValues, setRows, setGeneration };
    const deleteRow = (row) => {
      reportEvent("delete", { row });
      setRows(rows.filter((other) => other !== row));
    };
    const setValue = (name, value) => setValues((old) => ({ ...old, [name]: value }));
    const save = () => reportEvent("save", { values });
    const discard = () => reportEvent("discard");
    return <Form key={generation} {...{ values, rows, setValue, deleteRow, save, discard }} />;
  }
  flushSync(() => createRoot(document.getElementById("root")).render(<App />));
  const rerender = () => flushSync(() => current.setGeneration((generation) => generation + 1));
  connect({
    rowHeight,
    rerender,
    reset() {
      current.setValues(INITIAL_VALUES);
      current.setRows(ROWS);
      rerender();
    },
    getValues: () => current.values,
    resort: () => current.setRows((rows) => [...rows.slice(1), rows[0]]),
    overwrite: () => current.setValues((values) => ({ ...values, customer: "Late script" })),
  });
}
