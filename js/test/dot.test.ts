import { Graphviz } from "@hpcc-js/wasm-graphviz";
import { expect, test } from "vitest";
import type { GraphNode } from "../src/data";
import { fromGraphviz, toDot } from "../src/dot";
import { looping, node, structure } from "./fixture";

async function layOut(nodes: GraphNode[], loops = structure.loops) {
  const dot = toDot(
    { ...structure, nodes, loops },
    nodes.map(() => ({ width: 80, height: 60 })),
  );
  return { dot, ...fromGraphviz((await Graphviz.load()).layout(dot, "json", "dot")) };
}

test("every edge runs from its source's right side to its node's left side", async () => {
  const { boxes, edges } = await layOut(structure.nodes);
  expect(edges.size).toBe(6);
  structure.nodes.forEach(({ inputs }, index) => {
    expect(boxes[index]?.width).toBeCloseTo(80, 0);
    inputs.forEach((input, slot) => {
      const points = edges.get(`${index}:${slot}`);
      expect(Math.abs(Number(points?.[0]?.[0]) - Number(boxes[input.node]?.x) - 80)).toBeLessThan(
        3,
      );
      expect(Math.abs(Number(points?.at(-1)?.[0]) - Number(boxes[index]?.x))).toBeLessThan(3);
    });
  });
});

test("the first operand enters above the second, and no two edges end in one point", async () => {
  const { edges } = await layOut(structure.nodes);
  const end = (id: string) => Number(edges.get(id)?.at(-1)?.[1]);
  expect(end("3:0")).toBeLessThan(end("3:1"));
  expect(Math.abs(end("4:0") - end("4:1"))).toBeGreaterThan(8);
});

test("a loop is framed, and its back edge runs from right to left", async () => {
  const { boxes, loops, edges } = await layOut(looping.nodes, looping.loops);
  const [outside, merge, next] = boxes.map((box) => box.x);
  expect([outside, loops[0]?.x, merge, next]).toEqual(
    [outside, loops[0]?.x, merge, next].sort((a, b) => Number(a) - Number(b)),
  );
  expect(Number(edges.get("1:1")?.[0]?.[0])).toBeGreaterThan(Number(next));
  expect(Number(edges.get("1:1")?.at(-1)?.[0])).toBeLessThan(Number(next));
});

test("names never reach Graphviz", async () => {
  const { dot, boxes } = await layOut([node('"]; secret {', [])]);
  expect(dot).not.toContain("secret");
  expect(boxes).toHaveLength(1);
});

test("an empty graph has an empty layout", async () => {
  expect((await layOut([])).boxes).toEqual([]);
});
