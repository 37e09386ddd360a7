"""A plan in few enough words to stand under a picture."""

from srdata._images.layout import ARROW
from srdata._plan.ledger import BOTH
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.steps import palette, tone


def caption(plan: Plan) -> str:
    """The steps that change values, in order. Crops, flips, clipping and plain rounding are left out."""
    ledger = ledger_of(plan)
    unremarkable = tone.Clip(), palette.Quantize(int(ledger.pixels.white))
    steps = [
        step.caption() + (" on both" if target == BOTH else "")
        for target, step in ledger.steps
        if not step.moves_only and step not in unremarkable
    ]
    words = ARROW.join(steps) or "no degradation"
    for name, (y, x) in (("Shift", plan.shift), ("Drift", plan.drift)):
        if y or x:
            words += f". {name} ({y:+.3g}, {x:+.3g}) HR pixels"
    return words
