"""The finding, in three plain sentences."""

from collections.abc import Iterable
from operator import lt

import numpy as np

from dodensity.report.analysis import Analysis
from dodensity.report.numbers import decimals_for, plain, spell, with_interval
from dodensity.results import Comparison, Distribution
from dodensity.results.context import spelt

_MAX_NAMED = 3


def finding(analysis: Analysis) -> list[str]:
    """The effects on the mean, then where they fall or how other outcomes fare, then the caveat."""
    first, *rest = analysis.parts.values()
    versus = _strongest(first)
    if rest:
        effects = (_effect(part, _same(part, versus), _subject(part)) for part in rest[:2])
        second = f"setting {versus.treated.context.assignment} would also {_joined(effects)}."
    else:
        second = _beyond_the_mean(first, versus)
    return [_on_the_mean(first), second[0].upper() + second[1:], _caveat(analysis)]


def _on_the_mean(part: Analysis) -> str:
    comparisons, context = [question.versus for question in part.questions], part.reference.context
    end = ""
    if len(comparisons) > _MAX_NAMED:
        comparisons, end = [_strongest(part)], f", the largest of {len(comparisons)} comparisons"
    effects = (
        f"{versus.treated.context.assignment} would {_effect(part, versus, _subject(part), k)}"
        for k, versus in enumerate(comparisons, 1)
    )
    everyone = context.assignment + context.reach + context.population
    return f"Compared with {everyone}, {_joined(effects)}{end}."


def _beyond_the_mean(part: Analysis, versus: Comparison) -> str:
    treated, reference, level = versus.treated, versus.reference, part.level
    start = f"with {treated.context.assignment}, " * (len(part.questions) > 1)
    if reference.is_lumpy:
        y = threshold(reference)
        shares = [100 * law.sf(y) for law in (reference, treated)]
        decimals = decimals_for(2 * float((shares[1] - shares[0]).std_error), float(shares[0]))
        before, after = (spell(float(share), decimals) for share in shares)
        if _is_event(reference):
            return f"{start}that share would go from {before}% to {after}%."
        return (
            f"{start}the share with {reference.context.outcome} above {plain(y)} would go from "
            f"{before}% to {after}%, a change of "
            f"{with_interval(shares[1] - shares[0], level, ' percentage points')}."
        )

    def move(*levels: float) -> tuple[int, str]:
        """At the first of the levels that a point mass does not pin."""
        effects = [(p, treated.quantile(p) - reference.quantile(p)) for p in levels]
        p, effect = next((pair for pair in effects if lt(*pair[1].interval(level))), effects[0])
        return round(100 * p), with_interval(effect, level)

    low, middle, high = move(0.1, 0.25, 0.4), move(0.5), move(0.9, 0.75, 0.6)
    return (
        f"{start}the low end (the {low[0]}th percentile) would move by {low[1]}, the median by "
        f"{middle[1]}, and the high end (the {high[0]}th) by {high[1]}."
    )


def _caveat(analysis: Analysis) -> str:
    count = len(analysis.study.confounders)
    premise = {
        0: "the treatment was assigned at random",
        1: "the one confounder is the only common cause of treatment and outcome",
    }.get(count, f"the {count:,} confounders include every common cause of treatment and outcome")
    findings = (f for part in analysis.parts.values() for f in part.diagnostics.findings)
    failed = list(dict.fromkeys(f.topic.lower() for f in findings if not f.passed))
    checks = f"raise doubts about {_joined(failed)}" if failed else "found no problem"
    return f"These effects are causal only if {premise}; the checks that are possible {checks}."


def threshold(law: Distribution) -> float:
    """The value that parts the outcomes most evenly."""
    values = np.ravel(law.quantile([0, 0.1, 0.3, 0.5]).value)
    return float(min(values, key=lambda y: abs(float(law.sf(y)) - 0.5) + (y == law.support[1])))


def _strongest(part: Analysis) -> Comparison:
    comparisons = (question.versus for question in part.questions)
    return max(comparisons, key=lambda v: abs(float(v.treated.mean()) - float(v.reference.mean())))


def _same(part: Analysis, versus: Comparison) -> Comparison:
    return part.single.compare(versus.treated.treatment, versus.reference.treatment, part.among)


def _is_event(law: Distribution) -> bool:
    return law.is_binary and law.support == (0, 1)


def _subject(part: Analysis) -> str:
    outcome = part.reference.context.outcome
    if not _is_event(part.reference):
        return f"the mean of {outcome}"
    words = {number: word for word, number in part.study.codes(outcome).items()}
    return f"the share with {outcome} = {spelt(words.get(1, 1))}"


def _effect(part: Analysis, versus: Comparison, subject: str, mention: int = 0) -> str:
    """Such as "raise the mean by 3 (2 to 4)". Only the first `mention` names the level."""
    change, unit = versus.treated.mean() - versus.reference.mean(), ""
    if _is_event(versus.reference):
        change, unit = 100 * change, " percentage points"
    low, high = change.interval(part.level)
    verb = "raise" if low > 0 else "lower" if high < 0 else "change"
    lead = f"{100 * part.level:g}% interval " * (mention == 1)
    amount = with_interval(-change if verb == "lower" else change, part.level, unit, lead)
    amount = f"{amount[:-1]}, so perhaps not at all)" if low <= 0 <= high != low else amount
    return f"{verb} {'it' if mention > 1 else subject} by {amount}"


def _joined(phrases: Iterable[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last
