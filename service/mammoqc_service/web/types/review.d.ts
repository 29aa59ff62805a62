// What the REST API answers, as far as the review pages read it.

declare namespace Api {
  type Point = [x: number, y: number];
  type Box = [x: number, y: number, width: number, height: number];
  type Label = "outlier" | "inlier" | "uncertain";
  type Pool = "flagged" | "expected" | "sampled" | "passed" | "unjudged";
  type Status = "queued" | "scored" | "skipped" | "failed";

  interface Caller {
    name: string;
    scopes: string[];
  }

  interface Dimension {
    name: string;
    counted: boolean;
    values: string[];
  }

  interface Hint {
    category: string;
    kind: string;
    confidence: number;
    evidence: string;
    box: Box | null;
    expected: boolean;
  }

  interface Check {
    attribute: string;
    met: boolean | null;
    evidence: string;
    box: Box | null;
  }

  interface Landmarks {
    nipple: Point | null;
    pectoral_line: [Point, Point] | null;
    inframammary_fold: Point | null;
  }

  interface Image {
    id: string;
    received_at: string;
    site: string | null;
    device: string | null;
    laterality: string | null;
    view: string | null;
    status: Status;
    reason: string | null;
    score: number | null;
    hints: Hint[];
  }

  interface Result extends Image {
    sop_instance_uid: string | null;
    study_instance_uid: string | null;
    outcome: "pass" | "flag" | "unjudged";
    flagged: boolean | null;
    threshold: number | null;
    warnings: string[];
    detectors: Record<string, { score: number | null }>;
    landmarks: Landmarks | null;
    checks: Record<string, Check>;
    grade: string | null;
    defects: { kind: "row" | "column" | "cluster"; box: Box }[];
    acquisition: { acquired_at: string | null } | null;
    model: string | null;
  }

  interface Verdict {
    number: number;
    label: Label | null;
    category: string | null;
    note: string | null;
    reviewer: string;
    reviewed_at: string;
    undone_at: string | null;
    picked_by: "flag" | "random" | "search";
  }

  interface Note {
    author: string;
    written_at: string;
    text: string;
  }

  interface Review {
    id: string;
    number: number | null;
    label: Label | null;
    category: string | null;
    reviewer: string | null;
    history: Verdict[];
    notes: Note[];
  }

  interface Entry extends Image {
    position: number;
    pool: Pool;
    verdict: Verdict | null;
    has_preview: boolean;
  }

  interface Worklist {
    items: Entry[];
    next_cursor: string | null;
    waiting: Record<string, number>;
  }

  interface NextImage {
    id: string | null;
    next_cursor: string | null;
  }

  interface Frame {
    rows: number;
    columns: number;
    has_reconstruction: boolean;
  }

  interface ImageDetail {
    result: Result;
    review: Review;
    study: Entry[];
    frame: Frame | null;
    accession_number: string | null;
    study_date: string | null;
    waiting: Record<string, number>;
  }

  interface Figures {
    name: string;
    site: string | null;
    scored: number;
    flagged: number;
    confirmed: number;
    dismissed: number;
    unsure: number;
    expected: number;
    open: number;
    checked: number;
    missed: number;
    recorded_misses: number;
    series: Record<string, number[]>;
    flag_rate: number | null;
    confirmed_rate: number | null;
    miss_rate: { low: number; high: number } | null;
  }

  interface Overview {
    periods: string[];
    period_days: number;
    total: Figures;
    groups: Figures[];
  }
}
