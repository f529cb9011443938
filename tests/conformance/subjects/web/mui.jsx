import * as Mui from "@mui/material";
import { PLANS } from "./harness.js";
import { mountForm } from "./react_form.jsx";

function Form({ values, rows, setValue, deleteRow, save, discard }) {
  const bindText = (name) => ({
    value: values[name],
    onChange: (event) => setValue(name, event.target.value),
  });
  const createCheckbox = (name) => (
    <Mui.Checkbox checked={values[name]} onChange={(_, checked) => setValue(name, checked)} />
  );
  return (
    <Mui.Stack direction="row" spacing={6} sx={{ p: 3 }}>
      <Mui.Stack spacing={2} sx={{ width: 260 }}>
        <Mui.TextField label="Customer" autoComplete="off" {...bindText("customer")} />
        <Mui.TextField label="Note" autoComplete="off" {...bindText("note")} />
        <Mui.TextField select label="Plan" {...bindText("plan")}>
          {PLANS.map((plan) => (
            <Mui.MenuItem key={plan} value={plan}>
              {plan}
            </Mui.MenuItem>
          ))}
        </Mui.TextField>
        <Mui.FormControlLabel label="Gift" control={createCheckbox("gift")} />
        <Mui.FormControlLabel label="Rush" control={createCheckbox("rush")} />
        <Mui.Button variant="outlined" onClick={discard}>
          Discard all
        </Mui.Button>
        <Mui.Button variant="contained" onClick={save}>
          Save
        </Mui.Button>
      </Mui.Stack>
      <Mui.Table size="small" sx={{ width: 300, alignSelf: "start" }}>
        <Mui.TableBody>
          {rows.map((row, index) => (
            // The index is the key on purpose: a re-sort then reuses each row for other data.
            <Mui.TableRow key={index}>
              <Mui.TableCell>{row}</Mui.TableCell>
              <Mui.TableCell>
                <Mui.Button onClick={() => deleteRow(row)}>Delete</Mui.Button>
              </Mui.TableCell>
            </Mui.TableRow>
          ))}
        </Mui.TableBody>
      </Mui.Table>
    </Mui.Stack>
  );
}

mountForm(Form, 49);
