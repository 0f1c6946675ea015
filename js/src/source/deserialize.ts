// Reads what widgets/graphlab_widgets/wire/serialize.py writes.

type Column =
  | unknown[]
  | { fields: Record<string, Column>; present?: number[] }
  | { lengths: Column; items: Column }
  | { count: number; each: unknown }
  | { steps: number[] }
  | { distinct: unknown[]; codes: number[] };

export const fromColumns = <T>(text: string) => itemsOf(JSON.parse(text))[0] as T;

function itemsOf(column: Column): unknown[] {
  if (Array.isArray(column)) return column;
  if ("each" in column) return Array(column.count).fill(column.each);
  if ("codes" in column) return column.codes.map((code) => column.distinct[code]);
  let next = 0;
  if ("steps" in column) {
    return column.steps.map((step) => {
      next += step;
      return next;
    });
  }
  if ("lengths" in column) {
    const items = itemsOf(column.items);
    return (itemsOf(column.lengths) as number[]).map((length) => {
      next += length;
      return items.slice(next - length, next);
    });
  }
  const fields = Object.entries(column.fields);
  // Records that start out with all their fields share one layout, which is much faster to fill.
  const blank = Object.fromEntries(fields.map(([name]) => [name, null]));
  let records: Record<string, unknown>[] | undefined;
  for (const [name, field] of fields) {
    const cells = itemsOf(field);
    records ??= cells.map(() => ({ ...blank }));
    records.forEach((record, i) => {
      record[name] = cells[i];
    });
  }
  return column.present?.map((is) => (is ? records?.[next++] : null)) ?? records ?? [];
}

/** A reply, with its binary parts put back where they belong. */
export function fromMessage(data: unknown, buffers: DataView[]): unknown {
  if (!buffers.length || data === null || typeof data !== "object") return data;
  if (Array.isArray(data)) return data.map((item) => fromMessage(item, buffers));
  if ("buffer" in data) return buffers[data.buffer as number];
  return Object.fromEntries(Object.entries(data).map(([k, v]) => [k, fromMessage(v, buffers)]));
}
