// Building elements. A string always becomes a text node, so header text cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

/** `el("a.card.flagged", {href}, ...children)`. The attributes may be left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

function fill(node, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const name of classes) node.classList.add(name);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, rest);
}

/** Replace a node's children. Null and false stand for nothing. */
export function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

const present = (value) => value !== null && value !== undefined && value !== false;

/** What stands in the place of content that is missing or has failed. */
export function notice(title, text, ...actions) {
  return el(".notice", el("h2", title), el("p", text), el(".actions", actions));
}

export function failure(error, retry) {
  const node = notice(
    "That did not work",
    error.message,
    el("button", { onclick: retry }, "Try again"),
  );
  node.role = "alert";
  return node;
}

let fading;

export function toast(kind, ...content) {
  const node = put(document.getElementById("toast"), el(`.toast.${kind}`, content));
  clearTimeout(fading);
  fading = setTimeout(() => put(node), kind === "error" ? 15000 : 5000);
}

/** A signal for a task that the next call, or the end of `parent`, cuts short. */
export function latestOnly(parent = new AbortController().signal) {
  let running;
  return () => {
    running?.abort();
    running = new AbortController();
    return AbortSignal.any([parent, running.signal]);
  };
}
