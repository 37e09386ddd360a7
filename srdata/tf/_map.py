"""`srdata.tf.map_fn`."""

import io
import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from srdata._base.arrays import FLOAT32, image_dtype
from srdata._base.entries import Element, parse_element
from srdata._base.errors import ImageError
from srdata._feeding.batch_memory import fresh_array
from srdata._feeding.delivery import Arrays, Delivery, check_delivery, check_dtype
from srdata._feeding.elements import inputs_of
from srdata._feeding.fields import Fields, fields_of_elements
from srdata._feeding.pixels import make_pixels
from srdata._feeding.sampler import check_count
from srdata._feeding.seeding import check_pipeline, for_epoch, require_count
from srdata._feeding.shapes import PartialShape, static_shapes
from srdata._images.formats import recognise
from srdata._images.images import decode_as_rgb
from srdata._pipeline.pipeline import Pipeline
from srdata.tf._callback import as_written, call_for_batch, specs_of

_REMEDIES = {
    "index": "Put .enumerate() before .map(), or give dict elements the key 'index'; use srdata.tf.dataset, which "
    "counts for you",
    "epoch": "Use srdata.tf.dataset, which counts for you; pass epoch=0, for validation, or where .enumerate() follows "
    ".repeat() and so never gives an index twice; pass a tensor or variable as epoch, or give dict elements that key",
}


def map_fn(
    pipeline: Pipeline,
    epoch: int | tf.Tensor | tf.Variable | None = None,
    *,
    masks: Sequence[str] = (),
    guides: Sequence[str] = (),
    fields: Sequence[str] | None = None,
    kernel_size: int | None = None,
    value_range: tuple[float, float] | None = None,
    dtype: tf.DType = tf.float32,
) -> Callable[..., Any]:
    """Make a function for `Dataset.map` that turns an element into `(lr, hr)`, as HWC tensors with static shapes.

    An element is an image, a path, the bytes of a file, `(hr, lr)`, or a dict with `image` or `hr`, and perhaps `lr`,
    `index` and `epoch`. Files are read as RGB. A seeded random pipeline needs an index, as `enumerate()` gives.

    Args:
        epoch: Give a number, a tensor or a `tf.Variable`. A seeded random pipeline needs it, unless elements carry
            theirs. A number fixes the draws of a pipeline without a seed too.
        masks, guides: The entries of a dict element that have these keys are cropped and flipped with its image. With
            these or `fields`, the result is a dict, which also has the element's other entries.
        fields, kernel_size, value_range, dtype: These are as for `dataset`.

    >>> import tensorflow as tf
    >>> to_pair = srdata.tf.map_fn(srdata.Pipeline([recipes.bicubic(4), T.RandomCrop(64)]))
    >>> tf.data.Dataset.list_files("photos/*.png").map(to_pair).element_spec[0].shape
    TensorShape([16, 16, 3])
    """
    check_pipeline(pipeline)
    delivery = check_dtype(dtype, "tf", value_range)
    asked = fields_of_elements(pipeline, fields, masks, guides, kernel_size)
    drawing = pipeline
    if epoch is not None and not tf.is_tensor(epoch):
        epoch = check_count("epoch", epoch)
        drawing = for_epoch(pipeline, epoch)

    @as_written
    def to_pair(*parts: Any) -> Any:
        element = parse_element(parts, is_integer=_is_integer)
        if element.epoch is None:
            element = element._replace(epoch=epoch)
        for what, remedies in _REMEDIES.items():
            require_count(pipeline, what, getattr(element, what), remedies)
        return _to_pair(drawing, element, delivery, asked)

    return to_pair


def _to_pair(pipeline: Pipeline, element: Element, delivery: Delivery, fields: Fields | None) -> Any:
    parts = {name: getattr(element, name) for name in ("hr", "lr", "epoch", "index")}
    for name in fields.kinds if fields else ():
        if name not in element.others:
            raise ValueError(
                f"An element has no {name}. Give dicts with that key, or leave it out of masks and guides."
            )
        parts[name] = element.others[name]
    given = {name: tf.convert_to_tensor(part) for name, part in parts.items() if part is not None}

    hr = given["hr"]
    lr = given.get("lr")
    source_dtype = FLOAT32  # a file's is not known yet, and floats suit any white level
    if hr.dtype != tf.string:
        source_dtype = image_dtype(hr.dtype.as_numpy_dtype, "The element's image")
    shapes, made = static_shapes(pipeline, _shape(hr), None if lr is None else _shape(lr), source_dtype)
    for dtype in made if hr.dtype != tf.string else ():
        check_delivery(dtype, delivery.dtype)

    def make(*arrays: Any) -> Arrays:
        values = dict(zip(given, arrays, strict=True))
        hr, lr = (_as_image(values.get(name)) for name in ("hr", "lr"))
        arrived = Element(hr, lr, values.get("index"), values.get("epoch"), values)
        return make_pixels(inputs_of([arrived], pipeline, fields), delivery, fresh_array)

    specs = specs_of(shapes, delivery, fields, lambda name: tf.TensorSpec.from_tensor(given[name]))
    batch = call_for_batch(make, list(given.values()), delivery, specs, 1, (pipeline, fields and fields.names))
    row = tf.nest.map_structure(lambda tensor: tf.squeeze(tensor, 0), batch)
    return element.others | row if fields else (row["lr"], row["hr"])


def _is_integer(value: Any) -> bool:
    return isinstance(value, int) or (
        tf.is_tensor(value) and value.dtype in (tf.int32, tf.int64) and not value.shape.rank
    )


def _shape(image: tf.Tensor) -> PartialShape:
    rank = image.shape.rank
    if rank not in ((0, None) if image.dtype == tf.string else (2, 3, None)):
        raise ImageError(
            f"An element holds {image.dtype.name} of shape {image.shape}. Give one (H, W, C) image or one path at a "
            "time: put .map() before .batch(). For clips and volumes, use srdata.tf.dataset."
        )
    if image.dtype == tf.string:
        return None, None, 3
    return (None, None, None) if rank is None else (*image.shape, 1)[:3]


def _as_image(value: Any) -> Any:
    """Pixels or a path, from what the graph handed over."""
    if not isinstance(value, bytes):
        return value
    # A signature alone does not decide, since a path such as BM3D/1.png begins like a BMP. No path holds a zero byte.
    is_encoded = b"\0" in value or (b"\n" in value and recognise(value))
    return decode_as_rgb(io.BytesIO(value), "An encoded element") if is_encoded else os.fsdecode(value)
