// What an inspector asks for: the sample, feedback and actions, agreement, and the sign-off.

import { api, download, statusOf } from "../api.js";
import { el, failure, latestOnly, messageOf, put, toast } from "../dom.js";
import { dateField, follow } from "../filters.js";
import { link } from "../route.js";
import { may, recall } from "../session.js";
import { day, moment, number, person } from "../words.js";
import { actionList, mayRecord, newAction } from "./actions.js";
import {
  basis,
  dimensionSelect,
  estimate,
  listLink,
  monthStart,
  panel,
  sendingForm,
  table,
  textField,
} from "./parts.js";

const STATEMENT =
  "I have reviewed the figures, the sample and the corrective actions of this period.";

/** @type {import("./index.js").Part} */
export async function recordsPage(given, choices, signal) {
  const usual = { since: monthStart(choices.today, 2), until: choices.today };
  const parameters = { ...usual, ...(given.new && recall("filters/records")), ...given };
  /** @type {Params} */
  let period = usual;
  const form = el(
    "form.controls",
    el(
      ".fields",
      dateField("since", "Taken from", parameters.since),
      dateField("until", "Taken until", parameters.until),
      dimensionSelect("site", choices, parameters.site),
    ),
  );
  const [problem, sample, actions, agreement, signed] = Array.from({ length: 5 }, () => el("div"));
  const nextSignal = latestOnly(signal);
  let digest = "";

  async function load() {
    const loading = nextSignal();
    try {
      /** @type {Quality.Records} */
      const records = await api("quality/records", { parameters: period, signal: loading });
      digest = records.digest;
      put(problem);
      put(sample, sampleTable(records.sample));
      put(actions, records.actions.length ? actionList(records.actions, choices, load) : none());
      put(agreement, agreementTable(records.total, choices, period));
      put(
        signed,
        records.sign_offs.length ? el("ol.entries", records.sign_offs.map(signOff)) : none(),
      );
      body.hidden = false;
    } catch (error) {
      if (loading.aborted) return;
      put(problem, failure(error, load));
      body.hidden = true;
    }
  }

  /** @type {(path: string, json: object) => Promise<void>} */
  const post = (path, json) => api(path, { method: "POST", parameters: period, json }).then(load);
  const size = el("input", {
    type: "number",
    name: "studies",
    value: 5,
    min: 1,
    max: 100,
    required: true,
  });
  const draw = sendingForm(
    el("label.field", "Studies of each radiographer", size),
    "Draw at random",
    () => post("quality/sample", { studies: size.valueAsNumber }),
  );
  const sign = sendingForm(
    textField("statement", "Statement", STATEMENT),
    "Sign off",
    ({ statement }) =>
      post("quality/sign-offs", { statement, digest }).catch(async (error) => {
        if (statusOf(error) === 409) await load();
        throw error;
      }),
  );
  /** @param {string} taken */
  function recorded(taken) {
    const outside = taken < period.since || taken > period.until;
    toast("done", outside ? `Recorded for ${day(taken)}, outside this period.` : "Recorded.");
    return load();
  }
  const body = el(
    ".stack",
    panel("Random sample", sample, mayRecord() && draw),
    panel(
      "Feedback and corrective actions",
      mayRecord() && newAction(choices, given, recorded),
      actions,
    ),
    panel("How often reviewers agree", agreement),
    panel("The lead’s sign-off", signed, may("lead") && sign),
  );
  await follow(form, "records", ({ since, until, site }) => {
    period = { since: since || usual.since, until: until || usual.until, site };
    return load();
  });

  /** @type {(path: string, title: string) => HTMLElement} */
  const file = (path, title) => {
    const onclick = () => download(path, period).catch((error) => toast("error", messageOf(error)));
    return el("button", { onclick }, title);
  };
  const links = el(
    ".actions",
    file("quality/report.html", "Report to print"),
    file("quality/report.zip", "With tables as CSV"),
    file("quality/labels.csv", "Corrections as labels"),
    el("a.button", { href: link("records/operators") }, "Radiographers"),
  );
  const header = el("header", el("h1", "Records"), links);
  return [header, form, problem, body];
}

const none = () => el("p.none", "None in this period.");

/** @param {Quality.OperatorSample[]} samples */
function sampleTable(samples) {
  /** @param {Quality.Counted} study */
  const chip = ({ id, day: taken, measures }) => {
    const done = measures.includes("reviewed");
    const href = link("quality/study", { image: id, sample: 1 });
    return el(
      done ? "a.button.done" : "a.button.due",
      { href },
      done ? "✓ " : "Review ",
      day(taken),
    );
  };
  const rows = samples.map(({ operator, studies, drawn, reviewed, items }) => [
    operator,
    number(studies),
    drawn ? `${reviewed} of ${drawn}` : "none drawn",
    el(".actions", items.map(chip)),
  ]);
  return rows.length ? table(["Radiographer", "Studies?", "Reviewed", "Sample"], rows) : none();
}

/** @type {(total: Quality.Figures, choices: Quality.Choices, period: Params) => Child} */
function agreementTable({ rates }, choices, period) {
  /** @param {string} key */
  const cells = (key) => {
    const rate = rates[key];
    if (!rate) return ["–", null];
    const counts = el("a", { href: listLink(period, key) }, basis(rate));
    return [counts, rate.of >= choices.fewest_shown && estimate(rate, null, choices)];
  };
  const rows = choices.measures
    .filter(({ key }) => key.startsWith("agreed:") && rates[key])
    .map(({ key, title }) => [title, ...cells(key), ...cells(key.replace(":", "_unmet:"))]);
  const titles = ["Check", "All answers", "Rate?", "Where called unmet", "Rate?"];
  return rows.length ? table(titles, rows) : none();
}

/** @param {Quality.SignOff} signed */
function signOff({ since, until, site, signer, signed_at, statement, unchanged }) {
  const title = `${site ?? "All sites"}, ${day(since)} to ${day(until)}`;
  const state = unchanged
    ? el("span.badge.grade-perfect", "Unchanged since")
    : el("span.badge.flag", "Changed since");
  return el(
    "li",
    el(
      ".said",
      el(
        "p",
        el("a", { href: link("records", { since, until, site }) }, el("b", title)),
        " ",
        unchanged !== null && state,
      ),
      el("small", `${person(signer)}, ${moment(signed_at)}`),
      el("p.written", statement),
    ),
  );
}
