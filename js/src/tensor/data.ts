// What the kernel tells the tensor viewer, and the queue through which it is asked.
import type { Source, Term } from "../source/data";
import type { Reading } from "../source/timeline";

// widgets/graphlab_widgets/requests/tile.py has the same four. At a byte a cell, three parts are under 1 MB.
export const MOST_CELLS = 300_000;
export const LEVEL = { full: 125, infinite: 126, nan: 127 } as const;

export const PARTS = ["value", "gradient"] as const;
/** A gradient, on either side of the last swap of rules. */
export const COMPARED = ["before", "after", "difference"] as const;
export type Part = (typeof PARTS)[number] | (typeof COMPARED)[number];
export const hueOf = (part: Part) => (part === "value" ? part : "gradient");
export type Range = [start: number, stop: number];

/** The tensor on show. */
export interface Wanted {
  /** It changes whenever the numbers do. */
  id: string;
  node: string;
  output: number;
  position: number;
  scalar: boolean;
  value: Reading;
  gradient: Reading;
  /** Whether to show the parts that are COMPARED. */
  compare?: boolean;
}

/** One element of a node's output. */
export interface Spot {
  node: string;
  output: number;
  index: number[];
}

export interface Census {
  dtype: string;
  counts: Record<"NaN" | "inf" | "zero", number>;
  places: Partial<Record<"NaN" | "inf" | "largest", number[]>>;
  low: string;
  high: string;
  bins: number[];
}

export type Outline = { shape: number[] | null; iteration: number[] } & Partial<
  Record<Part, Census>
>;

export interface TileRequest {
  ranges: Range[];
  axes: [
    facets: number | null,
    colours: number | null,
    rows: number | null,
    columns: number | null,
  ];
  /** How many rows and columns one cell covers. */
  block: [number, number];
  scale: string;
  image: boolean;
  numbers: boolean;
}

export interface Tile {
  of: Part;
  request: TileRequest;
  legend: { low: string; high: string; negative: boolean; floor: string | null };
  texts: string[] | null;
  /** Each cell's place on the legend, by facet, colour, row and column. */
  levels: Int8Array;
}

export interface Picked {
  readings: Term<string>[];
  lines: Term[][];
}

/** One request at a time. Of those of one kind that wait their turn, only the newest is sent. */
export class Requests {
  private readonly waiting = new Map<string, () => Promise<void>>();
  private busy = false;

  constructor(
    private readonly source: Pick<Source, "askTensor">,
    private readonly say: (message: string) => void,
    private readonly onBusy: (busy: boolean) => void = () => {},
  ) {}

  ask<T>(
    kind: string,
    { node, output, position, compare }: Wanted,
    details: object,
    use: (answer: T, buffers: DataView[]) => void,
  ): void {
    const args = { ask: kind, node, output, position, compare, ...details };
    this.waiting.set(kind, async () => use(...(await this.source.askTensor<T>(args))));
    void this.work();
  }

  /** Drop what has not been sent. */
  forget(): void {
    this.waiting.clear();
  }

  private async work(): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    this.onBusy(true);
    let failure = "";
    for (const [kind, request] of this.waiting) {
      this.waiting.delete(kind);
      const slow = setTimeout(() => this.say("Waiting for the kernel…"), 500);
      try {
        await request();
        if (kind === "outline" || kind === "heatmaps") failure = ""; // it was about older numbers
      } catch (error) {
        failure = error instanceof Error ? error.message : String(error);
      }
      clearTimeout(slow);
      this.say(failure);
    }
    this.busy = false;
    this.onBusy(false);
  }
}
