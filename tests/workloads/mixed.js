// node mixed.js MS: compiled functions that call native code, which calls them back.
function compare(left, right) {
  let sum = 0;
  for (let round = 0; round < 2000; round++) sum += (left * round) % 7;
  return sum % 2 ? left - right : right - left;
}

function revive(key, value) {
  return typeof value === "number" ? compare(value, key.length) : value;
}

function parseAll(text) {
  return JSON.parse(text, revive).length;
}

const text = JSON.stringify(Array.from({ length: 200 }, (_, index) => index));
const start = process.cpuUsage();
while (process.cpuUsage(start).user < Number(process.argv[2]) * 1000) parseAll(text);
