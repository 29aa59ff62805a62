// The figures of any days and selection, beside those of the whole programme.

import { api } from "../api.js";
import { el, failure, latestOnly, notice, put } from "../dom.js";
import { dateField, follow, tabs } from "../filters.js";
import { link, refresh } from "../route.js";
import { backlog, counted } from "../words.js";
import { actionList } from "./actions.js";
import { dimensionName, dimensionSelect, monthStart, panel } from "./parts.js";
import { comparison, groupSummary, sections, tiles } from "./tables.js";

const LEGEND =
  "Beside each value is its 95% interval, and the blue line is the whole programme. " +
  "▲ and ▼ mark a difference beyond chance. Women and rooms differ, so a mark is a reason " +
  "to look at the images, and no judgement of a person.";

/** @type {import("./index.js").Part} */
export async function figuresPage(given, choices, signal) {
  const parameters = Object.keys(given).length ? given : { since: monthStart(choices.today, 11) };
  const dimensions = Object.keys(choices.values);
  const groupings = dimensions.map((name) => [name, `By ${dimensionName(name)}`]);
  const measure = el("input", { type: "hidden", name: "measure", value: parameters.measure });
  const form = el(
    "form.controls",
    el(".top", tabs("by", "Group", groupings, parameters.by), periods(choices.today)),
    el(
      ".fields",
      dateField("since", "Taken from", parameters.since),
      dateField("until", "Taken until", parameters.until),
      dimensions.map((name) => dimensionSelect(name, choices, parameters[name])),
    ),
    measure,
  );
  const body = el(".stack");
  const nextSignal = latestOnly(signal);

  /** @param {string} key */
  function choose(key) {
    measure.value = key;
    form.dispatchEvent(new Event("change"));
    body.querySelector(".comparison")?.scrollIntoView({ block: "nearest" });
  }

  await follow(form, "quality", async ({ measure: key, ...filters }) => {
    const loading = nextSignal();
    body.ariaBusy = "true";
    try {
      /** @type {Quality.Answer} */
      const answer = await api("quality", { parameters: filters, signal: loading });
      const typing = body.contains(document.activeElement) && document.activeElement?.id;
      put(body, report({ answer, filters, choices, choose }, key));
      if (typing) document.getElementById(typing)?.focus();
    } catch (error) {
      if (!loading.aborted) put(body, failure(error, refresh));
    }
    if (!loading.aborted) body.ariaBusy = "false";
  });
  const title = choices.operator ? `Your figures, ${choices.operator}` : "Quality";
  return [
    el(choices.operator ? "h1" : "h1.unseen", title),
    await feedback(choices, signal),
    form,
    body,
  ];
}

/** @param {string} today */
function periods(today) {
  const starts = [
    ["This month", monthStart(today, 0)],
    ["3 months", monthStart(today, 2)],
    ["12 months", monthStart(today, 11)],
    ["All time", ""],
  ];
  /** @type {(event: Event, since: string) => void} */
  function set(event, since) {
    const form = /** @type {HTMLFormElement} */ (
      /** @type {HTMLButtonElement} */ (event.target).form
    );
    [form.since.value, form.until.value] = [since, ""];
    form.dispatchEvent(new Event("change"));
  }
  return el(
    ".actions",
    starts.map(([title, since]) =>
      el("button.quiet", { type: "button", onclick: (event) => set(event, since) }, title),
    ),
  );
}

/** @type {(shown: import("./tables.js").Shown, key: string) => Child} */
function report(shown, key) {
  const { total, uncounted } = shown.answer;
  const waiting = `${backlog(uncounted)} changed images are still being counted.`;
  const banner = uncounted > 0 && el("p.banner", waiting);
  if (!(total.images || total.studies)) {
    const all = el("a.button", { href: link("quality", { by: shown.filters.by }) }, "Show all");
    return [banner, notice("No images", "None that fits these filters was taken.", all)];
  }
  return [
    banner,
    tiles(shown),
    groupSummary(shown),
    comparison(shown, key),
    el(".columns", sections(shown)),
    el(
      "p.legend-text",
      `${counted(shown.answer.programme.images, "image")} in the programme. ${LEGEND}`,
    ),
  ];
}

/** What a radiographer has been told. @type {(choices: Quality.Choices, signal: AbortSignal) => Promise<Child>} */
async function feedback(choices, signal) {
  if (!choices.signed_in_as) return null;
  const parameters = { operator: choices.signed_in_as };
  /** @type {Quality.Action[]} */
  const actions = await api("quality/actions", { parameters, signal });
  return actions.length > 0 && panel("Feedback for you", actionList(actions, choices, refresh));
}
