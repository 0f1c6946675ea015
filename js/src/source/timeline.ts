// What can be seen at a position. It needs no kernel, and does no work for nodes that are not drawn.
import type { ArraySummary, Numbers, StepInfo, Structure, Value } from "./data";

export interface Reading {
  text: string;
  tone: "value" | "gradient" | "bad" | "pending";
  /** Why there is no final number: the node does not run, or more is to come. */
  state?: "dead" | "incomplete";
}

export const valueText = ({ text, isNorm }: ArraySummary) => (isNorm ? `‖·‖ ${text}` : text);
export const gradientText = ({ text, isNorm }: ArraySummary) => `${isNorm ? "‖∇‖" : "∇"} ${text}`;
const pending = (text: string, state?: Reading["state"]): Reading => ({
  text,
  tone: "pending",
  state,
});

/** The last item that passes a test which all before it pass too. */
function lastWhere<T>(items: T[], passes: (item: T) => boolean): T | undefined {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return items[low - 1];
}

export class Moment {
  readonly position: number;
  /** How many steps' results can be seen. A failed step can be visited, but has none. */
  readonly reached: number;
  readonly phase: "forward" | "backward";
  /** The step just done. */
  readonly step: StepInfo | undefined;
  /** For each loop, the iteration on show: the one that the steps were last in. */
  readonly iterations: number[][] = [];
  private dead: boolean[] | undefined;

  constructor(
    private readonly structure: Structure,
    private readonly numbers: Numbers,
    wanted: number,
  ) {
    this.position = Math.max(0, Math.min(wanted, numbers.steps.length));
    this.reached = Math.min(this.position, numbers.completed);
    this.phase = this.position > numbers.forwardSteps ? "backward" : "forward";
    this.step = numbers.steps[this.position - 1];
    structure.loops.forEach(({ parent }, loop) => {
      const outer = this.iterations[parent ?? -1] ?? [];
      const last = lastWhere(numbers.loopSteps[loop] ?? [], (place) => place < this.position);
      const own = numbers.steps[last ?? -1]?.iteration.slice(0, outer.length + 1);
      // An inner loop that has not begun in this outer iteration shows its first.
      this.iterations.push(own && own.slice(0, -1).join() === outer.join() ? own : [...outer, 0]);
    });
  }

  /** The node of the step just done. */
  get current(): number | null {
    return this.step?.node ?? null;
  }

  /** An output in the iteration on show, also before its step. A node that does not run has none. */
  value(node: number, output: number): Value | undefined {
    return this.numbers.values[node]?.[output]?.[this.iterationOf(node)];
  }

  iterationOf(node: number): string {
    const { loops = [], depth = 0 } = this.structure.nodes[node] ?? {};
    return depth ? (this.iterations[loops[depth - 1] ?? -1]?.join() ?? "") : "";
  }

  /** The same, once its step is done. */
  computed(node: number, output: number): Value | undefined {
    const found = this.value(node, output);
    return found?.value && this.reached >= found.computedAt ? found : undefined;
  }

  /** What has reached an output so far. */
  gradient(node: number, output: number): ArraySummary | undefined {
    const arrivals = this.value(node, output)?.arrivals ?? [];
    return lastWhere(arrivals, ({ at }) => at <= this.position)?.total;
  }

  /** What a node has sent back through one of its inputs. */
  sent(node: number, slot: number): ArraySummary | undefined {
    const loop = this.structure.nodes[node]?.loops.at(-1) ?? -1;
    const place = this.numbers.backwardSteps[node]?.[this.iterations[loop]?.join() ?? ""];
    const step = place !== undefined && place < this.position ? this.numbers.steps[place] : null;
    return step?.contributions.find((one) => one.slot === slot)?.amount ?? undefined;
  }

  /** Whether a node, or one of its outputs, is known by now not to run in the iteration on show. */
  isDead(node: number, output?: number): boolean {
    const found = this.value(node, output ?? 0);
    if (!found) return this.deadNodes()[node] ?? false;
    return output !== undefined && !found.value && this.reached >= found.computedAt;
  }

  /** Deadness spreads from a Switch as soon as it has run, and inputs come before their nodes. */
  private deadNodes(): boolean[] {
    if (this.dead) return this.dead;
    const dead: boolean[] = [];
    this.dead = dead;
    const over = this.reached >= this.numbers.forwardSteps;
    this.structure.nodes.forEach(({ inputs, controls }, index) => {
      dead[index] =
        !this.value(index, 0) &&
        (over ||
          inputs.some(({ node, output }) => this.isDead(node, output)) ||
          controls.some((control) => dead[control]));
    });
    return dead;
  }

  /** Which output a node shows first: of a Switch, the port that was taken. */
  liveOutput(node: number): number {
    const { routes, type } = this.structure.nodes[node] ?? {};
    return routes && type === "Switch" && this.computed(node, 1) ? 1 : 0;
  }

  /** An output's real shape, or else what is known of it before the run. */
  shape(node: number, output: number): { shape: string; scalar: boolean } {
    const known = this.structure.nodes[node]?.outputs[output];
    return this.value(node, output) ?? known ?? { shape: "", scalar: false };
  }

  /** The lines that a node shows for one of its outputs. */
  readings(node: number, output: number): { value: Reading; gradient: Reading } {
    if (this.isDead(node, output)) return { value: pending("dead", "dead"), gradient: pending("") };
    const { value, isMask } = this.computed(node, output) ?? {};
    const { hasGradient, fixed, isLoss } = this.structure.nodes[node]?.outputs[output] ?? {};
    const arrived = this.gradient(node, output);
    const cutShort = this.numbers.completed < this.numbers.forwardSteps;
    const settledAt = this.value(node, output)?.settledAt ?? Infinity;
    const settled = isLoss || (!cutShort && this.reached >= settledAt);
    let gradient = settled && !isLoss ? pending("∇ none") : pending("∇ …", "incomplete");
    if (arrived) {
      const text = gradientText(arrived) + (settled ? "" : " + …");
      gradient = { text, tone: arrived.size === null ? "bad" : "gradient" };
      if (!settled) gradient.state = "incomplete";
    } else if (!hasGradient) {
      gradient = pending(fixed ? "fixed" : "");
    }
    const tone = value?.size === null && !isMask ? "bad" : "value";
    return { value: value ? { text: valueText(value), tone } : pending("…"), gradient };
  }
}

export function positionText(numbers: Numbers, position: number): string {
  const forward = numbers.forwardSteps;
  if (position <= forward) return `forward ${position} of ${forward}`;
  return `backward ${position - forward} of ${numbers.stepCount - forward}`;
}

export function iterationText(iteration: number[] = []): string {
  return iteration.length ? `iteration ${iteration.join(", ")}` : "";
}
