// A tensor as a grid of colours. They are translucent, so they suit both themes.
import { html } from "../common/dom";
import type { HeatmapInfo, TensorPart } from "../source/data";
import { hueOf } from "./data";

export type Grid = HeatmapInfo & { cells: Float64Array };

export type Rgba = [red: number, green: number, blue: number, alpha: number];

const POSITIVE = { value: [42, 125, 210], gradient: [226, 108, 20] } as const;
const NEGATIVE = { value: [150, 145, 135], gradient: [16, 150, 150] } as const;
const NAN: Rgba = [214, 24, 150, 1];
const INFINITE: Rgba = [250, 215, 40, 1];

/** A matrix leaves room for its gradient beside it; a vector or a table of numbers does not. */
export const isNarrow = (map: Grid) => map.rows > 1 && !map.texts;

export function cellColour(value: number, largest: number, of: TensorPart): Rgba {
  if (Number.isNaN(value)) return NAN;
  if (!Number.isFinite(value)) return INFINITE;
  const [red, green, blue] = (value < 0 ? NEGATIVE : POSITIVE)[hueOf(of)];
  return [red, green, blue, Math.abs(value) / (largest || 1)];
}

export const css = ([red, green, blue, alpha]: Rgba, strength = 1) =>
  `rgb(${red} ${green} ${blue} / ${alpha * strength})`;

/** The index of the element at a place in row-major order. */
export function unravelled(place: number, shape: number[]): number[] {
  const stride = (axis: number) => shape.slice(axis + 1).reduce((a, b) => a * b, 1);
  return shape.map((size, axis) => Math.floor(place / stride(axis)) % size);
}

/** Open the viewer; on an element, if one was clicked. */
type Open = (index?: number[]) => void;

function printed(map: Grid, texts: string[], open: Open): HTMLElement {
  const grid = html("div.gl-cells");
  grid.style.gridTemplateColumns = `repeat(${map.columns}, 1fr)`;
  map.cells.forEach((value, i) => {
    const cell = html("span", texts[i] ?? "", " ");
    const finite = Number.isFinite(value);
    cell.style.background = css(cellColour(value, map.largest, map.of), finite ? 0.55 : 1);
    if (!finite) cell.style.color = Number.isNaN(value) ? "#fff" : "#000";
    cell.addEventListener("click", () => open(unravelled(i, map.shape)));
    grid.append(cell);
  });
  return grid;
}

function painted(map: Grid, open: Open): HTMLElement {
  const { rows, columns, cells } = map;
  const canvas = html("canvas", { width: columns, height: rows, role: "img" });
  canvas.setAttribute("aria-label", `Heatmap of the ${map.of}`);
  const image = new ImageData(columns, rows);
  cells.forEach((value, i) => {
    const [red, green, blue, alpha] = cellColour(value, map.largest, map.of);
    image.data.set([red, green, blue, alpha * 255], i * 4);
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  const side = Math.min((isNarrow(map) ? 120 : 252) / columns, Math.max(88 / rows, 1), 22);
  canvas.style.width = `${Math.max(side * columns, 24)}px`;
  canvas.style.height = `${Math.max(side * rows, 16)}px`;
  canvas.addEventListener("pointermove", (event) => {
    const row = Math.min(rows - 1, Math.floor((event.offsetY / canvas.clientHeight) * rows));
    const column = Math.min(
      columns - 1,
      Math.floor((event.offsetX / canvas.clientWidth) * columns),
    );
    const [down, across] = map.block;
    const place = `row ${row * down}, column ${column * across}${down * across > 1 ? " onwards" : ""}`;
    canvas.title = `${place}: ${Number(cells[row * columns + column]?.toPrecision(4))}`;
  });
  canvas.addEventListener("click", () => open());
  return canvas;
}

function swatch(colour: Rgba, text: string): HTMLElement {
  const chip = html("i");
  chip.style.background = css(colour);
  return html("span", chip, text, " ");
}

export function drawHeatmap(map: Grid, open: Open): HTMLElement {
  if (map.texts) return printed(map, map.texts, open);
  const { cells, of, largestText } = map;
  const scale = html("small.gl-scale.gl-quiet", { title: "The ends of the colour scale" });
  if (cells.some((value) => value < 0))
    scale.append(swatch(cellColour(-1, 1, of), `−${largestText}`));
  if (map.largest > 0) scale.append(swatch(cellColour(1, 1, of), largestText));
  else if (cells.includes(0)) scale.append("all 0 ");
  if (cells.some(Number.isNaN)) scale.append(swatch(NAN, "NaN"));
  if (cells.some((value) => Math.abs(value) === Infinity)) scale.append(swatch(INFINITE, "inf"));
  if (map.block[0] * map.block[1] > 1)
    scale.append(`a cell: the largest of ${map.block.join(" × ")}`);
  return html("div", painted(map, open), scale);
}
