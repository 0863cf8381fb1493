// Gives promptfoo a test for each line of the questions file.
const fs = require("node:fs");

module.exports = ({ path }) =>
  fs.readFileSync(path, "utf8").trim().split("\n").map((line) => ({ vars: JSON.parse(line) }));
