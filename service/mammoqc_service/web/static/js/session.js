// Who is signed in. A loaded page serves one person: when the session ends, it is loaded anew.

const TOKEN = "mammoqc-token";
const SIGN_OUT = "mammoqc-sign-out"; // a mark that changes with each sign-out in this browser
const WHY_ENDED = "mammoqc-why-ended";

const lastSignOut = () => localStorage.getItem(SIGN_OUT) ?? "";
const missedSignOut = () => (sessionStorage.getItem(SIGN_OUT) ?? lastSignOut()) !== lastSignOut();

if (missedSignOut()) sessionStorage.clear();
sessionStorage.setItem(SIGN_OUT, lastSignOut());

// Read once, so that a sign-in in another tab cannot change who this one acts for.
let secret = sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);
let ended = false;

export const caller = /** @type {Api.Caller} */ ({ name: "", scopes: [] });

/** @param {string | string[]} scope Of several, one is enough. */
export const may = (scope) => [scope].flat().some((one) => caller.scopes.includes(one));

export const token = {
  get: () => secret,
  /** @type {(text: string, lasting: boolean) => void} */
  set(text, lasting) {
    secret = text;
    (lasting ? localStorage : sessionStorage).setItem(TOKEN, text);
  },
  forget() {
    for (const storage of [sessionStorage, localStorage]) {
      if (storage.getItem(TOKEN) === secret) storage.removeItem(TOKEN);
    }
    secret = null;
  },
};

/**
 * Keep a value through a reload of this tab, for this person alone.
 * @param {string} key
 * @param {unknown} value
 */
export function remember(key, value) {
  if (!ended) sessionStorage.setItem(`${caller.name}/${key}`, JSON.stringify(value));
}

/** @param {string} key */
export const recall = (key) =>
  JSON.parse(sessionStorage.getItem(`${caller.name}/${key}`) ?? "null");

/** @type {(() => string | false)[]} */
const guards = [];

/** @param {() => string | false} describe Says what leaving now would lose, if anything. */
export const warnOfLoss = (describe) => guards.push(describe);

const losses = () => (ended ? [] : guards.map((describe) => describe()).filter(Boolean));

/** Clear the screen at once, and then all that is in memory. */
export function endSession(why = "") {
  if (ended) return;
  ended = true;
  document.body.replaceChildren();
  sessionStorage.clear();
  sessionStorage.setItem(WHY_ENDED, why);
  location.reload();
}

export function whyEnded() {
  const why = sessionStorage.getItem(WHY_ENDED);
  sessionStorage.removeItem(WHY_ENDED);
  return why;
}

/** In every tab of this browser. */
export function signOut() {
  if (losses().length && !confirm(`${losses().join(" ")} Sign out all the same?`)) return;
  localStorage.removeItem(TOKEN);
  localStorage.setItem(SIGN_OUT, String(Math.random()));
  followSignOut();
}

function followSignOut() {
  if (!missedSignOut()) return;
  history.replaceState(null, "", "#/");
  endSession();
}

// A tab that the browser had put to sleep gets no storage event.
for (const name of ["storage", "pageshow", "visibilitychange"])
  addEventListener(name, followSignOut);
addEventListener("beforeunload", (event) => losses().length && event.preventDefault());
