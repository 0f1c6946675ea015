import { expect, test } from "vitest";
import { momentAt, positionText, readings } from "../src/timeline";
import { looping, numbers, structure, value } from "./fixture";

function shown(position: number, node: number, from = numbers): string[] {
  const { value, gradient } = readings(
    structure,
    from,
    momentAt(structure, from, position),
    node,
    0,
  );
  return [value.text, gradient.text];
}

const failingAt = (step: number) => ({
  ...numbers,
  steps: numbers.steps.slice(0, step + 1),
  explanations: numbers.explanations.slice(0, step),
});

test("a loop's nodes all show the iteration of the last step", () => {
  const run = {
    ...numbers,
    values: [
      [{ "": value("1", 0, 3) }],
      [{ "0": value("1", 1, 3), "1": value("2", 3, 3) }],
      [{ "0": value("2", 2, 3) }],
    ],
    steps: [0, 0, 1].map((turn, step) => ({ node: 1 + (step % 2), iteration: [turn] })),
  };
  const texts = [1, 2, 3].map((position) => {
    const moment = momentAt(looping, run, position);
    return [1, 2].map((node) => readings(looping, run, moment, node, 0).value.text).join();
  });
  expect(texts).toEqual(["1,…", "1,2", "2,dead"]);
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
  const silent = { ...numbers, explanations: numbers.steps.map(() => ({ lines: [], sent: [] })) };
  expect(shown(6, 1)[1]).toBe("");
  expect(shown(6, 0, silent)[1]).toBe("∇ none");
});

test("after a failed step, nothing later shows, and nothing is called none", () => {
  const failed = failingAt(4);
  expect(momentAt(structure, failed, 6)).toMatchObject({ position: 5, current: 3 });
  expect(shown(6, 0, failed)).toEqual(["2", "∇ …"]);
  const early = { ...failingAt(1), seed: null };
  expect(shown(6, 3, early)[0]).toBe("…");
});

test("each phase counts its own steps", () => {
  const texts = [0, 3, 4].map((position) => positionText(numbers, position));
  expect(texts).toEqual(["forward 0 of 3", "forward 3 of 3", "backward 1 of 3"]);
});
