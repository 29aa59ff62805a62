// Feedback and corrective actions.

import { api } from "../api.js";
import { el } from "../dom.js";
import { dateField, select } from "../filters.js";
import { may } from "../session.js";
import { capitalised, day, moment, person } from "../words.js";
import {
  basis,
  dimensionSelect,
  estimate,
  fullTitle,
  SECTIONS,
  sendingForm,
  textField,
} from "./parts.js";

const KINDS = [
  ["feedback", "Feedback"],
  ["corrective_action", "Corrective action"],
];

export const mayRecord = () => may("people") && may("review");

/** @type {(actions: Quality.Action[], choices: Quality.Choices, changed: () => unknown) => HTMLElement} */
export const actionList = (actions, choices, changed) =>
  el(
    "ol.entries",
    actions.map((action) => entry(action, choices, changed)),
  );

/** @type {(action: Quality.Action, choices: Quality.Choices, changed: () => unknown) => HTMLElement} */
function entry(action, choices, changed) {
  const { id, operator, site, device, acknowledged_at, outcome, closed_by } = action;
  const measure = choices.measures.find((one) => one.key === action.measure);
  /** @type {(part: string, json?: object) => Promise<unknown>} */
  const set = (part, json) =>
    api(`quality/actions/${id}/${part}`, { method: "PUT", json }).then(changed);
  /** @type {(title: string, rate: Quality.Rate | null) => HTMLElement} */
  const rate = (title, rate) =>
    el("div", el("h3", title), estimate(rate, null, choices), el("small", rate && basis(rate)));
  const hers = operator !== null && operator === choices.signed_in_as;
  const whom = [operator, site, device].filter(Boolean).join(" · ") || "Everybody";
  const closing = sendingForm(textField("outcome", "Outcome"), "Close", (json) =>
    set("outcome", json),
  );
  return el(
    "li",
    el(
      ".said",
      el("p", el("b", whom), " ", el("span.badge", capitalised(action.kind.replace("_", " ")))),
      el("small", `${day(action.day)}, by ${person(action.author)}`),
      el("p.written", action.text),
      acknowledged_at
        ? el("small", `Read by the radiographer, ${moment(acknowledged_at)}`)
        : hers && sendingForm(null, "I have read this", () => set("acknowledgement")),
      closed_by
        ? el("p.written", el("small", `Outcome, by ${person(closed_by)}`), outcome)
        : mayRecord() && el("details", el("summary", "Record the outcome"), closing),
    ),
    measure &&
      el(
        ".effect",
        el("small", fullTitle(measure)),
        rate("90 days before", action.before),
        rate("Up to 90 days after", action.after),
      ),
  );
}

/** @type {(choices: Quality.Choices, given: Params, changed: (day: string) => unknown) => HTMLElement} */
export function newAction(choices, given, changed) {
  const rates = choices.measures.filter((one) => !one.unit && one.section in SECTIONS);
  const measures = [["", "None"], ...rates.map((one) => [one.key, fullTitle(one)])];
  const fields = [
    el(
      ".fields",
      select("kind", "Kind", KINDS),
      dateField("day", "Day", choices.today),
      ["operator", "site", "device"].map((name) => dimensionSelect(name, choices, given[name])),
      select("measure", "Rate to follow", measures),
    ),
    textField("text", "What was said or done. Name no patient."),
  ];
  const form = sendingForm(fields, "Record", async (values) => {
    const json = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
    const action = await api("quality/actions", { method: "POST", json });
    form.reset();
    await changed(action.day);
  });
  const summary = el("summary", "Record feedback or a corrective action");
  return el("details", { open: !!given.new }, summary, form);
}
