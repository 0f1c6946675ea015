/** The layout worker's code, put in by build.mjs, or by an exported page. */
declare const LAYOUT_WORKER: string;

declare module "*.css" {
  const text: string;
  export default text;
}
