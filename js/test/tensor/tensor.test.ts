import { expect, test } from "vitest";
import type { Source } from "../../src/source/data";
import { type Axes, assigned, views } from "../../src/tensor/axes";
import { MAX_CELLS, RequestQueue, type ShownTensor } from "../../src/tensor/data";
import { unravelled } from "../../src/tensor/heatmap";
import { both, FITTED, type Pair, PaneScene, ticks, tileRanges } from "../../src/tensor/scene";

const heatmap = (shape: number[]) => views(shape).get("Heatmap") as Axes;

/** Seeded scenes of any rank, view, zoom and size of pane. */
function* scenes(count: number) {
  let seed = 1;
  const below = (n: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % n;
  };
  const oneOf = <T>(items: T[]) => items[below(items.length)] as T;
  for (let i = 0; i < count; i++) {
    const shape = Array.from({ length: below(7) }, () => oneOf([1, 2, 3, 3, 17, 224, 50257]));
    const pane: Pair = [110 + below(1400), 170 + below(1800)];
    const camera = { size: oneOf([0, 0.01, 0.7, 5, 68]), start: both(() => below(300)) };
    yield new PaneScene(shape, oneOf([...views(shape).values()]), shape.map(below), camera, pane);
  }
}

test("the first view has the last long axes, and an image's channels as facets", () => {
  expect(heatmap([])).toMatchObject({ rows: null, columns: null, facets: null });
  expect(heatmap([9])).toMatchObject({ rows: 0, columns: null });
  expect(heatmap([9, 1])).toMatchObject({ rows: 0, columns: null });
  expect(heatmap([1, 9])).toMatchObject({ rows: null, columns: 1 });
  expect(heatmap([2, 12, 1, 5, 7])).toMatchObject({ rows: 3, columns: 4, facets: 1 });
  expect(heatmap([32, 48, 3])).toMatchObject({ rows: 0, columns: 1, facets: 2 });
});

test("a batch of images is shown side by side", () => {
  const rgb = { rows: 2, columns: 3, colours: 1, facets: 0 };
  expect(views([8, 3, 32, 32]).get("RGB, channels first")).toMatchObject(rgb);
  expect(views([8, 1, 28, 28]).get("Grey, channels first")).toMatchObject({ facets: 0 });
  expect(views([8, 64, 28, 28]).get("Grey, channels first")).toMatchObject({ facets: 1 });
  expect(views([8, 64, 28, 28]).has("RGB, channels first")).toBe(false);
});

test("two axes trade places", () => {
  expect(assigned(heatmap([4, 5]), "rows", 1)).toMatchObject({ rows: 1, columns: 0 });
});

test("a tile lies in the tensor, covers the view, and has no cell under a pixel wide", () => {
  for (const scene of scenes(600)) {
    const request = scene.request("whole");
    request.ranges.forEach(([start, stop], axis) => {
      expect(0 <= start && start < stop && stop <= (scene.shape[axis] ?? 0)).toBe(true);
    });
    const [facets, colours, ...plane] = tileRanges(request);
    let cells = (facets[1] - facets[0]) * (colours[1] - colours[0]);
    for (const way of [0, 1] as const) {
      const [[start, stop], seen] = [plane[way], scene.camera.start[way]];
      expect(start <= seen && seen + scene.span(way) <= stop + 1e-3).toBe(true);
      expect(request.block[way] * scene.cell[way]).toBeGreaterThan(0.999);
      cells *= Math.ceil((stop - start) / request.block[way]);
    }
    expect(cells).toBeLessThanOrEqual(MAX_CELLS);
  }
});

test("the picked element can be brought into view, and a click there finds it", () => {
  for (const far of scenes(600)) {
    const { shape, axes, index, pane } = far;
    const scene = new PaneScene(shape, axes, index, far.revealing(), pane);
    const own = scene.facets.find(({ facet }) => facet === (index[axes.facets ?? -1] ?? 0));
    const offset = scene.offset(both((way) => scene.plane(index)[way] + 0.5));
    const hit = scene.under(both((way) => (own?.corner[way] ?? Number.NaN) + offset[way]));
    expect(hit && scene.indexAt(hit.place, hit.facet)).toEqual(index);
  }
});

test("a zoom leaves its fixed place where it was", () => {
  const [shape, pane, fixed]: [number[], Pair, Pair] = [
    [900, 900],
    [400, 400],
    [500, 400],
  ];
  const whole = new PaneScene(shape, heatmap(shape), [0, 0], FITTED, pane);
  const near = new PaneScene(shape, whole.axes, [0, 0], whole.zoomed(8, fixed), pane);
  expect(near.cell[0]).toBeCloseTo(8 * whole.cell[0]);
  expect(near.offset(fixed)[0]).toBeCloseTo(whole.offset(fixed)[0]);
  expect(near.offset(fixed)[1]).toBeCloseTo(whole.offset(fixed)[1]);
});

test("ticks are round, and places are unravelled as in NumPy", () => {
  expect(ticks(0, 768, 150)).toEqual([0, 200, 400, 600]);
  expect(ticks(3.7, 6.7, 0.3)).toEqual([4, 5, 6]);
  expect(unravelled(17, [2, 3, 4])).toEqual([1, 1, 1]);
});

test("while the kernel is busy, only the newest request of a kind waits", async () => {
  const sent: unknown[] = [];
  const ask = async (_: string, { index }: { index: number[] }) => ({
    result: sent.push(...index),
  });
  const requests = new RequestQueue({ ask } as unknown as Source, () => {});
  await new Promise((done) => {
    for (const n of [1, 2, 3, 4])
      requests.ask("element", {} as ShownTensor, { index: [n] }, () => n > 3 && done(n));
  });
  expect(sent).toEqual([1, 4]);
});
