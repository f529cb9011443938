import Select from "react-select";
import { PLANS } from "./harness.js";
import { mountForm } from "./react_form.jsx";

const OPTIONS = PLANS.map((plan) => ({ value: plan, label: plan }));

function Form({ values, setValue, save, discard }) {
  return (
    <div style={{ display: "grid", gap: 12, width: 280, padding: 24, font: "16px sans-serif" }}>
      <label htmlFor="plan">Plan</label>
      <Select
        inputId="plan"
        options={OPTIONS}
        value={OPTIONS.find((option) => option.value === values.plan)}
        onChange={(option) => setValue("plan", option.value)}
      />
      <button type="button" onClick={discard}>
        Discard all
      </button>
      <button type="button" onClick={save}>
        Save
      </button>
    </div>
  );
}

mountForm(Form);
