// Loaded by testcast into Jest as a filter, and into Vitest as a reporter. It leaves out the test
// files in job.json, and names all in listed.json and the others in expected.json.
const fs = require("node:fs");
const path = require("node:path");

const job = JSON.parse(fs.readFileSync(path.join(__dirname, "job.json"), "utf8"));
const skip = new Set(job.skip);
const only = job.only && new Set(job.keep);
const root = fs.realpathSync(job.root);
const told = { listed: new Set(), expected: new Set() };

function narrow(files) {
  const id = (file) => path.relative(root, file).split(path.sep).join("/");
  const kept = files.filter((file) => (only ? only.has(id(file)) : !skip.has(id(file))));
  for (const [name, more] of [["listed", files], ["expected", kept]]) {
    more.forEach((file) => told[name].add(id(file)));
    fs.writeFileSync(path.join(__dirname, `${name}.json`), JSON.stringify([...told[name]]));
  }
  return kept;
}

module.exports = function (files) {
  if (new.target) {
    return { onInit: narrowProjects };
  }
  const filtered = narrow(files);
  // Jest 30 reads paths. Before it, each was an object, taken apart with `map`.
  filtered.map = (read) => Array.from(filtered, (test) => read({ test }));
  return { filtered };
};

function narrowProjects(vitest) {
  for (const project of vitest.projects ?? []) {
    const find = project.globTestFiles?.bind(project);
    if (find) {
      project.globTestFiles = async (...filters) => {
        const found = await find(...filters);
        return Array.isArray(found) ? narrow(found) : { ...found, testFiles: narrow(found.testFiles) };
      };
    }
  }
}
