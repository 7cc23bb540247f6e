// outer -> middle -> inner -> snapshot.so. The tests know the line of each call.
function inner() {
  const module = { exports: {} };
  try {
    process.dlopen(module, process.cwd() + "/snapshot.so");
  } catch {} // It is no addon, but by now it has run.
}
function middle() {
  const before = Math.random();
  inner();
  return before;
}
function outer() {
  middle();
}
outer();
