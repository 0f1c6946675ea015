/** The layout worker's code, put in by build.mjs, or by an exported page. */
declare const LAYOUT_WORKER: string;
/** style.css with all that it imports, put in by build.mjs. */
declare const STYLE: string;
