// What the quality routes answer.

declare namespace Quality {
  interface Rate {
    count: number;
    of: number;
    value: number;
    low: number;
    high: number;
    differs: "above" | "below" | null;
  }

  interface Mean {
    count: number;
    value: number;
    low: number | null;
    high: number | null;
  }

  interface Measure {
    key: string;
    section: string;
    title: string;
    subject: "image" | "study";
    unit: string | null;
  }

  interface Figures {
    name: string;
    images: number;
    studies: number;
    rates: Record<string, Rate | undefined>;
    means: Record<string, Mean | undefined>;
  }

  type Fractions = Record<string, [part: number, whole: number] | undefined>;

  interface Step {
    since: string;
    until: string;
    total: Fractions;
    programme: Fractions;
  }

  interface Answer {
    measures: Measure[];
    total: Figures;
    programme: Figures;
    groups: Figures[];
    span: string;
    trend: Step[];
    uncounted: number;
  }

  interface Choices {
    values: Record<string, string[]>;
    measures: Measure[];
    operator: string | null;
    signed_in_as: string | null;
    today: string;
    fewest_shown: number;
    simulated: boolean;
  }

  /** An image has the view and the grade, and a study has the action. */
  interface Counted {
    id: string;
    day: string;
    operator: string | null;
    site: string;
    device: string;
    measures: string[];
    has_preview: boolean;
    laterality: string | null;
    view: string | null;
    grade?: string | null;
    action?: string;
  }

  interface Answers {
    checks: Record<string, boolean | null>;
    grade: string | null;
  }

  interface Assessable {
    checks: Record<string, Api.Check>;
    grade: string | null;
    standing: Answers;
    assessment: {
      number: number;
      reviewer: string;
      assessed_at: string;
      answers: Answers | null;
      grade_given: boolean;
      note: string | null;
    } | null;
  }

  interface ExaminedImage extends Assessable {
    id: string;
    day: string;
    operator: string | null;
    site: string | null;
    device: string | null;
    laterality: string | null;
    view: string | null;
    variant: string | null;
    repeated: boolean;
    landmarks: Api.Landmarks | null;
    size: [columns: number, rows: number] | null;
    nipple_line: Room.Line | null;
  }

  interface ExaminedStudy extends Assessable {
    accession_number: string | null;
    advice: { action: string; views: { view: string; reasons: string[] }[] };
    images: ExaminedImage[];
    titles: Record<string, string>;
    graded_checks: string[];
  }

  interface Action {
    id: number;
    kind: string;
    day: string;
    operator: string | null;
    site: string | null;
    device: string | null;
    measure: string | null;
    text: string;
    author: string;
    acknowledged_at: string | null;
    outcome: string | null;
    closed_by: string | null;
    before: Rate | null;
    after: Rate | null;
  }

  interface OperatorSample {
    operator: string;
    studies: number;
    drawn: number;
    reviewed: number;
    items: Counted[];
  }

  interface SignOff {
    since: string;
    until: string;
    site: string | null;
    signer: string;
    signed_at: string;
    statement: string;
    unchanged: boolean | null;
  }

  interface Records {
    total: Figures;
    sample: OperatorSample[];
    actions: Action[];
    sign_offs: SignOff[];
    digest: string;
  }

  interface Operator {
    name: string;
    spellings: string[];
    sign_ins: string[];
  }
}
