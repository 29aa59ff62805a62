// Building elements. A string always becomes a text node, so header text cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * `el("a.card.flagged", {href}, ...children)`. The attributes may be left out.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {(Attributes | Child)[]} rest
 */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = fill(document.createElement(tag || "div"), classes, rest);
  return /** @type {ElementOf<Selector>} */ (node);
}

/**
 * @param {string} selector
 * @param {(Attributes | Child)[]} rest
 */
export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

/**
 * @template {HTMLElement | SVGElement} Kind
 * @param {Kind} node
 * @param {string[]} classes
 * @param {(Attributes | Child)[]} rest
 */
function fill(node, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : null;
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes || {})) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return put(node, /** @type {Child[]} */ (rest));
}

/**
 * Replace a node's children.
 * @template {Element} Kind
 * @param {Kind} node
 * @param {Child[]} children
 */
export function put(node, ...children) {
  node.replaceChildren(...flat(children));
  return node;
}

/** @type {(child: Child) => (Node | string)[]} */
function flat(child) {
  if (Array.isArray(child)) return child.flatMap(flat);
  return present(child) ? [child instanceof Node ? child : String(child)] : [];
}

/** @param {unknown} value */
const present = (value) => value !== null && value !== undefined && value !== false;

/**
 * An element of index.html.
 * @param {string} selector
 */
export const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * What stands in the place of content that is missing or has failed.
 * @type {(title: string, text: Child, ...actions: Child[]) => HTMLElement}
 */
export function notice(title, text, ...actions) {
  return el(".notice", el("h2", title), el("p", text), el(".actions", actions));
}

/** @type {(error: unknown, retry: () => void) => HTMLElement} */
export function failure(error, retry) {
  const again = el("button", { onclick: retry }, "Try again");
  return Object.assign(notice("That did not work", messageOf(error), again), { role: "alert" });
}

const TOAST_MS = { done: 5000, error: 15000, busy: 60000 };
const toasts = part("#toast");
let fading = 0;

/** @type {(kind: keyof typeof TOAST_MS, ...content: Child[]) => void} */
export function toast(kind, ...content) {
  put(toasts, el(`.toast.${kind}`, content));
  clearTimeout(fading);
  fading = setTimeout(() => put(toasts), TOAST_MS[kind]);
}

/** A signal for a task that the next call, or the end of `parent`, cuts short. */
export function latestOnly(parent = new AbortController().signal) {
  let running = new AbortController();
  return () => {
    running.abort();
    running = new AbortController();
    return AbortSignal.any([parent, running.signal]);
  };
}

/**
 * Repeat a task while the tab is in view, and when it comes back. A failure waits for the next turn.
 * @type {(ms: number, task: () => Promise<unknown>, signal?: AbortSignal) => void}
 */
export function every(ms, task, signal) {
  let running = false;
  async function turn() {
    if (running || document.hidden) return;
    running = true;
    await Promise.allSettled([task()]);
    running = false;
  }
  if (signal?.aborted) return;
  const timer = setInterval(turn, ms);
  signal?.addEventListener("abort", () => clearInterval(timer));
  addEventListener("visibilitychange", turn, { signal });
}

/**
 * Call `task` once the page that is being built is on the screen.
 * @type {(task: () => void, signal: AbortSignal) => void}
 */
export const whenShown = (task, signal) => addEventListener("pageshown", task, { signal });

/**
 * Call `task` once `node` has been scrolled into view.
 * @type {(node: Element, task: () => void, signal: AbortSignal) => void}
 */
export function whenSeen(node, task, signal) {
  const watcher = new IntersectionObserver((changes) => {
    if (!changes.at(-1)?.isIntersecting) return;
    watcher.disconnect();
    task();
  });
  watcher.observe(node);
  signal.addEventListener("abort", () => watcher.disconnect());
}
