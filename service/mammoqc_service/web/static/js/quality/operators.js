// The radiographers: merging the spellings of a name, and linking a sign-in to her.

import { api } from "../api.js";
import { el, messageOf, toast } from "../dom.js";
import { select } from "../filters.js";
import { lastLink, refresh } from "../route.js";
import { may } from "../session.js";
import { panel, sendingForm, table } from "./parts.js";

const SIGN_INS = [
  ["token", "A token"],
  ["user", "Single sign-on"],
];

/** @type {(path: string, json: object) => Promise<unknown>} */
const change = (path, json) => api(`quality/${path}`, { method: "PUT", json }).then(refresh);

/** @type {import("./index.js").Part} */
export async function operatorsPage(_, __, signal) {
  /** @type {Quality.Operator[]} */
  const all = await api("quality/operators", { signal });
  const operators = all.filter(({ name }) => name !== "unknown");
  const rows = operators.map(({ name, spellings, sign_ins }) => [
    name,
    removable(spellings, "Separate", (spelling) =>
      change("spellings", { spelling, operator: null }),
    ),
    removable(sign_ins, "Unlink", (sign_in) => change("sign-ins", { sign_in, operator: null })),
  ]);
  const back = el("a.button", { href: lastLink("records") }, "To the records");
  return [
    el("header", el("h1", "Radiographers"), back),
    el(
      ".stack",
      panel(
        "As the headers name them",
        rows.length
          ? table(["Radiographer", "Other spellings", "Sign-ins"], rows)
          : el("p.none", "No image names its operator."),
      ),
      may("lead") && rows.length > 0 && forms(operators.map(({ name }) => name)),
    ),
  ];
}

/** @type {(names: string[], verb: string, remove: (name: string) => Promise<unknown>) => HTMLElement} */
function removable(names, verb, remove) {
  /** @param {string} name */
  const chip = (name) => {
    const onclick = () => remove(name).catch((error) => toast("error", messageOf(error)));
    return el("button", { onclick, "aria-label": `${verb} ${name}` }, name, " ×");
  };
  return el(".actions", may("lead") ? names.map(chip) : names.join(", "));
}

/** @param {string[]} names */
function forms(names) {
  /** @type {(name: string, title: string) => HTMLElement} */
  function person(name, title) {
    const field = select(name, title, [["", "Choose"], ...names.map((text) => [text, text])]);
    field.querySelector("select")?.setAttribute("required", "");
    return field;
  }
  /** @type {(name: string, title: string, list?: string) => HTMLElement} */
  const typed = (name, title, list) =>
    el("label.field", title, el("input", { name, required: true, maxlength: 256, list }));
  const known = el(
    "datalist",
    { id: "operators" },
    names.map((value) => el("option", { value })),
  );
  const merge = el(
    ".fields",
    person("spelling", "Spelling"),
    typed("operator", "Counts as", "operators"),
    known,
  );
  const link = el(
    ".fields",
    select("kind", "Signs in with", SIGN_INS),
    typed("name", "Name of the token or user"),
    person("operator", "Radiographer"),
  );
  return [
    panel(
      "Merge a spelling",
      el("p.none", "Past figures follow at once, and a merge can be undone."),
      sendingForm(merge, "Merge", (json) => change("spellings", json)),
    ),
    panel(
      "Let a radiographer see her own figures",
      el("p.none", "Her token needs the scope “own”. She then sees her images and feedback too."),
      sendingForm(link, "Link", ({ kind, name, operator }) =>
        change("sign-ins", { sign_in: `${kind}:${name.trim()}`, operator }),
      ),
    ),
  ];
}
