import { token } from "./api.js";
import { el } from "./dom.js";
import { refresh } from "./route.js";

export function signInPage(refused) {
  const secret = el("input", {
    type: "password",
    required: true,
    autofocus: true,
    pattern: String.raw`\s*(Bearer )?[!-~]+\s*`,
  });
  const lasting = el("input", { type: "checkbox" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(secret.value.trim().replace(/^Bearer /, ""), lasting.checked);
    refresh();
  };
  return el(
    "form.sign-in",
    { onsubmit },
    el("h1", "Sign in"),
    el("p", "Verdicts are recorded under your token’s name. Ask your administrator for your own."),
    el("label.field", "Token", secret),
    refused && el("p.problem", { role: "alert" }, "The service does not know that token."),
    el("label.check", lasting, "Stay signed in on this computer"),
    el("button.primary", "Sign in"),
  );
}
