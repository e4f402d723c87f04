import re
import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

PARSERS = ["user/lang/*.c", "user/script/codegen/*.c", "user/script/runtime/*.c"]
MAX_BYTES = 4096
QUICK_RUNS = 400

# Whatever the reference pages spell as code.
PAGES = "".join((ROOT / f"docs/script-{name}.md").read_text() for name in ("language", "library"))
WORDS = sorted({word.encode() for word in re.findall(r"`([ -_a-~]{1,24})`", PAGES)})

SCRIPTS = r"""
@define d(x) %( @x + 1 %) global a%[9], s, g = 1
function f:long(x, y:string) { if (x) next; else return strlen(y) }
function f(x, y):2 { return x > 9 ? x : f(x + 1, y . "z") }
probe my = syscall.{read,write} ? if (g) { z = fd }
probe my.return { s <<< @entry($fd) + $return; a[z, name] .= $$parms . retstr }
probe end { foreach (v = [k, n-] in a[*, "r"] limit 2) g += f(k, v); delete a[1, *]
  %( arch == "x" || $# < 2 %? 1 %: println(@hist_log(s), @avg(s), @d($1), @2) %) }

probe kernel.trace("sched_*"), kernel.function("work").return {
  try { print(&@cast($p, "task_struct")->comm[1], $p$, $p->real_parent$$, $$vars, $p->prio) }
  catch (m) { printf("%*s %#.*M %2b %#c", 3, m, 4, $p, 1, 10) }
  println(@choose_defined($p->no, @var("int")), @const("FIRST"), @offsetof("task_struct", tgid)) }

global a, t probe timer.profile { a[ubacktrace(), ctime(1)]++; t[execname()] <<< a["", ""] }
probe timer.ms(5).randomize(2) { foreach ([s+, d] in a) { print_ustack(s); delete t[d] } }
probe process.thread.end { println(sprintf("%-9.3s", usymname(1)), pp(), tid(), errno_str(2)) }

probe oneshot, process.syscall { if ("ab1" =~ "^(a|b)*[[:digit:]]{1,3}(x+)?$") log(matched(1))
  println("x" !~ "\\bx[^]a-c]|(.?)*", ngroups(), tokenize("a,b", ","), strtol("0x1f", 0)) }

global h probe x += begin(-1) { foreach (b in @hist_linear(h, 0, 9, 2)) print(b) }
probe x, $2, never { h <<< 3; println(@variance(h), @hist_linear(h, 0, 9, 2)[1], argv[1]) }

syscall.open**

kernel.{trace("*"),function("work")}
"""


def seeds():
    yield from (script.encode() for script in SCRIPTS.strip().split("\n\n"))
    yield from (path.read_bytes() for path in sorted(ROOT.glob("docs/examples/*.stp")))
    script = runpy.run_path(str(ROOT / "tests/e2e/support/random_scripts.py"))["script"]
    programs = (script([seed], "process.syscall").encode() for seed in range(16))
    yield from (program for program in programs if len(program) <= MAX_BYTES)
