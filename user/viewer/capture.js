// A capture as the page holds it.
import { cpuTracksOf } from "./cpu_tracks.js";
import { EventReader } from "./events.js";
import { shortName } from "./format.js";
import { MarkReader } from "./marks.js";
import { jsonSection } from "./payload.js";
import { Sites } from "./sites.js";
import { Stacks } from "./stacks.js";
import { derived } from "./store.js";
import { RUNNING, STATE_NAMES, Thread, UNKNOWN, WAITING } from "./thread.js";
import { readValueViews } from "./values.js";

const MOST_SAMPLES_POLLED = 50;

/**
 * @typedef {object} Recording
 * @property {number} start
 * @property {number} end
 * @property {boolean} target_ended
 * @property {boolean} has_kernel_time
 *
 * @typedef {object} ProcessFacts
 * @property {number} pid
 * @property {number} parent
 * @property {number} main_thread
 * @property {number} recording
 * @property {string} name
 * @property {string} command
 *
 * @typedef {object} Facts As user/export/html_facts.c writes them.
 * @property {string} target
 * @property {string} ending
 * @property {boolean} failed
 * @property {string} host
 * @property {string} kernel
 * @property {number} start_unix_ms
 * @property {string} view
 * @property {string} filters The options that left part of the capture out.
 * @property {boolean} ends_early
 * @property {number} from
 * @property {number} to
 * @property {number} tick_ns
 * @property {number} wall_ns
 * @property {number} cpu_ns
 * @property {number} samples
 * @property {number} switches
 * @property {number} stacks
 * @property {{count: number, why: string}[]} cuts
 * @property {string[]} notes
 * @property {{start: number, end: number, count: number, kind: string}[]} losses
 * @property {string[]} wait_names
 * @property {Recording[]} recordings
 * @property {ProcessFacts[]} processes
 * @property {import("./thread.js").ThreadFacts[]} threads
 * @property {number} unsampled_stack
 * @property {number} unknown_stack
 */

export class Process {
  /**
   * @param {number} id
   * @param {ProcessFacts} facts
   */
  constructor(id, { pid, parent, main_thread, recording, name, command }) {
    this.id = id;
    this.pid = pid;
    this.parent = parent;
    this.mainThread = main_thread;
    this.recording = recording;
    this.name = name;
    this.command = command;
    this.subject = subjectOf(command);
    this.depth = 0;
    this.start = Infinity;
    this.end = 0;
    /** @type {Thread[]} Those shown. */
    this.threads = [];
    /** @type {import("./marks.js").Counter[]} */
    this.counters = [];
  }
}

/**
 * The file that a command seems to work on, which tells the compilers of a build apart.
 * @param {string} command
 */
function subjectOf(command) {
  const words = command.split(" ");
  const files = words.filter(
    (word, at) => at && /^[^-=][^=]*\.[a-z+]{1,4}$/.test(word) && !word.endsWith(".so"),
  );
  const source = files.find((word) => /\.(c|cc|cpp|cxx|rs|go|java|py|js|sh|pl)$/.test(word));
  const output = words.find((word, at) => words[at - 1] === "-o" && word !== "…");
  return (source ?? output ?? files[0] ?? "").replace(/.*\//, "");
}

export class Capture {
  /** @param {import("./payload.js").Payload} payload */
  constructor(payload) {
    /** @type {Facts} */
    this.facts = jsonSection(payload, "facts");
    this.stacks = new Stacks(payload);
    this.sites = new Sites(payload);
    this.valueViews = readValueViews(payload, this.facts.tick_ns);
    /** @type {string[]} */
    this.resources = ["", ...jsonSection(payload, "resources").names];
    this.whole = [this.facts.from, this.facts.to];
    /** The label of each kind of wait. */
    this.waitLabels = this.facts.wait_names.map(
      (wait) => this.stacks.labels.push({ name: `[${wait}]`, kind: "wait", origin: "" }) - 1,
    );
    /** Number 0 is a blank, here and among the threads. */
    this.processes = this.facts.processes.map((facts, id) => new Process(id, facts));
    const reader = new EventReader(payload, this.facts.tick_ns);
    const zones = this.facts.threads.map((facts) => reader.readZones(facts.zones, this.stacks));
    const events = reader.readSpansAndSamples(this.facts.threads);
    this.threads = this.facts.threads.map(
      (facts, id) => new Thread(id, facts, this.stacks.labels[facts.label].name, events, zones[id]),
    );
    new MarkReader(payload, this.facts.tick_ns).read(this.threads, this.processes, this.facts.from);
    this.shownThreads = this.threads.filter((thread) => thread.facts.shown);
    this.hasSpans = this.threads.some((thread) => thread.spans.count);
    this.hasZones = this.threads.some((thread) => thread.zones.length);
    for (const thread of this.shownThreads) {
      const process = this.processOf(thread);
      process.threads.push(thread);
      process.start = Math.min(process.start, thread.start);
      process.end = Math.max(process.end, thread.end);
    }
    this.processTree = inTreeOrder(this.processes);
    this.cpuTracks = derived(
      () => [],
      () => cpuTracksOf(this.shownThreads),
    );
  }

  /**
   * Whether --from cut a zone's start off, and --to its end.
   * @param {number} start
   * @param {number} end
   */
  zoneCuts(start, end) {
    const { from, to, ends_early } = this.facts;
    return [from > 0 && start === from, ends_early && end === to];
  }

  /** @param {Thread} thread */
  processOf(thread) {
    return this.processes[thread.facts.process];
  }

  /** @param {Thread} thread */
  title(thread) {
    const { threads, subject } = this.processOf(thread);
    return threads.length === 1 && subject ? `${thread.name} ${subject}` : thread.name;
  }

  /**
   * @param {Thread} thread
   * @param {number} span
   */
  waitName(thread, span) {
    return this.facts.wait_names[thread.spans.waits[span]];
  }

  /**
   * As in "on /var/log/app", or "behind cc1" for a wait for a CPU; empty if unknown.
   * @param {Thread} thread
   * @param {number} span
   */
  waitedOn({ spans }, span) {
    const name = this.resources[spans.resources[span]];
    return name && `${spans.states[span] === WAITING ? "on" : "behind"} ${name}`;
  }

  /**
   * @param {Thread} thread
   * @param {number} span
   */
  holder({ spans: { holders, holderStacks } }, span) {
    if (!(holders[span] >> 1)) return null;
    return {
      thread: this.threads[holders[span] >> 1],
      waits: Boolean(holders[span] & 1),
      stack: holderStacks[span],
    };
  }

  /**
   * Where a thread waited. A wait for a CPU has no site: where it was preempted says nothing.
   * @param {Thread} thread
   * @param {number} span
   */
  waitSite({ spans }, span) {
    return this.sites.of(spans.states[span] === WAITING ? spans.stacks[span] : 0);
  }

  /**
   * The deepest stack that most of a time's samples share, judged from some of them; 0 if none.
   * @param {Thread} thread
   * @param {number} from
   * @param {number} to
   */
  usualStack(thread, from, to) {
    const first = thread.sampleFrom(from);
    const count = thread.sampleFrom(to) - first;
    const stride = Math.ceil(count / MOST_SAMPLES_POLLED);
    const { leaves } = this.stacks;
    /** @type {number[][]} */
    let agreeing = [];
    for (let at = 0; at < count; at += stride)
      agreeing.push(this.stacks.frames(thread.samples.stacks[first + at]).reverse());
    const majority = agreeing.length / 2;
    // By function, and not by stack, since their lines differ.
    for (let depth = 0, usual = 0; ; usual = agreeing[0][depth++]) {
      const labels = agreeing.map((frames) => leaves[frames[depth] ?? 0]).sort();
      const middle = labels[labels.length >> 1];
      agreeing = agreeing.filter((frames) => leaves[frames[depth]] === middle);
      if (agreeing.length <= majority) return usual;
    }
  }

  /**
   * What could be written on the part of a span that is visible, the longest first.
   * @param {Thread} thread
   * @param {number} span
   * @param {number} from
   * @param {number} to
   */
  captions(thread, span, from, to) {
    const { states } = thread.spans;
    if (states[span] >= UNKNOWN) return [STATE_NAMES[states[span]]];
    if (states[span] === RUNNING) {
      const top = this.stacks.siteTops[this.usualStack(thread, from, to)];
      return [shortName(this.stacks.leaf(top).name)];
    }
    const kind = this.waitName(thread, span);
    const names = this.waitSite(thread, span).names.slice(0, 2).map(shortName);
    const sites = names.length ? [names.join(" ← "), names[0]] : [];
    return [...sites.map((site) => `${kind} · ${site}`), kind];
  }
}

/**
 * Those with threads to show, each before its children.
 * @param {Process[]} processes
 */
function inTreeOrder(processes) {
  const children = processes.map(() => /** @type {Process[]} */ ([]));
  for (const process of processes.slice(1)) {
    children[process.parent < process.id ? process.parent : 0].push(process);
  }
  const ordered = [];
  const pending = children[0].reverse();
  for (let process = pending.pop(); process; process = pending.pop()) {
    if (process.threads.length) ordered.push(process);
    for (const child of children[process.id].reverse()) {
      child.depth = process.depth + Math.min(process.threads.length, 1);
      pending.push(child);
    }
  }
  return ordered;
}
