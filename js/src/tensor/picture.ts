// One pane's picture: colours on a canvas; numbers, marks and ticks above it, in the theme's ink.
import { html, svg } from "../common/dom";
import type { TensorPart } from "../source/data";
import { along } from "./axes";
import { LEVEL, type PlacedTile } from "./data";
import { cellColour, css, type Rgba } from "./heatmap";
import { both, type Pair, type PaneScene, ticks, tileRanges } from "./scene";

/** Too many cells for marks get dots. Past that many, their colour alone is plain to see. */
const [MOST_MARKS, MOST_DOTS] = [120, 4000];
const [MARK, DOT, LETTER] = [12, 4, 6.6]; // pixels

export function levelColour(level: number, of: TensorPart, image: boolean): Rgba {
  if (level > LEVEL.full) return cellColour(level === LEVEL.nan ? Number.NaN : Infinity, 1, of);
  const grey = 127.5 * (1 + level / LEVEL.full);
  return image ? [grey, grey, grey, 1] : cellColour(level, LEVEL.full, of);
}

/** Printed numbers need a paler ground. */
export const strengthOf = (tile: PlacedTile) => (tile.texts ? 0.55 : 1);

/** A tile made ready to draw wherever the camera goes. */
class Sheet {
  /** The facets, one below the other. */
  readonly bitmap: HTMLCanvasElement;
  readonly cells: Pair;
  readonly start: Pair;
  readonly firstFacet: number;
  /** For each facet, the cells that are NaN or inf. */
  readonly bad: { nan: boolean; cell: number }[][];

  constructor(readonly tile: PlacedTile) {
    const { levels, request, of } = tile;
    const [facets, [, colours], ...plane] = tileRanges(request);
    this.firstFacet = facets[0];
    this.start = both((way) => plane[way][0]);
    this.cells = both((way) => Math.ceil((plane[way][1] - plane[way][0]) / request.block[way]));
    const [count, area] = [facets[1] - facets[0], this.cells[0] * this.cells[1]];
    const image = new ImageData(this.cells[1], this.cells[0] * count);
    const palette = Uint8ClampedArray.from({ length: 256 * 4 }, (_, i) => {
      const level = (i >> 2) - 128;
      const part = levelColour(level, of, request.image)[i % 4] ?? 0;
      return i % 4 < 3 ? part : 255 * part * (level > LEVEL.full ? 1 : strengthOf(tile));
    });
    this.bad = Array.from({ length: count }, () => []);
    for (let facet = 0; facet < count; facet++) {
      for (let cell = 0; cell < area; cell++) {
        const level = (colour: number) =>
          levels[(facet * colours + (colour % colours)) * area + cell] ?? 0;
        const worst = Math.max(level(0), level(1), level(2));
        if (worst > LEVEL.full) this.bad[facet]?.push({ nan: worst === LEVEL.nan, cell });
        for (let i = 0; i < 4; i++) {
          const shown = worst > LEVEL.full ? worst : level(i);
          image.data[(facet * area + cell) * 4 + i] = palette[(shown + 128) * 4 + i] ?? 0;
        }
      }
    }
    this.bitmap = html("canvas", { width: image.width, height: image.height });
    this.bitmap.getContext("2d")?.putImageData(image, 0, 0);
  }

  /** The row and column of a cell's middle. */
  middle(cell: number, extent: Pair): Pair {
    const place = [Math.floor(cell / this.cells[1]), cell % this.cells[1]] as const;
    const { block } = this.tile.request;
    return both((way) => {
      const from = this.start[way] + place[way] * block[way];
      return (from + Math.min(from + block[way], extent[way])) / 2;
    });
  }
}

/** A cross for NaN and a ring for inf, so that neither is told by its colour alone. */
export function mark(nan: boolean, [y, x]: Pair): SVGElement {
  const d = nan ? "M-4-4 4 4M-4 4 4-4" : "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0";
  const attributes = { class: nan ? "gl-nan" : "gl-inf", transform: `translate(${x} ${y})` };
  return svg("g", attributes, svg("path", { d }), svg("path", { d }));
}

export class Picture {
  private readonly canvas = html("canvas");
  private readonly overlay = svg("svg");
  readonly element = html("div.gl-picture", this.canvas, this.overlay);
  private sheet: Sheet | null = null;
  /** Where the marks are in the pane, and what they mark. */
  private marks: { point: Pair; facet: number; place: Pair }[] = [];

  /** A mark is much larger than the cell that it marks, and a click on it means that cell. */
  markAt(point: Pair, scene: PaneScene) {
    if (Math.min(...scene.cell) >= MARK) return undefined;
    return this.marks.find(
      (one) => Math.hypot(...both((way) => one.point[way] - point[way])) <= MARK / 2 + 1,
    );
  }

  draw(scene: PaneScene | null, tile: PlacedTile | undefined): void {
    if (this.sheet?.tile !== tile) this.sheet = tile ? new Sheet(tile) : null;
    const [height, width] = scene?.pane ?? [0, 0];
    this.canvas.height = height * devicePixelRatio;
    this.canvas.width = width * devicePixelRatio;
    this.overlay.replaceChildren();
    this.marks = [];
    if (!scene) return;
    for (const { facet, corner } of scene.facets) {
      const [y, x] = corner;
      const frame = { x, y, height: scene.box[0], width: scene.box[1] };
      const inside = svg("svg", frame);
      this.overlay.append(svg("rect", { ...frame, class: "gl-border" }), inside);
      if (this.sheet?.bad[facet - this.sheet.firstFacet]) {
        this.paint(scene, this.sheet, facet, corner);
        if (scene.printed) inside.append(...this.numbers(scene, this.sheet, facet));
      }
      if (scene.axes.facets === null) this.overlay.append(...this.ticks(scene, corner));
      else this.overlay.append(svg("text", { x, y: y - 3, class: "gl-facet" }, String(facet)));
      if (facet === along(scene.index, scene.axes.facets, 0)) this.cursor(scene, corner);
    }
    if (this.sheet && !(scene.printed && this.sheet.tile.texts)) this.markBad(scene, this.sheet);
  }

  private paint(scene: PaneScene, sheet: Sheet, facet: number, [y, x]: Pair): void {
    const context = this.canvas.getContext("2d");
    if (!context) return;
    const [rows, columns] = sheet.cells;
    const [top, left] = scene.offset(sheet.start);
    const size = both((way) => sheet.cells[way] * sheet.tile.request.block[way] * scene.cell[way]);
    context.save();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.beginPath();
    context.rect(x, y, scene.box[1], scene.box[0]);
    context.clip();
    context.imageSmoothingEnabled = false;
    const from = (facet - sheet.firstFacet) * rows;
    context.drawImage(sheet.bitmap, 0, from, columns, rows, x + left, y + top, size[1], size[0]);
    const bad = sheet.bad[facet - sheet.firstFacet] ?? [];
    if (Math.min(...scene.cell) < DOT && bad.length * scene.facets.length <= MOST_DOTS)
      for (const { nan, cell } of bad) {
        const [down, across] = scene.offset(sheet.middle(cell, scene.extent));
        context.fillStyle = css(levelColour(nan ? LEVEL.nan : LEVEL.infinite, "value", false));
        context.fillRect(x + across - DOT / 2, y + down - DOT / 2, DOT, DOT);
      }
    context.restore();
  }

  private numbers(scene: PaneScene, sheet: Sheet, facet: number): SVGElement[] {
    const area = sheet.cells[0] * sheet.cells[1];
    const first = (facet - sheet.firstFacet) * area;
    return (sheet.tile.texts ?? []).slice(first, first + area).flatMap((text, cell) => {
      const [y, x] = scene.offset(sheet.middle(cell, scene.extent));
      // A number that is cut off would read as another.
      const width = Math.min(text.length * LETTER, scene.cell[1] - 4);
      const half = [5, width / 2] as const;
      if (y < half[0] || x < half[1] || y > scene.box[0] - half[0] || x > scene.box[1] - half[1])
        return [];
      const level = sheet.tile.levels[first + cell];
      const kind = level === LEVEL.nan ? "gl-on-nan" : level === LEVEL.infinite ? "gl-on-inf" : "";
      const squeezed = { textLength: width, lengthAdjust: "spacingAndGlyphs" };
      const fit = width < text.length * LETTER ? squeezed : {};
      return svg("text", { x, y, class: `gl-number ${kind}`, ...fit }, text);
    });
  }

  private ticks(scene: PaneScene, [top, left]: Pair): SVGElement[] {
    const { start } = scene.camera;
    return ([0, 1] as const).flatMap((way) => {
      if ((way ? scene.axes.columns : scene.axes.rows) === null) return [];
      const room = way ? 12 + 7 * String(scene.extent[1]).length : 15;
      const apart = (scene.cell[way] >= room ? room : 1.6 * room) / scene.cell[way];
      return ticks(start[way], start[way] + scene.span(way), apart).map((i) => {
        const [y, x] = scene.offset([i + 0.5, i + 0.5]);
        const at = way ? { x: left + x, y: top - 8 } : { x: left - 4, y: top + y };
        return svg("text", { ...at, class: way ? "gl-tick" : "gl-tick gl-of-row" }, String(i));
      });
    });
  }

  private cursor(scene: PaneScene, corner: Pair): void {
    const [row, column] = scene.plane(scene.index);
    const middle = scene.offset([row + 0.5, column + 0.5]);
    if (middle.some((x, way) => x < 0 || x > (scene.box[way] ?? 0))) return;
    const [height, width] = both((way) => Math.max(scene.cell[way], 7));
    const [y, x] = both((way) => corner[way] + middle[way]);
    const box = { x: x - width / 2, y: y - height / 2, width, height };
    this.overlay.append(svg("g.gl-cursor", svg("rect", box), svg("rect", box)));
  }

  private markBad(scene: PaneScene, sheet: Sheet): void {
    for (const nan of [false, true]) {
      const spots = new Map<string, Picture["marks"][number]>();
      for (const { facet, corner } of scene.facets) {
        for (const bad of sheet.bad[facet - sheet.firstFacet] ?? []) {
          if (spots.size > MOST_MARKS) break;
          if (bad.nan !== nan) continue;
          const place = sheet.middle(bad.cell, scene.extent);
          const offset = scene.offset(place);
          if (offset.some((x, way) => x < 0 || x > (scene.box[way] ?? 0))) continue;
          const point = both((way) => corner[way] + offset[way]);
          spots.set(both((way) => Math.floor(point[way] / MARK)).join(), { point, facet, place });
        }
      }
      if (spots.size > MOST_MARKS) continue;
      this.marks.push(...spots.values());
      this.overlay.append(...[...spots.values()].map(({ point }) => mark(nan, point)));
    }
  }
}
