import { expect, test } from "vitest";
import { decodeNumbers, type WireNumbers } from "../../src/source/decode";
import { Moment, positionText } from "../../src/source/timeline";
import { looping, numbers, structure, value, wire } from "../fixture";

function shown(position: number, node: number, from = wire): string[] {
  const { value, gradient } = new Moment(
    structure,
    decodeNumbers(structure, from),
    position,
  ).readings(node, 0);
  return [value.text, gradient.text];
}

const silent = wire.steps.map(([node]): WireNumbers["steps"][0] => [node, [], []]);
const failingAt = (step: number): WireNumbers => ({
  ...wire,
  steps: [...wire.steps.slice(0, step), ...silent.slice(step, step + 1)],
  completed: step,
});

test("a value shows from its own step on", () => {
  expect([0, 1, 2].map((position) => shown(position, 3)[0])).toEqual(["…", "…", "4"]);
  expect(shown(0, 0)[0]).toBe("2");
});

test("the seed arrives with the first backward step", () => {
  expect([shown(3, 4)[1], shown(4, 4)[1]]).toEqual(["∇ …", "∇ 1"]);
});

test("a partial sum says that more is to come", () => {
  expect([4, 5, 6].map((position) => shown(position, 0)[1])).toEqual(["∇ …", "∇ 4 + …", "∇ 7"]);
});

test("a constant has no gradient line, and a tensor that nothing reached says none", () => {
  expect(shown(6, 1)[1]).toBe("");
  expect(shown(6, 0, { ...wire, steps: silent })[1]).toBe("∇ none");
});

test("after a failed step, nothing later shows, and nothing is called none", () => {
  const failed = new Moment(structure, decodeNumbers(structure, failingAt(4)), 6);
  expect([failed.position, failed.current]).toEqual([5, 3]);
  expect(shown(6, 0, failingAt(4))).toEqual(["2", "∇ …"]);
  expect(shown(6, 3, failingAt(1))[0]).toBe("…");
});

test("a loop's nodes all show the iteration of the last step", () => {
  const run = decodeNumbers(looping, {
    ...wire,
    values: [
      value([0, ""], [1], [0, 3]),
      value([1, "0"], [1], [1, 3]),
      value([2, "0"], [2], [2, 3]),
      value([1, "1"], [2], [3, 3]),
    ],
    steps: [
      [1, [0], []],
      [2, [0], []],
      [1, [1], []],
    ],
  });
  const texts = [1, 2, 3].map((position) => {
    const moment = new Moment(looping, run, position);
    return [1, 2].map((node) => moment.readings(node, 0).value.text).join();
  });
  expect(texts).toEqual(["1,…", "1,2", "2,dead"]);
});

test("each phase counts its own steps", () => {
  const texts = [0, 3, 4].map((position) => positionText(numbers, position));
  expect(texts).toEqual(["forward 0 of 3", "forward 3 of 3", "backward 1 of 3"]);
});
