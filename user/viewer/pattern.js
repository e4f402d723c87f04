// Finds names by what a user typed, as analysis/name_patterns.c does. The browser's regular
// expressions backtrack, and one such as (.*)*x would freeze the tab, so they test only single
// characters here. All ways through a pattern are followed at once.

/**
 * @typedef {object} PatternState
 * @property {PatternState[]} next
 * @property {(character: string) => boolean} [takes]
 * @property {RegExp} [asserts] Sticky, and of no length.
 * @property {number} [seen]
 *
 * @typedef {(next: PatternState) => PatternState} PatternPart Makes its states, before `next`.
 */

const MOST_PATTERN_STATES = 2000;
const PATTERN_TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\x\w\w|\\u\w{4}|\\.|\(\?:|(?:[*+?]|\{\d+,?\d*\})\??|./gs;
const PATTERN_REPEAT = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})/;

class PatternParser {
  /** @param {string} pattern */
  constructor(pattern) {
    this.tokens = [...(pattern.match(PATTERN_TOKEN) ?? [])];
    this.states = 0;
  }

  /** @param {PatternState} state */
  counted(state) {
    if (++this.states > MOST_PATTERN_STATES) throw new RangeError("the pattern is too large");
    return state;
  }

  /** @returns {PatternPart} */
  choice() {
    /** @type {PatternPart[][]} */
    const branches = [[]];
    for (let token; (token = this.tokens.shift()) && token !== ")";) {
      if (token === "|") branches.unshift([]);
      else branches[0].push(this.repeated(this.atom(token)));
    }
    return (end) =>
      this.counted({
        next: branches.map((parts) => parts.reduceRight((next, part) => part(next), end)),
      });
  }

  /**
   * @param {string} token
   * @returns {PatternPart}
   */
  atom(token) {
    if (token === "(" || token === "(?:") return this.choice();
    if (/^\\[1-9]/.test(token)) throw new SyntaxError("back references need backtracking");
    const native = new RegExp(token, "iy");
    if (/^([$^]|\\[bB])$/.test(token))
      return (next) => this.counted({ next: [next], asserts: native });
    /** @type {Map<string, boolean>} */
    const known = new Map();
    const takes = (/** @type {string} */ character) => {
      native.lastIndex = 0;
      if (!known.has(character)) known.set(character, native.test(character));
      return Boolean(known.get(character));
    };
    return (next) => this.counted({ next: [next], takes });
  }

  /**
   * @param {PatternPart} part
   * @returns {PatternPart}
   */
  repeated(part) {
    const found = PATTERN_REPEAT.exec(this.tokens[0] ?? "");
    if (!found) return part;
    this.tokens.shift();
    const [sign, low, comma, high] = found;
    const least = Number(low ?? sign === "+");
    const most = sign === "?" ? 1 : low && !comma ? least : Number(high || Infinity);
    return (end) => {
      let start = this.counted({ next: [end] });
      if (most === Infinity) start.next.push(part(start));
      for (let count = least; most < Infinity && count < most; count++)
        start = { next: [part(start), end] };
      for (let count = 0; count < least; count++) start = part(start);
      return start;
    };
  }
}

/**
 * Throws if it is no regular expression, or looks back or ahead.
 * @param {string} pattern
 * @returns {(name: string) => boolean}
 */
function compilePattern(pattern) {
  /** @type {PatternState} */
  const accept = { next: [] };
  const start = new PatternParser(new RegExp(pattern).source).choice()(accept);
  let round = 0;
  return (name) => {
    let pending = [start];
    for (let at = 0; at <= name.length; at++) {
      const later = [start];
      round++;
      for (let state; (state = pending.pop());) {
        if (state === accept) return true;
        if (state.seen === round) continue;
        state.seen = round;
        if (state.asserts) state.asserts.lastIndex = at;
        if (state.takes) {
          if (at < name.length && state.takes(name[at])) later.push(state.next[0]);
        } else if (state.asserts?.test(name) ?? true) pending.push(...state.next);
      }
      pending = later;
    }
    return false;
  };
}

/**
 * Case is ignored. Text that stands in one of the names is meant as it is, and not as a pattern.
 * @param {string} search
 * @param {string[]} names
 * @returns {(name: string) => boolean}
 */
export function matcher(search, names) {
  const lower = search.toLowerCase();
  const equals = (/** @type {string} */ name) => name.toLowerCase() === lower;
  const holds = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
  if (/[[\]()*+?{}|^$]/.test(search) && names.some(equals)) return equals;
  if (!/[[\]()*+?{}|^$.\\]/.test(search) || names.some(holds)) return holds;
  try {
    return compilePattern(search);
  } catch {
    return holds;
  }
}
