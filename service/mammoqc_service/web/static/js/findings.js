// What is known of an image, in plain words.

import { el } from "./dom.js";
import {
  capitalised,
  categoryName,
  day,
  KINDS,
  likelihood,
  moment,
  percent,
  person,
  rarity,
  verdictName,
} from "./words.js";

const FULL_BAR = 5;
/** @type {Record<string, string[]>} */
const DETECTORS = {
  artefacts: ["Objects and artefacts", "Looks for implants, devices, paddles and folds"],
  novelty: ["Unfamiliar regions", "Looks for regions unlike any in ordinary images"],
  placement: ["Placement", "Checks the breast’s outline in the frame"],
  exposure: ["Exposure", "Checks grey levels and noise"],
};
/** @type {typeof DETECTORS} */
const PAPER = {
  reconstruction: ["Hard to rebuild", "How far the autoencoder’s reconstruction is off"],
  kld: ["Unusual encoding", "How far the autoencoder’s code is from its prior"],
  ocsvm: ["Far from the others", "A one-class SVM on the autoencoder’s code"],
  cvae_ensemble: ["Those three together", "The autoencoder’s ensemble"],
  erosion: ["Solid bright region", "What is left of bright regions after erosion"],
  pectoral: ["Lines in the muscle", "Straight lines in the pectoral muscle, as folds leave"],
};

/** @type {(detail: Api.ImageDetail, pool: Api.Pool) => Child} */
export function findings(detail, pool) {
  const { result, review } = detail;
  return [
    result.status === "scored" && outcome(result, pool),
    history(review.history),
    notes(review.notes),
    facts(detail),
    checks(result),
    result.status === "scored" && detectors(result),
    result.warnings.length > 0 &&
      el(
        "section",
        el("h3", "Warnings"),
        result.warnings.map((text) => el("p.warning", text)),
      ),
  ];
}

/** @type {(result: Api.Result, pool: Api.Pool) => HTMLElement} */
function outcome({ flagged, score, threshold, hints }, pool) {
  const passed =
    pool === "sampled"
      ? "It passed, and was drawn at random to see what the model misses."
      : "It passed: no detector found it unusual enough.";
  return el(
    "section",
    hints.map(({ category, kind, confidence, evidence, box, expected }, rank) =>
      el(
        ".hint",
        el(
          ".line",
          el("h2", box && el("i.legend", { "data-rank": rank }), categoryName(category)),
          el(
            "span",
            { title: "How likely the model thinks that this name is right" },
            likelihood(confidence),
          ),
        ),
        el("p", evidence),
        el("p.kind", KINDS[kind], expected && ". The header declares it, so it is expected."),
      ),
    ),
    !flagged && el("p", passed),
    score !== null &&
      el(
        "p.overall",
        el("b", `Score ${score.toFixed(1)}`),
        ` (${score === threshold ? "raised by an unmet check" : rarity(score)}). Flags begin at ${threshold?.toFixed(1)}.`,
      ),
  );
}

/** The unmet checks are in view, and the others folded away. @param {Api.Result} result */
function checks({ grade, checks }) {
  const byAnswer = Map.groupBy(Object.entries(checks), ([, { met }]) => met);
  /** @param {boolean | null} answer */
  const list = (answer) =>
    byAnswer.get(answer)?.map(([name, { evidence, box }]) => {
      const title = capitalised(name.replaceAll("_", " ").replace("pnl", "PNL"));
      const legend = answer === false && box && el("i.legend", { "data-rank": "check" });
      return el(
        "p.criterion",
        el("b", legend, answer === false ? `Not met: ${title}` : title),
        evidence,
      );
    });
  /** @type {(answer: boolean | null, text: string) => Child} */
  const folded = (answer, text) =>
    byAnswer.has(answer) &&
    el("details", el("summary", `${byAnswer.get(answer)?.length} ${text}`), list(answer));
  return (
    byAnswer.size > 0 &&
    el(
      "section.checks",
      el(".line", el("h3", "Checks"), el(`span.badge.${grade}`, `Grade: ${grade ?? "none"}`)),
      list(false),
      folded(true, "met"),
      folded(null, "cannot be told"),
    )
  );
}

/** @param {Api.Result} result */
function detectors({ detectors, threshold }) {
  /** @param {[string, {score: number | null}]} detector */
  const bar = ([name, { score }]) => {
    const [title, meaning] = DETECTORS[name] ?? PAPER[name] ?? [name];
    const width = percent(Math.min((score ?? 0) / FULL_BAR, 1));
    return el(
      (score ?? 0) >= (threshold ?? Infinity) ? ".detector.high" : ".detector",
      { title: [meaning, score?.toFixed(2)].filter(Boolean).join(": ") },
      el("span", title),
      el(".meter", el("i", { style: { width } })),
      el("span", score === null ? "does not apply" : rarity(score)),
    );
  };
  const all = Object.entries(detectors);
  const main = all.filter(([name]) => !(name in PAPER)).map(bar);
  const paper = all.filter(([name]) => name in PAPER).map(bar);
  return el(
    "section",
    el("h3", "How rare among ordinary images"),
    main,
    main.length ? el("details", el("summary", "Other measures"), paper) : paper,
  );
}

/** @param {Api.ImageDetail} detail */
function facts({ result, accession_number, study_date }) {
  const shown = {
    Accession: accession_number,
    "Study date": study_date && day(study_date),
    Site: result.site ?? "unknown",
    Device: result.device ?? "unknown",
    Received: moment(result.received_at),
  };
  const folded = {
    Id: result.id,
    Instance: result.sop_instance_uid,
    Study: result.study_instance_uid,
    Model: result.model,
  };
  /** @param {Record<string, string | null>} pairs */
  const list = (pairs) =>
    el(
      "dl.facts",
      Object.entries(pairs).map(([name, text]) => text && [el("dt", name), el("dd", text)]),
    );
  return el("section", list(shown), el("details", el("summary", "Identifiers"), list(folded)));
}

/** @param {Api.Verdict[]} verdicts */
function history(verdicts) {
  const standing = verdicts.find((verdict) => !verdict.undone_at);
  /** @param {Api.Verdict} verdict */
  const item = (verdict) =>
    el(
      verdict === standing ? "li" : "li.past",
      el(
        "b",
        verdictName(verdict, verdict.picked_by === "flag"),
        !!verdict.undone_at && " (undone)",
      ),
      el("span", `${person(verdict.reviewer)}, ${moment(verdict.reviewed_at)}`),
      verdict.note && el("p", verdict.note),
    );
  return (
    verdicts.length > 0 && el("section", el("h3", "Verdicts"), el("ol.history", verdicts.map(item)))
  );
}

/** @param {Api.Note[]} written */
function notes(written) {
  const items = written.map(({ author, written_at, text }) =>
    el("li", el("b", person(author)), el("span", moment(written_at)), el("p", text)),
  );
  return items.length > 0 && el("section", el("h3", "Notes"), el("ol.notes", items));
}
