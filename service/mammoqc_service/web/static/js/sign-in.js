import { el, put } from "./dom.js";
import { refresh } from "./route.js";
import { token, whyEnded } from "./session.js";

const FOR_THE_SERVICE = "That line is for the service’s settings. Yours is the one with “Bearer”.";
const NO_TOKEN = "That is no token. A token is one word of plain letters, digits and signs.";

/**
 * The secret alone, also from the lines that `mammoqc token` prints.
 * @param {string} pasted
 */
const secretIn = (pasted) =>
  /Bearer\s+(mqc_[\w-]{43}|\S+)/i.exec(pasted)?.[1] ?? pasted.trim().replace(/^"(.*)"$/, "$1");

/** Shown when the service has asked for a token, so one that this tab holds is of no use. */
export function signInPage() {
  const why = token.get() ? "The service does not know that token." : whyEnded();
  token.forget();
  document.title = "Sign in · mammoqc";
  const secret = el("input", { type: "password", required: true, autofocus: true });
  const lasting = el("input", { type: "checkbox" });
  const problem = el("p.problem", { role: "alert" }, why);

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const text = secretIn(secret.value);
    if (text.includes(":sha256=")) put(problem, FOR_THE_SERVICE);
    else if (!/^[!-~]+$/.test(text)) put(problem, NO_TOKEN);
    else {
      token.set(text, lasting.checked);
      refresh();
    }
  }

  return el(
    "form.sign-in",
    { onsubmit },
    el("h1", "Sign in"),
    el("p", "Verdicts are recorded under your token’s name. Ask your administrator for your own."),
    el("label.field", "Token", secret),
    problem,
    el("label.check", lasting, "Stay signed in on this computer"),
    el("button.primary", "Sign in"),
  );
}
