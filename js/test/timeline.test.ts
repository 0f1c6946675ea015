import { expect, test } from "vitest";
import { momentAt, positionText, readings } from "../src/timeline";
import { numbers, structure } from "./fixture";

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
  const silent = { ...numbers, steps: numbers.steps.map((step) => ({ ...step, sent: [] })) };
  expect(shown(6, 1)[1]).toBe("");
  expect(shown(6, 0, silent)[1]).toBe("∇ none");
});

test("after a failed step, nothing later shows, and nothing is called none", () => {
  const failed = { ...numbers, steps: numbers.steps.slice(0, 4) };
  expect(momentAt(structure, failed, 6)).toMatchObject({ position: 5, current: 3 });
  expect(shown(6, 0, failed)).toEqual(["2", "∇ …"]);
  const early = { ...numbers, seed: null, steps: numbers.steps.slice(0, 1) };
  expect(shown(6, 3, early)[0]).toBe("…");
});

test("each phase counts its own steps", () => {
  const texts = [0, 3, 4].map((position) => positionText(structure, position));
  expect(texts).toEqual(["forward 0 of 3", "forward 3 of 3", "backward 1 of 3"]);
});
