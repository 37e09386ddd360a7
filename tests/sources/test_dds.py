"""DDS textures, as Pillow writes them and as the tools of games do."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

import srdata
from tests.reference import noise_image

SIZE = (10, 14)


def by_pillow(image, **options):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "DDS", **options)
    return file.getvalue()


def dx10(number, data, mipmaps=1, is_cube=False):
    header = bytearray(by_pillow(np.zeros((*SIZE, 3), np.uint8))[:128])
    struct.pack_into("<I", header, 28, mipmaps)
    struct.pack_into("<I4s", header, 80, 4, b"DX10")
    return bytes(header) + struct.pack("<5I", number, 3, 4 * is_cube, 1, 0) + data


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "wall.dds").write_bytes(data)
        return srdata.read_image(tmp_path / "wall.dds")

    return read


@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_plain_pixels(read, channels):
    image = noise_image((*SIZE, *channels))
    np.testing.assert_array_equal(read(by_pillow(image)), image)


@pytest.mark.parametrize(("name", "channels"), [("DXT1", 3), ("DXT1", 4), ("DXT3", 4), ("DXT5", 4), ("BC5", 3)])
def test_blocks_and_only_a_bc1_with_holes_has_alpha(read, name, channels):
    image = noise_image((*SIZE, channels))
    image[:2, :2, 3:] = 0
    data = by_pillow(image, pixel_format=name)
    np.testing.assert_array_equal(read(data), np.asarray(Image.open(io.BytesIO(data)))[..., :channels])


def test_the_formats_of_newer_tools(read):
    image, deep = noise_image((*SIZE, 4)), noise_image((*SIZE, 4), np.float32).astype("<f2")
    blocks = by_pillow(image, pixel_format="DXT5")
    np.testing.assert_array_equal(read(dx10(78, blocks[128:])), read(blocks))  # sRGB
    np.testing.assert_array_equal(read(dx10(87, image[..., [2, 1, 0, 3]].tobytes())), image)
    np.testing.assert_array_equal(read(dx10(10, deep.tobytes())), deep)
    bc7 = dx10(98, noise_image((12, 16)).tobytes())
    np.testing.assert_array_equal(read(bc7), np.asarray(Image.open(io.BytesIO(bc7))))


def test_the_faces_of_a_cube_are_pages_and_mipmaps_are_passed_over(read, tmp_path):
    faces = [noise_image((*SIZE, 4), seed=face) for face in range(6)]
    with pytest.raises(srdata.ImageError, match="6 faces"):
        read(dx10(28, b"".join(face.tobytes() + bytes(5 * 7 * 4) for face in faces), mipmaps=2, is_cube=True))
    source = srdata.open_source(tmp_path, pages="items", mode=None)
    np.testing.assert_array_equal([source[face] for face in range(6)], faces)


def test_what_cannot_be_read_is_named(read):
    with pytest.raises(srdata.ImageError, match=r"wall\.dds.*cut short"):
        read(by_pillow(noise_image((*SIZE, 3)))[:-1])
    with pytest.raises(srdata.ImageError, match="DXGI format 95"):
        read(dx10(95, bytes(200)))
