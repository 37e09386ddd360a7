"""The last step to a batch: drawing each visit's plans, and running them."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from srdata._base.notices import Notice, Tell
from srdata._cpu.delivery import Form
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.choosing import chosen_patch
from srdata._feeding.delivery import ROLES, Allocate, Arrays, Delivery, add_fields, add_layers, reserve
from srdata._feeding.fields import picture
from srdata._feeding.inputs import Inputs
from srdata._pipeline.pipeline import draw_for, key_of, percentiles_needed
from srdata._pipeline.rows import Draw, Rows
from srdata._pipeline.white import require_levels
from srdata._plan.plan import Plan
from srdata.transforms._draft import Variant


class Sample(NamedTuple):
    """One row of a batch."""

    visit: int
    images: Any  # as from `as_sources`
    tell: Tell
    flat_draws: int  # the flat or empty patches that were passed over for it


def make_pixels(inputs: Inputs, delivery: Delivery, allocate: Allocate) -> Arrays:
    """The batch, with its fields. Its images lie in arrays from `allocate`."""
    batch = Arrays()
    fields = inputs.fields
    with drawn_rows(inputs, delivery) as (rows, samples):
        shapes = rows.shapes()
        if not (fields and "lr_up" in fields.names):
            places = [
                reserve(batch, role, each, rows.dtypes(), delivery, allocate)
                for role, each in zip(ROLES, shapes, strict=True)
            ]
            with blaming(inputs, rows, samples):
                run_rows(rows, samples, places, delivery.form)
            return add_fields(batch, fields_of(inputs, rows, samples), delivery, allocate)
        # lr_up is enlarged from LR in its source's dtype.
        made = [list(map(fresh_array, each, rows.dtypes())) for each in shapes]
        with blaming(inputs, rows, samples):
            run_rows(rows, samples, [[image.ctypes.data for image in images] for images in made], Form())
        for role, images in zip(ROLES, made, strict=True):
            layers = [picture(image, rows.pixels(row)) for row, image in enumerate(images)]
            add_layers(batch, role, layers, delivery, allocate)
        return add_fields(batch, fields_of(inputs, rows, samples, made[1]), delivery, allocate)


def run_rows(rows: Rows, samples: list[Sample], places: list[list[int]], form: Form) -> None:
    rows.run([each.images for each in samples], [each.tell for each in samples], list(zip(*places, strict=True)), form)


@contextlib.contextmanager
def drawn_rows(inputs: Inputs, delivery: Delivery) -> Iterator[tuple[Rows, list[Sample]]]:
    """The plan of each patch of each visit."""
    patches, skip_flat, small, min_valid = inputs.patching
    variants = [Variant(number, small == "pad") for number in range(patches)]
    is_scaled = delivery.form.floats is not None
    samples: list[Sample] = []
    draws: list[Draw | Plan] = []
    counts = inputs.parts.tolist(), inputs.draw_indices.tolist(), inputs.epochs.tolist(), inputs.nodata
    for visit, (images, part, index, epoch, nodata) in enumerate(zip(inputs.images, *counts, strict=True)):
        pipeline = inputs.pipelines[part]
        tell = partial(_tell, inputs, visit)
        try:
            if is_scaled:
                require_levels(pipeline, images[0].dtype)
            key = key_of(pipeline, index, epoch)
            channels = images[0].shape[-1] if images[0].ndim > 2 else 1
            has_alpha = channels not in (1, 3) and inputs.origin(visit).has_alpha()
            for variant in variants:
                draw = draw_for(pipeline, images, key, variant, has_alpha, nodata)
                chosen: Draw | Plan = draw
                passed_over = 0
                if skip_flat or min_valid:
                    chosen, passed_over = chosen_patch(draw, images, inputs.patching, inputs.origin(visit))
                draws.append(chosen)
                samples.append(Sample(visit, images, tell, passed_over))
        except Exception as error:
            raise inputs.origin(visit).blamed(error) from error
    with Rows() as rows:
        with blaming(inputs, rows, samples):
            rows.fill(draws)
            if any(map(percentiles_needed, inputs.pipelines)):
                for rows.place, sample in enumerate(samples):
                    rows.measure(rows.place, sample.images, inputs.origin(sample.visit).percentiles())
        yield rows, samples


def _tell(inputs: Inputs, visit: int, notice: Notice) -> None:
    inputs.origin(visit).tell(notice)


@contextlib.contextmanager
def blaming(inputs: Inputs, rows: Rows, samples: list[Sample]) -> Iterator[None]:
    """Name the item of the row that fails."""
    try:
        yield
    except Exception as error:
        raise inputs.origin(samples[rows.place].visit).blamed(error) from error


def fields_of(
    inputs: Inputs, rows: Rows, samples: list[Sample], lrs: list[Any] | None = None
) -> list[tuple[int, dict[str, Any] | None]]:
    """The index and the fields of each row."""
    indices = inputs.indices.tolist()
    fields = inputs.fields
    if not fields:
        return [(indices[sample.visit], None) for sample in samples]
    found: list[tuple[int, dict[str, Any] | None]] = []
    columns = {visit: inputs.origin(visit).column for visit in range(len(indices))}
    read_plan = rows.plan if fields.need_every_frame else rows.outline
    with blaming(inputs, rows, samples):
        for rows.place, (visit, images, _, flat_draws) in enumerate(samples):
            lr = lrs[rows.place] if lrs else None
            values = fields.of(partial(read_plan, rows.place), list(images), lr, columns[visit], flat_draws)
            found.append((indices[visit], values))
    return found
