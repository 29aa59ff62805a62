// @ts-nocheck
// What is known of an image, in plain words.

import { el } from "./dom.js";
import { categoryName, KINDS, moment, percent, person, rarity, verdictName } from "./words.js";

const FULL_BAR = 5;
const DETECTORS = {
  artefacts: ["Objects and artefacts", "Looks for implants, devices, paddles and folds"],
  novelty: ["Unfamiliar regions", "Looks for regions unlike any in ordinary images"],
  placement: ["Placement", "Checks the breast’s outline in the frame"],
  exposure: ["Exposure", "Checks grey levels and noise"],
};
const PAPER = {
  reconstruction: ["Hard to rebuild", "How far the autoencoder’s reconstruction is off"],
  kld: ["Unusual encoding", "How far the autoencoder’s code is from its prior"],
  ocsvm: ["Far from the others", "A one-class SVM on the autoencoder’s code"],
  cvae_ensemble: ["Those three together", "The autoencoder’s ensemble"],
  erosion: ["Solid bright region", "What is left of bright regions after erosion"],
  pectoral: ["Lines in the muscle", "Straight lines in the pectoral muscle, as folds leave"],
};

export function findings({ result, review, accession_number }, pool) {
  return [
    result.status === "scored" && outcome(result, pool),
    history(review.history),
    facts(result, accession_number),
    result.status === "scored" && detectors(result),
    result.warnings.length > 0 &&
      el(
        "section",
        el("h3", "Warnings"),
        result.warnings.map((text) => el("p.warning", text)),
      ),
  ];
}

function outcome({ flagged, score, threshold, hints }, pool) {
  const passed =
    pool === "sampled"
      ? "It passed, and was drawn at random to see what the model misses."
      : "It passed: no detector found it unusual enough.";
  return el(
    "section",
    hints.map(({ category, kind, confidence, evidence, box }, rank) =>
      el(
        ".hint",
        el(
          ".line",
          el("h2", box && el("i.legend", { "data-rank": rank }), categoryName(category)),
          el("span", `${percent(confidence, 0)} sure`),
        ),
        el("p", evidence),
        el("p.kind", KINDS[kind]),
      ),
    ),
    !flagged && el("p", passed),
    el(
      "p.overall",
      el("b", `Score ${score.toFixed(1)}`),
      ` (${rarity(score)}). Flags begin at ${threshold.toFixed(1)}.`,
    ),
  );
}

function detectors({ detectors, threshold }) {
  const bar = ([name, { score }]) => {
    const [title, meaning] = DETECTORS[name] ?? PAPER[name] ?? [name];
    const width = percent(Math.min((score ?? 0) / FULL_BAR, 1));
    return el(
      score >= threshold ? ".detector.high" : ".detector",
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

function facts(result, accession) {
  const shown = {
    Accession: accession,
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
  const list = (pairs) =>
    el(
      "dl.facts",
      Object.entries(pairs).map(([name, text]) => text && [el("dt", name), el("dd", text)]),
    );
  return el("section", list(shown), el("details", el("summary", "Identifiers"), list(folded)));
}

function history(verdicts) {
  const item = (verdict) =>
    el(
      "li",
      el("b", verdictName(verdict, verdict.picked_by === "flag")),
      el("span", `${person(verdict.reviewer)}, ${moment(verdict.reviewed_at)}`),
      verdict.note && el("p", verdict.note),
    );
  return (
    verdicts.length > 0 && el("section", el("h3", "Verdicts"), el("ol.history", verdicts.map(item)))
  );
}
