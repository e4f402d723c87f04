"""Contenders that take turns, and the table of what they measured."""
import functools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from .common import print_table


@dataclass
class Reading:
    """One contender's turn. A fault says how it fell short of doing the work."""

    figures: list[float]
    faults: list[str] = field(default_factory=list)


Contender = Callable[[], Reading]


def unless(is_right: bool, fault: str) -> list[str]:
    return [] if is_right else [fault]


@dataclass
class Target:
    bound: float
    text: str
    is_least: bool = False

    def is_met_by(self, value: float) -> bool:
        return value >= self.bound if self.is_least else value <= self.bound


def at_most(bound: float, unit: str = "×") -> Target:
    return Target(bound, f"≤ {bound:g}{unit}")


def digits(value: float) -> str:
    """Three that are significant, or all before the point."""
    places = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{places}f}"


def with_spread(values: list[float], unit: str) -> str:
    """The median, and half the range of the middle half as a share of it."""
    median = statistics.median(values)
    if len(values) < 2 or not median:
        return f"{digits(median)}{unit}"
    low, _, high = statistics.quantiles(values, method="inclusive")
    return f"{digits(median)}{unit} ±{abs(high - low) / 2 / abs(median):.0%}"


@dataclass
class Line:
    cells: list[str]
    is_sound: bool


@dataclass
class Turns:
    """Every contender's readings, round by round."""

    readings: dict[str, list[Reading]]
    ours: list[str]

    def values(self, name: str, figure: int) -> list[float]:
        return [reading.figures[figure] for reading in self.readings[name]]

    def median(self, name: str, figure: int = 0) -> float:
        return statistics.median(self.values(name, figure))

    def ratios(self, name: str, against: str, figure: int) -> list[float]:
        """Each is taken within one round."""
        pairs = zip(self.values(name, figure), self.values(against, figure))
        return [own / other for own, other in pairs]

    def ratio(self, name: str, against: str, figure: int = 0) -> float:
        return statistics.median(self.ratios(name, against, figure))

    def faults(self, name: str) -> list[str]:
        """Those of the first round that had any."""
        return next((each.faults for each in self.readings[name] if each.faults), [])

    def lines(
        self,
        measure: str,
        unit: str,
        against: str | None,
        target: Target | None,
        figure: int = 0,
    ) -> Iterator[Line]:
        """One for each contender but `against`."""
        for name in self.readings:
            if name == against:
                continue
            judged = values = self.values(name, figure)
            faults = self.faults(name)
            comparison = ["", ""]
            if against:
                theirs = self.values(against, figure)
                judged = self.ratios(name, against, figure)
                comparison = [f"{against}: {with_spread(theirs, unit)}", with_spread(judged, "×")]
                faults = faults + [f"{against}: {fault}" for fault in self.faults(against)]
            verdict = ["", "; ".join(faults)]
            if target and name in self.ours:
                holds = "yes" if target.is_met_by(statistics.median(judged)) else "**no**"
                verdict = [target.text, f"**void**: {verdict[1]}" if faults else holds]
            yield Line(
                [measure, f"{name}: {with_spread(values, unit)}", *comparison, *verdict],
                name not in self.ours or not faults,
            )
            measure = ""


@dataclass
class Bench:
    builds: dict[str, str]
    rounds: int | None
    runs_others: bool
    is_brief: bool

    def amount(self, usual: int) -> int:
        return usual // 10 if self.is_brief else usual

    def run_rounds(self, usual_rounds: int, contenders: Mapping[str, Contender]) -> Turns:
        readings: dict[str, list[Reading]] = {name: [] for name in contenders}
        order = list(contenders)
        for _ in range(self.rounds or usual_rounds):
            for name in order:
                readings[name].append(contenders[name]())
            # A drift of the machine's speed then favours no one.
            order.reverse()
        return Turns(readings, list(self.builds))

    def take_turns(
        self,
        usual_rounds: int,
        ours: Callable[[str], Reading],
        peers: Mapping[str, Contender] = {},
        others: Mapping[str, Contender] = {},
    ) -> Turns:
        """`ours` runs for each build's path. `others` are peers that no target names."""
        builds = {name: functools.partial(ours, path) for name, path in self.builds.items()}
        return self.run_rounds(
            usual_rounds, {**builds, **peers, **(others if self.runs_others else {})}
        )


def print_lines(lines: Iterable[Line]) -> bool:
    """Returns whether bpfprof passed every check."""
    printed = []

    def cells() -> Iterator[list[str]]:
        for line in lines:
            printed.append(line)
            yield line.cells

    print_table(["Measure", "Median", "Against", "Ratio", "Target", "Holds"], cells())
    return all(line.is_sound for line in printed)
