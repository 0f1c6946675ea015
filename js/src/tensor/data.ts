// What the kernel tells the tensor viewer, and the queue through which it is asked.
import type * as data from "../source/data";
import type { Reading } from "../source/timeline";

// The types hold these to the kernel's own constants.
export const MAX_CELLS: data.MAX_TILE_CELLS = 300_000;
type Levels = { full: data.FULL_LEVEL; infinite: data.INF_LEVEL; nan: data.NAN_LEVEL };
export const LEVEL: Levels = { full: 125, infinite: 126, nan: 127 };

export const PARTS = ["value", "gradient"] as const;
/** A gradient, on either side of the last swap of rules. */
export const COMPARED = ["before", "after", "difference"] as const;
export const hueOf = (part: data.TensorPart) => (part === "value" ? part : "gradient");
export type Range = [start: number, stop: number];

/** The tensor on show. */
export interface ShownTensor {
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
export interface ElementRef {
  node: string;
  output: number;
  index: number[];
}

/** A tile, with the request that it answers. */
export interface PlacedTile extends Omit<data.Tile, "levels"> {
  request: data.TileRequest;
  levels: Int8Array;
}

type TensorRequest = "heatmaps" | "outline" | "tile" | "largest_in" | "element";

/** One request at a time. Of those of one kind that wait their turn, only the newest is sent. */
export class RequestQueue {
  private readonly waiting = new Map<string, () => Promise<void>>();
  private busy = false;

  constructor(
    private readonly source: Pick<data.Source, "ask">,
    private readonly say: (message: string) => void,
    private readonly onBusy: (busy: boolean) => void = () => {},
  ) {}

  ask<K extends TensorRequest>(
    kind: K,
    { node, output, position, compare = false }: ShownTensor,
    details: Omit<data.Arguments<K>, "tensor">,
    use: (answer: data.Result<K>) => void,
  ): void {
    const args = { tensor: { node, output, position, compare }, ...details } as data.Arguments<K>;
    this.waiting.set(kind, async () => use((await this.source.ask(kind, args)).result));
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
