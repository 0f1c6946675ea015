// One worker lays out every graph on the page, one at a time.

/** Milliseconds. Starting is slow on a busy machine, and says nothing about the graph. */
const TIME_TO_START = 20_000;

let worker: Worker | null = null;
let queue: Promise<unknown> = Promise.resolve();
let workerUrl: string | undefined;

/** Graphviz's JSON. It gives up, also in the middle, at the signal or after some milliseconds. */
export function layOut(dot: string, signal: AbortSignal, patience: number): Promise<string> {
  const result = queue.then(async () => {
    signal.throwIfAborted();
    const running = worker ?? (await started());
    signal.throwIfAborted();
    running.postMessage(dot);
    return answer(running, AbortSignal.any([signal, AbortSignal.timeout(patience)]));
  });
  queue = result.catch(() => {});
  return result;
}

/** Have the worker get ready while the page is built. It starts only once the page pauses. */
export async function warmUp(): Promise<void> {
  queue = queue.then(() => worker ?? started()).catch(() => {});
  await new Promise((resolve) => setTimeout(resolve, 20));
}

async function started(): Promise<Worker> {
  workerUrl ??= URL.createObjectURL(new Blob([LAYOUT_WORKER], { type: "text/javascript" }));
  const made = new Worker(workerUrl); // a page opened from a file cannot start a module
  await answer(made, AbortSignal.timeout(TIME_TO_START));
  worker = made;
  return made;
}

function answer(running: Worker, signal: AbortSignal): Promise<string> {
  const finished = new AbortController();
  return new Promise<string>((resolve, reject) => {
    const fail = (reason: unknown) => {
      running.terminate();
      worker = null;
      reject(reason);
    };
    signal.addEventListener("abort", () => fail(signal.reason), { signal: finished.signal });
    running.onerror = (event) => fail(new Error(event.message ?? "the worker did not start"));
    running.onmessage = ({ data }) =>
      data.error ? fail(new Error(data.error)) : resolve(data.json);
  }).finally(() => finished.abort());
}
