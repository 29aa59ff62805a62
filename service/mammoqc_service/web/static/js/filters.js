// Filter controls. Their values live in the address.

import { el } from "./dom.js";
import { link } from "./route.js";

export function select(name, title, choices, value = "") {
  const options = choices.map(([key, text]) =>
    el("option", { value: key, selected: key === value }, text),
  );
  return el("label.field", title, el("select", { name }, options));
}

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

export const dimensionSelects = (dimensions, parameters) =>
  dimensions.map(({ name, values }) => {
    const names = new Set([...values, parameters[name]]);
    const choices = [...names].filter(Boolean).map((text) => [text, text]);
    const title = name[0].toUpperCase() + name.slice(1);
    return select(name, title, [["", `All ${name}s`], ...choices.sort()], parameters[name]);
  });

/** Call `apply` with the form's values, now and whenever they change. */
export function follow(form, path, apply) {
  const values = () => Object.fromEntries(new FormData(form));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", () => {
    history.replaceState(null, "", link(path, values()));
    apply(values());
  });
  return apply(values());
}
