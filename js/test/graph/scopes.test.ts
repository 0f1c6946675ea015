import { expect, test } from "vitest";
import { stepOut, stepOver } from "../../src/controls/stepping";
import { between, search } from "../../src/graph/search";
import { ViewState } from "../../src/graph/view-state";
import type { Numbers, Structure } from "../../src/source/data";
import { chain, graphOf, node, structure } from "../fixture";

const count = <T>(length: number, make: (i: number) => T) =>
  Array.from({ length }, (_, i) => make(i));
const blocks = (many: number) => count(many, (i) => count(20, (j) => `net/h/${i}/op_${j}`)).flat();

function viewOf(graph: Structure): ViewState {
  const view = new ViewState(() => {});
  view.use(graph);
  return view;
}
const boxes = ({ scene, structure }: ViewState) =>
  scene.items.map((item) =>
    item.kind === "scope" ? item.scope.title : structure.nodes[item.node]?.name,
  );

test("repeated blocks fold, and a scope around one thing is dissolved", () => {
  const view = viewOf(
    chain(["net/embed/gather", ...blocks(12), "net/norm/a", "net/norm/b", "loss"]),
  );
  expect(boxes(view)).toEqual(["x", "net/embed/gather", "h × 12", "norm", "loss"]);
  view.reveal(2);
  expect(boxes(view)).toContain("net/h/0/op_0");
  expect(boxes(view)).toContain("h/11");
});

test("a block that holds only one layer keeps its number", () => {
  const names = (stem: string) => count(20, (i) => count(9, (j) => `net/h/${i}/${stem}/op_${j}`));
  const view = viewOf(chain([...names("mlp").flat(), "loss"]));
  expect(boxes(view)).toEqual(["x", "h × 20", "loss"]);
  view.reveal(1);
  expect(boxes(view)).toContain("h/19/mlp");
  const stage = (i: number) =>
    count(3 + i, (j) => count(20, (k) => `stages/${i}/layers/${j}/${k}`));
  const stages = viewOf(chain([...count(3, stage).flat(2), "loss"]));
  expect(boxes(stages)).toContain("stages/2/layers × 5");
});

test("search finds PyTorch's own names", () => {
  const { nodes } = chain(["h/3/mlp/act/gelu", "h.3.mlp.weight", "h/30/mlp/act/gelu"]);
  expect(["h.3.mlp.act", "h/3/mlp"].map((text) => search(nodes, text))).toEqual([[1], [1, 2]]);
});

test.each([151, 5000, 50_000])("%i nodes without scopes are grouped, each once", (length) => {
  const view = viewOf(chain(count(length, (i) => `op_${i}`)));
  expect(boxes(view).length).toBeLessThan(13);
  expect(view.tree.root.nodes).toEqual(count(length + 1, (i) => i));
  expect(Math.max(...view.tree.scopes.map(({ children }) => children.length))).toBeLessThan(41);
  expect(new Set(view.tree.scopes.map(({ name }) => name)).size).toBe(view.tree.scopes.length);
});

test("a tensor that goes everywhere becomes stubs, and a parameter folds into its op", () => {
  const users = count(40, (i) => node(`op_${i}`, [0, i + 1]));
  const view = viewOf(graphOf([node("x", []), node("w", []), ...users]));
  expect(view.scene.items.filter((item) => item.kind === "stub")).toHaveLength(40);
  view.setFold(true);
  expect(view.scene.items[1]).toMatchObject({ node: 2, folded: [1] });
});

test("stepping over does a closed scope whole, and stepping out closes the open one", () => {
  const view = viewOf(chain(["first", ...blocks(8), "loss"]));
  const steps = count(162, (i) => ({ node: i + 1 }));
  const numbers = { steps, forwardSteps: 162 } as Numbers;
  expect([0, 1].map((position) => stepOver(numbers, view, position))).toEqual([1, 161]);
  view.reveal(2);
  expect(stepOut(numbers, view, 5)).toBe(21);
  expect(boxes(view)).toContain("h/0");
});

test("search takes text, wildcards and regular expressions", () => {
  const found = ["TRI", "s*e", "/^(x|loss)$/", "add", "(", " "].map((text) =>
    search(structure.nodes, text),
  );
  expect(found).toEqual([[2], [3], [0, 4], [4], [], []]);
  expect(() => search(structure.nodes, "/(/")).toThrow();
});

test("the paths between two nodes leave out what only one of them touches", () => {
  expect([...between(structure.nodes, 4, 1)].sort()).toEqual([1, 2, 4]);
  expect(between(structure.nodes, 2, 3).size).toBe(0);
});
