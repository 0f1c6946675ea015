import { Graphviz } from "@hpcc-js/wasm-graphviz";
import { expect, test } from "vitest";
import { type Box, fromGraphviz, toDot } from "../../src/graph/dot";
import { plainLayout } from "../../src/graph/plain-layout";
import { ViewState } from "../../src/graph/view-state";
import type { State, Structure } from "../../src/source/data";
import { chain, graphOf, looping, node, structure } from "../fixture";

async function layOut(graph: Structure, direction: State["direction"] = "right") {
  const view = new ViewState(() => {});
  view.use(graph);
  const { scene } = view;
  const sizes = scene.items.map(() => ({ width: 80, height: 60 }));
  const headings = scene.frames.map(() => ({ width: 200, height: 14 }));
  const dot = toDot({ structure: graph, direction }, scene, sizes, headings);
  const layout = fromGraphviz((await Graphviz.load()).layout(dot, "json", "dot"), direction);
  const into = (node: number, slot: number) =>
    layout.edges[scene.links.findIndex(({ edges }) => String(edges[0]) === `${node},${slot}`)] ??
    [];
  return { dot, scene, layout, into, plain: plainLayout(scene, sizes, direction) };
}

test.each(["right", "down"] as const)(
  "going %s, edges join their boxes' sides",
  async (direction) => {
    const { scene, layout, plain } = await layOut(structure, direction);
    const [axis, start, length] =
      direction === "right" ? ([0, "x", 80] as const) : ([1, "y", 60] as const);
    expect(scene.links).toHaveLength(6);
    for (const { boxes, edges } of [layout, plain]) {
      scene.links.forEach(({ from, to }, i) => {
        const [first, last] = [edges[i]?.[0]?.[axis], edges[i]?.at(-1)?.[axis]].map(Number) as [
          number,
          number,
        ];
        expect(Math.abs(first - Number(boxes[from]?.[start]) - length)).toBeLessThan(3);
        expect(Math.abs(last - Number(boxes[to]?.[start]))).toBeLessThan(3);
        expect(last).toBeGreaterThan(first);
      });
    }
  },
);

test("the first operand enters above the second, and no two edges end in one point", async () => {
  const operands = [node("x", []), node("three", []), node("triple", [1, 0])];
  const users = [
    node("difference", [0, 0], { type: "Sub" }),
    node("loss", [2, 3], { type: "Add" }),
  ];
  const { into } = await layOut(graphOf([...operands, ...users]));
  const end = (node: number, slot: number) => Number(into(node, slot).at(-1)?.[1]);
  expect(end(3, 0)).toBeLessThan(end(3, 1));
  expect(Math.abs(end(4, 0) - end(4, 1))).toBeGreaterThan(8);
});

test("a loop is framed, and its back edge runs from right to left", async () => {
  const { layout, into } = await layOut(looping);
  const [outside, merge, next] = layout.boxes.map((box) => box.x);
  const lefts = [outside, layout.frames[0]?.x, merge, next].map(Number);
  expect(lefts).toEqual(lefts.toSorted((a, b) => a - b));
  expect(Number(into(1, 1)[0]?.[0])).toBeGreaterThan(Number(next));
  expect(Number(into(1, 1).at(-1)?.[0])).toBeLessThan(Number(next));
});

test("an inner frame lies in its outer one, and is as wide as its heading", async () => {
  const { layout } = await layOut(chain(["a/one", "a/b/two", "a/b/three"]), "down");
  const [outer, inner] = layout.frames as [Box, Box];
  expect(inner.width).toBeGreaterThan(200);
  expect(inner.x).toBeGreaterThan(outer.x);
  expect(inner.y + inner.height).toBeLessThan(outer.y + outer.height);
});

test("names never reach Graphviz", async () => {
  const { dot, layout } = await layOut(
    graphOf([node('secret"]; {/a', []), node('secret"]; {/b', [])]),
  );
  expect(dot).not.toContain("secret");
  expect(layout.boxes).toHaveLength(2);
});

test("an empty graph has an empty layout", async () => {
  expect((await layOut(graphOf([]))).layout.boxes).toEqual([]);
});
