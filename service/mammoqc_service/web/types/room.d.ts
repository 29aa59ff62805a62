// What the REST API answers to the room page.

declare namespace Room {
  type State = "repeat" | "missing" | "waiting" | "look" | "good";
  type Line = [Api.Point, Api.Point];

  interface Place {
    device: string;
    site: string | null;
  }

  interface Frame {
    id: string;
    revision: number;
    rows: number;
    columns: number;
    turn: { transposed: boolean; flipped_x: boolean; flipped_y: boolean } | null;
    nipple_line: Line | null;
  }

  interface View {
    name: string;
    variant: string | null;
    state: State;
    reasons: string[];
    no_repeat_reason: string | null;
    image: string | null;
    synthetic: boolean;
    grade: string | null;
    feedback: string[];
    landmarks: Api.Landmarks | null;
    boxes: Api.Box[];
    frame: Frame | null;
  }

  interface Repeat {
    view: string;
    image: string;
    reason: string | null;
    stated: boolean;
  }

  interface Study {
    study_instance_uid: string;
    taken_at: string | null;
    clears_in_seconds: number;
    advice: { action: string; views: { view: string; reasons: string[] }[] };
    grade: string | null;
    feedback: string[];
    views: View[];
    repeats: Repeat[];
  }

  interface Screen {
    version: string;
    study: Study | null;
  }

  /** The large words at the top. */
  interface Headline {
    tone: string;
    title: string;
    lines: string[];
  }
}
