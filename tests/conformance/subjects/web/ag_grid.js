import { AllCommunityModule, createGrid, ModuleRegistry } from "ag-grid-community";
import { connect, ROWS, reportEvent } from "./harness.js";

ModuleRegistry.registerModules([AllCommunityModule]);
const NAMES = [...ROWS, ...Array.from({ length: 95 }, (_, index) => `Item ${index + 6}`)];
const root = document.getElementById("root");
root.style.cssText = "width:520px;height:420px;margin:24px";

function renderButton({ node }) {
  const button = Object.assign(document.createElement("button"), { textContent: "Delete" });
  button.onclick = () => {
    reportEvent("delete", { row: node.data.name });
    setNames(names.filter((name) => name !== node.data.name));
  };
  return button;
}

let names = NAMES;
const grid = createGrid(root, {
  columnDefs: [{ field: "name" }, { headerName: "Action", cellRenderer: renderButton }],
  rowSelection: { mode: "multiRow" },
  getRowId: ({ data }) => data.name,
});

function setNames(newNames) {
  names = newNames;
  grid.setGridOption(
    "rowData",
    names.map((name) => ({ name })),
  );
}

connect({
  reset() {
    setNames([]);
    setNames(NAMES);
    grid.ensureIndexVisible(0);
  },
  getValues: () => ({ selected: grid.getSelectedRows().map((row) => row.name) }),
  resort: () => setNames([...names.slice(1), names[0]]),
  rerender: () => grid.redrawRows(),
});
