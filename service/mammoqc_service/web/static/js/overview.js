// @ts-nocheck
// biome-ignore-all lint: being rewritten
import { api } from "./api.js";
import { bars, ceiling, chart } from "./chart.js";
import { el, failure, latestOnly, notice, put } from "./dom.js";
import { dimensionSelects, follow, select, tabs } from "./filters.js";
import { link, refresh } from "./route.js";
import { categoryName, counted, day, number, percent } from "./words.js";

const DAY_MS = 86400000;
const SPANS = [
  ["30", "Last 30 days"],
  ["", "Last 90 days"],
  ["365", "Last 12 months"],
  ["all", "All time"],
];
const SOURCES = [
  ["", "Live images"],
  ["true", "Backfills"],
];
const PERIODS = { 1: "day", 7: "week", 28: "four weeks", 91: "quarter", 364: "year" };

export async function overviewPage({ parameters }, signal) {
  const dimensions = (await api("dimensions", { signal })).filter((one) => one.counted);
  const groups = [...dimensions.map(({ name }) => name), "category"];
  const choices = groups.map((name) => [name, `By ${name}`]);
  const form = el(
    "form.controls",
    el(".top", tabs("by", "Group", choices, parameters.by)),
    el(
      ".fields",
      dimensionSelects(dimensions, parameters),
      select("days", "Received", SPANS, parameters.days),
      select("backfill", "Source", SOURCES, parameters.backfill),
    ),
  );
  const body = el(".overview");
  const nextSignal = latestOnly(signal);
  await follow(form, "overview", async ({ days, ...filters }) => {
    const loading = nextSignal();
    const start = days !== "all" && new Date(Date.now() - ((days || 90) - 1) * DAY_MS);
    const since = start && start.toJSON().slice(0, 10);
    try {
      const data = await api("overview", { parameters: { ...filters, since }, signal: loading });
      put(body, data.total.scored ? report(data, { ...filters, since }) : nothing());
    } catch (error) {
      if (!loading.aborted) put(body, failure(error, refresh));
    }
  });
  return el(".page", form, body);
}

const nothing = () => notice("No scored images", "None that fits these filters has arrived.");

function report(data, filters) {
  const { total, periods, period_days } = data;
  const [flags, confirmed] = [flagRates(total, periods), confirmedRates(total, periods)];
  const each = PERIODS[period_days];
  return [
    tiles(total),
    el(
      ".charts",
      el(".flags", chart(`Flag rate, by ${each} of arrival`, flags, ceiling(flags))),
      el(".confirmed", chart(`Confirmed rate, by ${each} of arrival`, confirmed, 1)),
    ),
    table(data, filters),
  ];
}

const rates = (periods, noun, partAndWhole) =>
  periods.map((start, i) => {
    const [part, whole] = partAndWhole(i);
    const text = whole ? `${number(part)} of ${counted(whole, noun)}` : `no ${noun}s`;
    return { label: day(start), value: whole ? part / whole : null, text };
  });

const flagRates = ({ series: { flagged, scored } }, periods) =>
  rates(periods, "image", (i) => [flagged[i], scored[i]]);

const confirmedRates = ({ series: { confirmed, dismissed } }, periods) =>
  rates(periods, "decided flag", (i) => [confirmed[i], confirmed[i] + dismissed[i]]);

function tiles(total) {
  const tile = (title, value, text) => el(".tile", el("h3", title), el("b", value), el("p", text));
  const { scored, flagged, confirmed, dismissed, open } = total;
  const decided = counted(confirmed + dismissed, "decided flag");
  return el(
    ".tiles",
    tile(
      "Flag rate",
      percent(total.flag_rate),
      `${number(flagged)} of ${counted(scored, "image")}`,
    ),
    tile("Confirmed rate", percent(total.confirmed_rate, 0), `${number(confirmed)} of ${decided}`),
    tile("Not yet judged", number(open), `of ${counted(flagged, "flag")}`),
    tile("Missed outliers", ...misses(total)),
  );
}

/** Until there are many spot checks the range is wide, so the range is what is shown. */
function misses({ scored, flagged, checked, missed, miss_rate }) {
  if (!miss_rate) return ["–", "Judge spot checks to estimate them."];
  const passed = scored - flagged;
  const [low, high] = [miss_rate.low, miss_rate.high].map((share) => number(share * passed));
  const found = `${number(missed)} in ${counted(checked, "spot check")}`;
  return [`${low} to ${high}`, `among ${number(passed)} passed (95% interval), from ${found}`];
}

function table({ groups, periods }, { by, backfill, ...filters }) {
  const byCategory = by === "category";
  const top = ceiling(groups.flatMap((group) => flagRates(group, periods)));
  const ratio = (part, whole) => (whole ? `${number(part)} of ${number(whole)}` : "–");
  const flags = (group) =>
    el(
      ".trend.flags",
      bars(flagRates(group, periods), top, "Flag rate over time"),
      percent(group.flag_rate),
    );
  const confirmed = (group) =>
    el(
      ".trend.confirmed",
      bars(confirmedRates(group, periods), 1, "Confirmed rate over time"),
      percent(group.confirmed_rate, 0),
    );
  const columns = [
    ["Flagged", (group) => ratio(group.flagged, group.scored)],
    ["Flag rate", flags],
    ["Confirmed", (group) => ratio(group.confirmed, group.confirmed + group.dismissed)],
    ["Confirmed rate", confirmed],
    ["Not judged", (group) => number(group.open)],
    !byCategory && ["Missed in spot checks", (group) => ratio(group.missed, group.checked)],
  ].filter(Boolean);
  const row = (group) => {
    const href = link("", { ...filters, [by]: group.name, state: "any" });
    const name = el("a", { href }, byCategory ? categoryName(group.name) : group.name);
    return el(
      "tr",
      el("th", { scope: "row" }, name),
      columns.map(([, cell]) => el("td", cell(group))),
    );
  };
  const titles = [byCategory ? "First hint" : by, ...columns.map(([title]) => title)];
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        titles.map((title) => el("th", title)),
      ),
    ),
    el("tbody", groups.map(row)),
  );
}
