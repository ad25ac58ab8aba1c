import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import save_noise
from PIL import ExifTags, Image, ImageCms

from ripeness_utils.data.photos import UnreadablePhoto, list_files, open_photo, read_pixels

RED, BLUE = (200, 30, 30), (30, 30, 200)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_sideways_photo_is_turned_upright_and_loses_its_position(kind):
    upright = Image.new("RGB", (40, 80), RED)
    upright.paste(BLUE, (0, 40, 40, 80))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    photo = open_photo(saved(upright.rotate(90, expand=True), kind, exif=exif.tobytes()), 80)
    assert photo.size == (40, 80)
    assert photo.getpixel((20, 10)) == pytest.approx(RED, abs=6)
    assert not photo.info and not photo.getexif()


@pytest.mark.parametrize(
    ("image", "kind", "options", "expected"),
    [
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "PNG", {}, (255, 255, 255)),
        (Image.new("P", (9, 9), RED), "PNG", {}, RED),
        (Image.new("RGB", (9, 9), RED), "PNG", {"icc_profile": b"damaged"}, RED),
        (Image.new("P", (9, 9), RED), "PNG", {"transparency": 0}, (255, 255, 255)),
        (Image.new("I;16", (9, 9), 128 * 257), "PNG", {}, (128, 128, 128)),
        (Image.new("RGB", (9, 9), RED).convert("CMYK"), "JPEG", {}, RED),
        (
            Image.new("RGB", (9, 9), RED),
            "MPO",
            {"save_all": True, "append_images": [Image.new("RGB", (9, 9))]},
            RED,
        ),
    ],
)
def test_colours_survive_every_mode(image, kind, options, expected):
    assert read_pixels(saved(image, kind, **options), 4)[2, 2].tolist() == pytest.approx(
        expected, abs=3
    )


def test_an_embedded_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = (
        srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    )
    file = saved(Image.new("RGB", (9, 9), BLUE), "PNG", icc_profile=red_and_blue_swapped)
    assert read_pixels(file, 4)[0, 0].tolist() == pytest.approx(RED, abs=3)


def test_a_large_jpeg_is_decoded_no_larger_than_needed():
    assert open_photo(saved(Image.new("RGB", (2000, 1600)), "JPEG"), 112).size == (250, 200)


def test_bad_files_are_refused_with_the_cause(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
    whole = saved(Image.fromarray(noise), "JPEG").getvalue()
    png = saved(Image.new("RGB", (1, 1)), "PNG").getvalue()
    header = b"IHDR" + struct.pack(">II", 16_000, 16_000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    for content, cause in [
        (b"text", "not a photo"),
        (whole[:-900], "truncated"),
        (huge, "250 megapixels"),
    ]:
        with pytest.raises(UnreadablePhoto, match=cause):
            read_pixels(io.BytesIO(content), 8)
    with pytest.raises(UnreadablePhoto, match="No such file"):
        read_pixels(tmp_path / "gone.jpg", 8)


def test_litter_is_not_listed(tmp_path):
    photo = save_noise(tmp_path / "a" / "IMG.JPG", 0)
    for name in ["a/._IMG.jpg", "__MACOSX/a/IMG.jpg", "a/.ipynb_checkpoints/IMG.jpg"]:
        save_noise(tmp_path / name, 0)
    for name in [".DS_Store", "a/Thumbs.db"]:
        (tmp_path / name).touch()
    assert list_files(tmp_path) == [photo]


def test_a_sideways_heic_is_turned_upright():
    photo = open_photo(Path(__file__).parent / "samples/sideways.heic", 80)  # red above blue
    assert photo.size == (40, 80)
    assert photo.getpixel((20, 10)) == pytest.approx(RED, abs=6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP"])
def test_a_large_photo_gives_the_same_pixels_in_any_format(kind):
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 12, 3), dtype=np.uint8))
    stored, exif = coarse.resize((2800, 2100), Image.Resampling.BILINEAR), Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    upright = stored if kind == "BMP" else stored.rotate(90, expand=True)  # BMP has no EXIF
    file = saved(stored, kind, exif=exif.tobytes(), compress_level=0, method=0)
    assert max(open_photo(file, 64).size) <= 1400
    expected = np.asarray(upright.resize((64, 64), Image.Resampling.BILINEAR), int)
    assert np.abs(read_pixels(file, 64) - expected).mean() < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # as the package does
def test_a_200_megapixel_phone_photo_works():
    assert open_photo(saved(Image.new("L", (16_320, 12_240), 90), "JPEG"), 640).size == (2040, 1530)


def test_a_profile_for_another_kind_of_colour_is_ignored():
    lab = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    file = saved(Image.new("RGB", (9, 9), RED), "PNG", icc_profile=lab)
    assert read_pixels(file, 4)[0, 0].tolist() == list(RED)
