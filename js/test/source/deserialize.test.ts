import { expect, test } from "vitest";
import { fromColumns, fromMessage } from "../../src/source/deserialize";
import { fixtures } from "../fixture";

test.each(Object.entries(fixtures))("the columns of %s give back its records", (_, fixture) => {
  expect(fromColumns(fixture.sent)).toEqual(fixture.plain);
});

test("bytes go back to where they were in a reply", () => {
  const buffers = [1, 2].map((length) => new DataView(new ArrayBuffer(length)));
  const [tile] = fromMessage([{ levels: { buffer: 1 } }], buffers) as { levels: DataView }[];
  expect(tile?.levels).toBe(buffers[1]);
});
