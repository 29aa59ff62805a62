// Filter controls. Their values live in the address.

import { el } from "./dom.js";
import { keepFilters, link } from "./route.js";
import { capitalised } from "./words.js";

/** @type {(name: string, title: string, choices: string[][], value?: string) => HTMLElement} */
export function select(name, title, choices, value = "") {
  const options = choices.map(([key, text]) =>
    el("option", { value: key, selected: key === value }, text),
  );
  return el("label.field", title, el("select", { name }, options));
}

/** @type {(name: string, title: string, value?: string) => HTMLElement} */
export function dateField(name, title, value = "") {
  const input = el("input", { type: "date", name, value: value.slice(0, 10), max: "9999-12-31" });
  return el("label.field", title, input);
}

/**
 * Each choice is its value, and then what its tab shows.
 * @type {(name: string, title: string, choices: Child[][], value?: string) => HTMLElement}
 */
export function tabs(name, title, choices, value) {
  const chosen = choices.some(([key]) => key === value) ? value : choices[0][0];
  return el(
    ".tabs",
    { role: "radiogroup", "aria-label": title },
    choices.map(([key, ...content]) =>
      el(
        "label",
        el("input", { type: "radio", name, value: key, checked: key === chosen }),
        content,
      ),
    ),
  );
}

/** @type {(dimensions: Api.Dimension[], parameters: Params) => HTMLElement[]} */
export const dimensionSelects = (dimensions, parameters) =>
  dimensions.map(({ name, values }) => {
    const names = new Set([...values, parameters[name]]);
    const choices = [...names].filter(Boolean).map((text) => [text, text]);
    const all = ["", `All ${name}s`];
    return select(name, capitalised(name), [all, ...choices.sort()], parameters[name]);
  });

/**
 * Call `apply` with the form's values, now and whenever they change.
 * @template Outcome
 * @param {HTMLFormElement} form
 * @param {string} path
 * @param {(values: Params) => Outcome} apply
 */
export function follow(form, path, apply) {
  const values = () => /** @type {Params} */ (Object.fromEntries(new FormData(form)));
  function applied() {
    keepFilters(path, values());
    return apply(values());
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", () => {
    history.replaceState(null, "", link(path, values()));
    applied();
  });
  return applied();
}
