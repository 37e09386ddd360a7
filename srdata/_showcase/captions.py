"""A plan in few enough words to stand under a picture."""

from srdata._plan import blurs, codecs, resampling, values
from srdata._plan.geometry import shown
from srdata._plan.ledger import BOTH
from srdata._plan.plan import Plan, ledger_of
from srdata._plan.step import Step
from srdata._showcase.layout import ARROW


def caption(plan: Plan) -> str:
    """The steps that change values, in order. Crops, flips, clipping and plain rounding are left out."""
    ledger = ledger_of(plan)
    unremarkable = values.Clip(), values.Quantize(int(ledger.pixels.white))
    steps = [
        _phrase(step) + (" on both" if target == BOTH else "")
        for target, step in ledger.steps
        if not step.moves_only and step not in unremarkable
    ]
    words = ARROW.join(steps) or "no degradation"
    for name, (y, x) in (("Shift", plan.shift), ("Drift", plan.drift)):
        if y or x:
            words += f". {name} ({y:+.3g}, {x:+.3g}) HR pixels"
    return words


def _phrase(step: Step) -> str:
    gray = "gray " if isinstance(step, values.Noise) and step.gray else ""
    match step:
        case blurs.Bell():
            name = "plateau" if step.profile == "plateau" else "Gaussian" if step.beta == 1 else "generalized"
            sigmas = f"{step.sigma_x:.1f}" + ("" if step.sigma_x == step.sigma_y else f"/{step.sigma_y:.1f}")
            return f"{name} blur {sigmas}"
        case blurs.Sinc():
            return f"sinc {step.cutoff:.1f}"
        case blurs.Line():
            return f"motion {step.length:.1f} at {step.angle:.0f}°"
        case blurs.Disk():
            return f"defocus {step.radius:.1f}"
        case blurs.Measured():
            return f"kernel {len(step.weights)}x{len(step.weights[0])}"
        case blurs.Sharpen():
            return f"sharpen {step.amount:.1f}"
        case resampling.Resample():
            return f"{step.kernel} to {shown(step.size)}"
        case resampling.Subsample():
            return f"blur {step.sigma:.1f}, subsample x{step.stride}"
        case resampling.Chroma():
            return f"chroma {step.subsampling}"
        case values.Normal():
            return f"{'correlated ' if step.mix else gray}{'speckle' if step.speckle else 'noise'} {step.sigma:.1f}"
        case values.Poisson():
            return f"{gray}Poisson peak {step.peak:.0f}" + ("" if step.gain == 1 else f" gain {step.gain:.1f}")
        case values.Impulse():
            return f"salt and pepper {100 * step.amount:.2g}%"
        case values.Tone(saturation=0):
            return "gray"
        case values.Tone():
            changes = {"saturation": step.saturation, "contrast" if step.offset else "gain": step.gain}
            changed = [f"{name} {value:.2f}" for name, value in {**changes, "gamma": step.gamma}.items() if value != 1]
            return ", ".join(changed) or "same tone"
        case values.Quantize():
            return f"{step.levels + 1} levels"
        case codecs.Jpeg():
            return f"JPEG {step.quality}"
        case codecs.WebP():
            return f"WebP {step.quality}"
    return str(step)
