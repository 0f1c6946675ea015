import { expect, test } from "vitest";
import { Moment, positionText } from "../../src/source/timeline";
import { type Example, example, numbers } from "../fixture";

function at(position: number, name: Example) {
  const { structure, numbers } = example(name);
  const named = (wanted: string) => structure.nodes.findIndex(({ name }) => name === wanted);
  return { moment: new Moment(structure, numbers, position), named };
}

function shown(position: number, node: number, name: Example = "fanOut"): string[] {
  const { value, gradient } = at(position, name).moment.readings(node, 0);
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
  expect(shown(6, 1)[1]).toBe("");
  expect(shown(6, 0, "cut")[1]).toBe("∇ none");
});

test("after a failed step, nothing later shows, and nothing is called none", () => {
  const { moment } = at(6, "brokenRule");
  expect([moment.position, moment.current]).toEqual([5, 3]);
  expect(shown(6, 0, "brokenRule")).toEqual(["2", "∇ …"]);
  expect(shown(9, at(9, "brokenOp").named("loss"), "brokenOp")[0]).toBe("…");
  expect(shown(9, 0, "brokenOp")[1]).toBe("∇ …");
});

test("a loop's nodes all show the iteration of the last step", () => {
  const { structure, numbers } = example("loop");
  const of = (type: string) => structure.nodes.findIndex((node) => node.type === type);
  const texts = numbers.steps.slice(0, numbers.forwardSteps).map((_, i) => {
    const moment = new Moment(structure, numbers, i + 1);
    return ["Merge", "Mul"].map((type) => moment.readings(of(type), 0).value.text).join();
  });
  // x starts at 1 and doubles while it is under 2.
  expect([...new Set(texts)]).toEqual(["…,…", "1,…", "1,2", "2,…", "2,dead"]);
});

test("−inf under a finite loss is a mask, and +inf is a fault", () => {
  const tones = (["mask", "overflow"] as const).map((name) => {
    const { moment, named } = at(99, name);
    return moment.readings(named("scores"), 0).value.tone;
  });
  expect(tones).toEqual(["value", "bad"]);
});

test("each phase counts its own steps", () => {
  const texts = [0, 3, 4].map((position) => positionText(numbers, position));
  expect(texts).toEqual(["forward 0 of 3", "forward 3 of 3", "backward 1 of 3"]);
});
