// The summary's sites: the few functions by which it names a stack.
import { Column, jsonSection } from "./payload.js";

/**
 * @typedef {{site: number, inKernel: boolean, names: string[]}} Site
 *
 * @typedef {object} SiteFacts As user/export/html_sites.c writes them.
 * @property {number} stacks
 * @property {number} count
 * @property {string[]} names
 * @property {{wait: number, site: number, share: number}[]} parked_waits
 */

const SITE_DEPTH = 6;

export class Sites {
  /** @param {import("./payload.js").Payload} payload */
  constructor(payload) {
    /** @type {SiteFacts} */
    const facts = jsonSection(payload, "sites");
    const numbers = new Column(payload, "stack sites");
    const functions = new Column(payload, "site functions");
    this.parkedWaits = facts.parked_waits;
    this.byStack = new Int32Array(facts.stacks).map(() => numbers.next());
    /** @type {Site[]} Number 0 is that of no stack. */
    this.all = [{ site: 0, inKernel: false, names: [] }];
    for (let site = 1; site <= facts.count; site++) {
      const inKernel = Boolean(functions.next());
      const names = Array.from({ length: SITE_DEPTH }, () => functions.next());
      this.all.push({
        site,
        inKernel,
        names: names.filter(Boolean).map((n) => facts.names[n - 1]),
      });
    }
  }

  /** @param {number} stack Of a sample or a wait. */
  of(stack) {
    return this.all[this.byStack[stack] ?? 0];
  }
}
