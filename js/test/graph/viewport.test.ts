import { expect, test } from "vitest";
import { shortened } from "../../src/common/text";
import { fitted, revealing } from "../../src/graph/viewport";
import { cellColour } from "../../src/tensor/heatmap";

const view = { width: 600, height: 400 };

test("a small graph is centred at its own size, and a wide one is shrunk to fit", () => {
  expect(fitted({ width: 200, height: 100 }, view)).toMatchObject({ x: 200, scale: 1 });
  const { x, scale } = fitted({ width: 2000, height: 100 }, view);
  expect(x).toBeGreaterThan(0);
  expect(x + 2000 * scale).toBeLessThan(600);
});

test("the camera moves only for a box that is out of view", () => {
  const [camera, content] = [
    { x: 20, y: 20, scale: 1 },
    { width: 3000, height: 100 },
  ];
  const box = (x: number) => ({ x, y: 10, width: 80, height: 60 });
  expect(revealing(camera, box(100), content, view)).toEqual(camera);
  expect(revealing(camera, box(1460), content, view).x).toBe(300 - 1500);
});

test("NaN and inf have colours that no number has", () => {
  for (const of of ["value", "gradient"] as const) {
    const hues = [1, -1, Number.NaN, Infinity].map((v) => String(cellColour(v, 1, of).slice(0, 3)));
    expect(new Set(hues).size).toBe(4);
  }
  expect(cellColour(0, 0, "value")[3]).toBe(0);
});

test("a long name keeps both ends, and no character is cut in half", () => {
  expect(shortened("encoder/layer_11/attention/query")).toBe("encoder/…tention/query");
  expect([...shortened("𝔁".repeat(40))].filter((letter) => letter !== "𝔁")).toEqual(["…"]);
});
