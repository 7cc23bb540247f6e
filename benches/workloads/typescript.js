// Type-checks and compiles two real libraries for several language versions, over and over.
const path = require("path");
const ts = require("typescript");

const libraries = ["rxjs", "zod"].map((name) =>
  ts.sys.readDirectory(path.join(process.env.NODE_PATH, name, "src"), [".ts"], ["**/tests", "**/benchmarks"]),
);
for (;;) {
  for (const target of [ts.ScriptTarget.ES2022, ts.ScriptTarget.ES5, ts.ScriptTarget.ES2017]) {
    for (const files of libraries) {
      const program = ts.createProgram(files, {
        target,
        module: ts.ModuleKind.CommonJS,
        lib: ["lib.es2022.d.ts", "lib.dom.d.ts"],
        types: [],
        strict: true,
        declaration: true,
        sourceMap: true,
        skipLibCheck: true,
      });
      ts.getPreEmitDiagnostics(program);
      program.emit(undefined, () => {});
    }
  }
}
