// Writing one's note on an image. It has a dialog of its own, which outlasts a change of page.

import { api } from "./api.js";
import { el, messageOf, put, toast } from "./dom.js";
import { caller, warnOfLoss } from "./session.js";
import { viewName } from "./words.js";

let unsaved = () => false;
let closed = Promise.resolve();

warnOfLoss(() => unsaved() && "A note is not saved yet.");

/** Resolves once no note is being written. */
export const noteClosed = () => closed;

/** @type {(image: Api.ImageDetail, onSaved: (notes: Api.Note[]) => void) => void} */
export function writeNote({ result, review }, onSaved) {
  const stored = review.notes.find((note) => note.author === caller.name)?.text ?? "";
  const text = el("textarea", { rows: 4, maxlength: 2000, autofocus: true, onkeydown }, stored);
  const problem = el("p.problem", { role: "alert" });
  const submit = el("button.primary", { onclick: save }, "Save");
  const title = `Your note on ${viewName(result)}`;
  const dialog = el(
    "dialog.note",
    { "aria-label": title },
    el("label", el("h2", title), text),
    el("p.advice", "Leave names out. Enter saves, and Shift with Enter starts a line."),
    problem,
    el(".actions", submit, el("button", { onclick: () => dialog.close() }, "Cancel")),
  );

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit.click();
  }

  async function save() {
    if (!unsaved()) return dialog.close();
    put(submit, "Saving…").disabled = text.readOnly = true;
    try {
      const options = { method: "PUT", json: { text: text.value.toWellFormed() }, seconds: 10 };
      onSaved((await api(`images/${result.id}/note`, options)).notes);
      toast("done", text.value.trim() ? "Note saved" : "Note removed");
      dialog.close();
    } catch (error) {
      put(problem, `Not saved. ${messageOf(error)}`);
      put(submit, "Save").disabled = text.readOnly = false;
    }
  }

  unsaved = () => dialog.open && text.value.trim() !== stored;
  closed = new Promise((resolve) => dialog.addEventListener("close", () => resolve()));
  closed.then(() => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  text.setSelectionRange(stored.length, stored.length);
}
