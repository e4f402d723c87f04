"""Random, well-typed SystemTap programs that end, and whose output depends on nothing outside."""
import random

NUMBERS = [0, 0, 1, 1, 2, 3, 5, 7, 10, 63, 64, 65, 255, 1000, -1, -2, -7, 2**31, 2**32 + 1]
NUMBERS += [2**63 - 1, -(2**63), -(2**31)]
STRINGS = ["", "a", "b", "ab", "abab", "1234567", "12345678", 'a b\\t\\"c\\"\\n', "\\303\\251"]
STRINGS += ["the quick brown fox", "x" * 70]
OPERATORS = "+ - * / % & | ^ << >> >>> == != < <= > >= && ||".split()
ASSIGNMENTS = "= = += += -= *= /= %= &= |= ^= <<= >>=".split()
COMPARISONS = "== != < <= > >=".split()
EXTRACTORS = "count sum min max avg variance".split()
REGEX_ATOMS = ["a", "b", "x", ".", "[a-c]", "[^a]", "[[:digit:]]", "[]b]", "\\\\.", " "]
HISTOGRAMS = ["@hist_log({})", "@hist_linear({}, -10, 100, 7)"]


class Program:
    """One handler, with globals and functions of its own, whose names end in `suffix`."""

    def __init__(self, seed, suffix):
        self.random = random.Random(seed)
        self.suffix = suffix
        self.histogram = self.random.choice(HISTOGRAMS)
        self.functions = []
        self.loop_depth = 0
        self.iterated = []
        self.result = None
        self.counters = 0
        # Key types, then the value's: n for a number, s for a string, t for a statistic.
        self.arrays = {
            f"a{index}{suffix}": "".join(self.choose("ns") for _ in range(self.choose([1, 1, 2])))
            + kind
            for index, kind in enumerate("nst")
        }

    def choose(self, choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def value(self, kind, depth):
        return self.string(depth) if kind == "s" else self.number(depth)

    def key(self, kind, depth):
        if self.chance(0.7):
            return self.choose(['"a"', '"b"', '""', '"12345678"'] if kind == "s" else "0123")
        return self.value(kind, depth - 1)

    def keys(self, array, depth, slices=False):
        kinds = self.arrays[array][:-1]
        return ", ".join("*" if slices and self.chance(0.4) else self.key(k, depth) for k in kinds)

    def variable(self, kind, depth, writes=False):
        array = next(name for name, kinds in self.arrays.items() if kinds[-1] == kind)
        if self.chance(0.35) and not (writes and array in self.iterated):
            return f"{array}[{self.keys(array, depth)}]"
        if kind == "t" or self.chance(0.3):
            return f"g{kind}{self.suffix}"
        return f"{kind}{self.choose('012')}"

    def call(self, kind, depth):
        # A function may change any array, which a foreach forbids.
        known = [name for name, result in self.functions if result == kind and not self.iterated]
        if not known:
            return self.value(kind, 0)
        return f"{self.choose(known)}({self.choose('012')}, {self.string(depth)})"

    def regex(self, depth):
        pieces = []
        for _ in range(self.choose([1, 2, 3])):
            atom = self.choose(REGEX_ATOMS)
            if depth and self.chance(0.3):
                atom = f"({self.regex(depth - 1)}|{self.regex(depth - 1)})"
            pieces.append(atom + self.choose(["", "", "*", "+", "?", "{2}", "{0,2}", "{1,}"]))
        return "".join(pieces)

    def match(self, depth):
        pattern = self.choose(["", "^"]) + self.regex(1) + self.choose(["", "$"])
        return f'({self.string(depth)} {self.choose(["=~", "!~"])} "{pattern}")'

    def number(self, depth):
        if depth <= 0:
            return f"({self.choose(NUMBERS)})" if self.chance(0.5) else self.variable("n", 0)
        depth -= 1
        number, string = lambda: self.number(depth), lambda: self.string(depth)
        array = self.choose(list(self.arrays))
        forms = [lambda: f"({number()} {self.choose(OPERATORS)} {number()})"] * 6 + [
            lambda: f"({self.choose('-!~')} {number()})",
            lambda: f"({number()} ? {number()} : {number()})",
            lambda: f"({self.variable('n', depth, True)} {self.choose(ASSIGNMENTS)} {number()})",
            lambda: f"({self.variable('n', depth, True)}{self.choose(['++', '--'])})",
            lambda: f"({string()} {self.choose(COMPARISONS)} {string()})",
            lambda: f"strlen({string()})",
            lambda: f"isinstr({string()}, {string()})",
            lambda: f"([{self.keys(array, depth, slices=True)}] in {array})",
            lambda: f"@{self.choose(EXTRACTORS)}({self.variable('t', depth)})",
            lambda: self.histogram.format(self.variable("t", depth)) + f"[{number()}]",
            lambda: self.call("n", depth),
            lambda: self.match(depth),
            lambda: self.number(0),
        ]
        return self.choose(forms)()

    def conversion(self, depth):
        letter = self.choose("dduxXopcsss")
        flags = "".join(flag for flag in "-+ 0#" if self.chance(0.15))
        width = self.choose(["", "", "3", "12", "*"])
        precision = self.choose(["", "", "", ".0", ".4", ".*"])
        values = [f"{self.number(0)} % 20" for part in (width, precision) if "*" in part]
        values.append(self.value("s" if letter == "s" else "n", depth))
        return f"%{flags}{width}{precision}{letter}", values

    def format(self, depth):
        conversions = [self.conversion(depth) for _ in range(self.choose([1, 2, 3]))]
        text = "|".join(text for text, _ in conversions)
        return ", ".join([f'"{text};"'] + [value for _, values in conversions for value in values])

    def string(self, depth):
        if depth <= 0:
            return f'"{self.choose(STRINGS)}"' if self.chance(0.5) else self.variable("s", 0)
        depth -= 1
        number, string = lambda: self.number(depth), lambda: self.string(depth)
        forms = [
            lambda: f"({string()} . {string()})",
            lambda: f"({number()} ? {string()} : {string()})",
            lambda: f"({self.variable('s', depth, True)} {self.choose(['=', '.='])} {string()})",
            lambda: f"sprintf({self.format(depth)})",
            lambda: f"substr({string()}, {number()} % 5, {number()})",
            lambda: f"text_str({string()})",
            lambda: f"({self.match(depth)} ? matched(0) : sprint(ngroups()))",
            lambda: f"signal_str({number()})",
            lambda: self.call("s", depth),
            lambda: self.string(0),
        ]
        return self.choose(forms)()

    def loop_body(self, depth):
        self.loop_depth += 1
        body = self.block(depth)
        self.loop_depth -= 1
        return body

    def loop(self, depth):
        self.counters += 1
        counter = f"i{self.counters}"
        head = f"for ({counter} = 0; {counter} < {self.choose('0234')}; {counter}++)"
        return f"{head} {self.loop_body(depth)}"

    def foreach(self, depth):
        array = self.choose(list(self.arrays))
        *kinds, value_kind = self.arrays[array]
        keys = [f"{kind}{index}" for index, kind in enumerate(kinds)]
        source = array + (f"[{self.keys(array, 0, slices=True)}]" if self.chance(0.2) else "")
        if self.chance(0.4):
            keys[self.random.randrange(len(keys))] += self.choose("+-")
        elif self.chance(0.7):
            by = f" @{self.choose(EXTRACTORS[:5])}" if value_kind == "t" else ""
            source += by + self.choose("+-")
        value = f"{value_kind}2 = " if value_kind != "t" and self.chance(0.5) else ""
        limit = f" limit {self.number(0)} % 4" if self.chance(0.3) else ""
        self.iterated.append(array)
        body = f"{{ println(n0, s0, n1, s1, n2, s2); {self.loop_body(depth)} }}"
        self.iterated.pop()
        return f"foreach ({value}[{', '.join(keys)}] in {source}{limit}) {body}"

    def deletion(self):
        array = self.choose(list(self.arrays))
        if array in self.iterated or self.chance(0.3):
            return f"delete {self.variable(self.choose('nst'), 0, True)}"
        return f"delete {array}" + (f"[{self.keys(array, 1, True)}]" if self.chance(0.8) else "")

    def jump(self):
        jumps = [f"error({self.string(1)})"] + ["break", "continue"] * bool(self.loop_depth) * 2
        if self.result:
            jumps += [f"return {self.value(self.result, 1)}"] * 2
        return f"if ({self.number(1)}) {self.choose(jumps)}"

    def statement(self, depth):
        forms = [
            lambda: f"{self.variable('n', 1, True)} {self.choose(ASSIGNMENTS)} {self.number(2)}",
            lambda: f"{self.variable('s', 1, True)} {self.choose(['=', '.='])} {self.string(2)}",
            lambda: f"{self.variable('t', 1, True)} <<< {self.number(1)}",
            lambda: f"printf({self.format(2)})",
        ] * 2 + [self.deletion, self.jump]
        forms.append(lambda: f"print({self.histogram.format(self.variable('t', 0))})")
        if depth:
            forms += [
                lambda: f"if ({self.number(2)}) {self.block(depth)} else {self.block(depth)}",
                lambda: f"try {self.block(depth)} catch (s2) {self.block(depth)}",
                lambda: self.loop(depth),
                lambda: self.foreach(depth),
            ] * 2
        return self.choose(forms)()

    def block(self, depth):
        statements = [self.statement(depth - 1) for _ in range(self.choose([1, 2]))]
        return "{ " + "; ".join(statements) + " }"

    def guarded(self, statement):
        return f"  try {{ {statement} }} catch (message) {{ println(message) }}\n"

    def function(self, kind):
        """Its first parameter falls with each call of itself."""
        name = f"f{len(self.functions)}{self.suffix}"
        self.result = kind
        body = 'n1 = 0; n2 = 0; s1 = s2 = ""; n0 = depth; ' + self.block(2)
        if self.chance(0.5):
            body += f"; if (depth > 0) {kind}1 = {name}(depth - 1, {self.string(1)})"
        body += f"; if ({self.number(1)}) return {self.value(kind, 1)}; return {kind}1"
        self.result = None
        self.functions.append((name, kind))
        return f"function {name}(depth:long, s0:string) {{ {body} }}\n"

    def declarations(self):
        text = f'global gn{self.suffix} = 3, gs{self.suffix} = "go", gt{self.suffix}\n'
        for array in self.arrays:
            text += f"global {array}{self.choose(['', '[4]', '%[3]'])}\n"
        return text

    def first_writes(self):
        """These also settle each variable's type."""
        text = f'  n0 = 2; n1 = -5; n2 = 0; s0 = "ab"; s1 = s2 = ""; gt{self.suffix} <<< 4\n'
        for array, (*kinds, kind) in self.arrays.items():
            for _ in range(3):
                keys = ", ".join(self.key(key_kind, 0) for key_kind in kinds)
                sign = "<<<" if kind == "t" else "="
                text += self.guarded(f"{array}[{keys}] {sign} {self.value(kind, 0)}")
        return text

    def dump(self):
        """Prints the globals, for an end probe."""
        suffix = self.suffix
        text = f"  println(gn{suffix}, gs{suffix}, @count(gt{suffix}), @sum(gt{suffix}))\n"
        for array, (*kinds, kind) in self.arrays.items():
            keys = ", ".join(f"{key_kind}{index}" for index, key_kind in enumerate(kinds))
            value = f"{array}[{keys}]"
            if kind == "t":
                value = ", ".join(f"@{extractor}({value})" for extractor in EXTRACTORS)
            text += f'  foreach ([{keys}] in {array}) printdln(",", {keys}, {value})\n'
        return text

    def text(self, point):
        text = self.declarations() + "".join(self.function(kind) for kind in "ns")
        text += f'probe {point} {{\n  println("program {self.suffix}")\n' + self.first_writes()
        text += "".join(self.guarded(self.statement(2)) for _ in range(6))
        text += "  println(n0, s0, n1, s1, n2, s2)\n}\n"
        return text + f'probe end {{\n  println("globals {self.suffix}")\n{self.dump()}}}\n'


def script(seeds, point):
    return "".join(Program(seed, f"_{seed}").text(point) for seed in seeds)
