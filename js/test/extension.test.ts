import { expect, test } from "vitest";
import { findCell, findLine, pathUnder } from "../extension/src/find-line";

const place = { where: "", file: "", code: "y = x", line: 2, cell: 5 };

test("a line that has moved is found again, and one that has gone is not", () => {
  expect(findLine("a\n  y = x\nb", place)).toBe(1);
  expect(findLine("a\nb\ny = x\nc\ny = x", place)).toBe(2);
  expect(findLine("a\ny = 2 * x", place)).toBeUndefined();
  expect(findLine("a\nb", { ...place, code: "" })).toBe(1);
  expect(findLine("a", { ...place, code: "" })).toBeUndefined();
});

test("the cell that ran is preferred, and one that was run again is still found", () => {
  const twin = { text: "a\ny = x", count: 1 };
  expect(findCell([twin, { text: "\n\na\ny = x", count: 5 }], place)).toMatchObject({ cell: 1 });
  expect(findCell([{ text: "y = x", count: 2 }, twin], place)).toMatchObject({ cell: 1, line: 1 });
  expect(findCell([{ text: "a\nb", count: 5 }], place)).toBeUndefined();
  expect(findCell([twin], { ...place, code: "" })).toBeUndefined();
});

test("only a file under the server's root has a path", () => {
  expect(pathUnder("file:///a/my%20work", "/a/my work/b/c.py")).toBe("b/c.py");
  expect(pathUnder("file:///c:/a", "C:\\a\\b.py")).toBe("b.py");
  for (const file of ["/a/workshop/c.py", "/a/work/../c.py", "/a/work", "<string>"]) {
    expect(pathUnder("file:///a/work", file)).toBeUndefined();
  }
  expect(pathUnder("", "/a/b.py")).toBeUndefined();
});
