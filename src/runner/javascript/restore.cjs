// Loaded by testcast into Vitest as a reporter. Reporters on the command line displace those of the
// configuration, which may write a report or fail the run, so this one brings them back.
const fs = require("node:fs");
const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");

const JSON_FILE = "--outputFile.json=";

/** Imports a module as Vitest itself would find it. */
const load = (id) => import(pathToFileURL(createRequire(fs.realpathSync(process.argv[1])).resolve(id)));

async function settingsOf(vitest) {
  const { test = {}, configFile, mode } = (vitest.vite ?? vitest.server).config;
  // Vitest 5 has overwritten them by now, so there the file is read again.
  if (![test.reporters].flat(2).some((name) => typeof name === "string" && name.endsWith("restore.cjs"))) {
    return test;
  }
  const file = configFile && (await (await load("vite")).loadConfigFromFile({ command: "serve", mode }, configFile));
  return file?.config?.test ?? {};
}

async function classOf(name, vitest) {
  const builtIn = (await load("vitest/node")).ReportersMap ?? (await load("vitest/reporters")).ReportersMap;
  const id = name === "html" ? "@vitest/ui/reporter" : name;
  return builtIn[name] ?? (await (vitest.import?.(id) ?? vitest.runner.executeId(id))).default;
}

module.exports = class {
  async onInit(vitest) {
    const { reporters = [], outputFile } = await settingsOf(vitest);
    const option = process.argv.find((arg) => arg.startsWith(JSON_FILE));
    if (option && typeof vitest.config.outputFile === "string") {
      // One file for all reporters has displaced the one that testcast named for its own.
      vitest.config.outputFile = { json: option.slice(JSON_FILE.length) };
    }
    for (const entry of [reporters].flat()) {
      let [reporter, options] = [entry].flat();
      if (reporter === "default") {
        continue;
      }
      if (typeof reporter === "string") {
        const file = typeof outputFile === "string" ? outputFile : outputFile?.[reporter];
        reporter = new (await classOf(reporter, vitest))({ outputFile: file, ...options });
      }
      vitest.reporters.push(reporter);
      await reporter.onInit?.(vitest);
    }
  }
};
