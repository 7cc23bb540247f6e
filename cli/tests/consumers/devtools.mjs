// Loads a trace with the importer of Chrome's DevTools, and prints each thread's slices as JSON, parents first.
// Usage: devtools.mjs NODE_MODULES TRACE

const [modules, trace] = process.argv.slice(2);
const { analyzeTrace } = await import(`${modules}/@paulirish/trace_engine/analyze-trace.mjs`);
const { Meta, Renderer } = (await analyzeTrace(trace)).parsedTrace.data;

const period = (node) => node.entry.args?.period ?? 0;

function slices(node) {
  const ownPeriod = node.children.reduce((rest, child) => rest - period(child), period(node));
  return [{ ...node.entry, depth: node.depth, ownPeriod }, ...node.children.flatMap(slices)];
}

const threads = [...Renderer.processes].flatMap(([pid, { threads }]) =>
  [...threads].map(([tid, { name, tree }]) => {
    const process = Meta.processNames.get(pid)?.args.name;
    return { pid, tid, name, process, slices: [...(tree?.roots ?? [])].flatMap(slices) };
  }),
);
console.log(JSON.stringify(threads));
