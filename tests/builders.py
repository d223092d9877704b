"""Small generated files for the tests."""

import csv
import json
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pydicom
from PIL import Image
from pydicom import encaps, uid

PROGRAM = [sys.executable, "-m", "polypseg"]
PATIENT = "Zebedee^Quux"

TINY_RECIPE = """
size = 64
batch = 4
epochs = 2
backbone_weights = "random"
precision = "float32"
loss = "weighted_bce_iou"
presence_loss = 0.2

[network]
architecture = "naf_ucanet"
backbone = "test_resnet"
width = 8
branches = [1]

[optimizer]
rate = 5e-3
schedule = "cosine"
warmup = 0.1

[augmentation]
rotation = 180
zoom = [0.9, 1.1]
warp = 0.02
colour = 0.2

[validation]
share = 0.25
times = 2
"""


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = pixels.astype(np.uint8) * 255 if pixels.dtype == bool else pixels
    Image.fromarray(pixels).save(path, **options)
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(keepends=True)))


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def drifting(image, count):
    """Frames in which the camera sways over `image`, so that no two are alike."""
    shifts = (np.float32([[1, 0, 9 * np.sin(step / 5)], [0, 1, 6 * np.cos(step / 7)]]) for step in range(count))
    return [cv2.warpAffine(image, shift, image.shape[1::-1]) for shift in shifts]


def frames_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def blob(seed, size=(64, 80)):
    """A mottled image with one green disc, and the disc's mask."""
    random = np.random.default_rng(seed)
    image = cv2.resize(random.integers(60, 200, (8, 8, 3), np.uint8), size[::-1])
    image[..., 1] //= 3
    y, x = np.indices(size)
    mask = np.hypot(x - random.integers(20, size[1] - 20), y - random.integers(20, size[0] - 20)) < 15
    image[mask, 1] = 230
    return image, mask


def green_discs(image):
    """A model that finds `blob`'s discs and nothing else, for tests that must not depend on the shipped weights."""
    return np.where(image[..., 1] > 150, 0.99, 0.01)


def blob_dataset(folder, count=12, first=0):
    for seed in range(first, first + count):
        image, mask = blob(seed)
        save(folder / "images" / f"{seed}.png", image)
        save(folder / "masks" / f"{seed}.png", mask)
    return folder


def write_video(
    path, images, codec="libx264", rate=25, times=None, pix_fmt="yuv420p", options=None, tune=None, sound=0
):
    """`times` are in milliseconds. `tune` may change the stream before the first frame. `sound` is in seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options or {})
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.bit_rate = pix_fmt, 4_000_000
        if times:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if tune:
            tune(stream)
        if sound:
            audio = container.add_stream("mp2", 32000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, round(32000 * sound)), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 32000, 0
            container.mux(audio.encode(silence) + audio.encode(None))
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = (times[index], Fraction(1, 1000)) if times else (index, 1 / Fraction(rate))
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_dicom(path, images, video=None, **tags):
    """A still, a multi-frame file or, with `video` bytes, an embedded H.264 stream."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.VLEndoscopicImageStorage, uid.generate_uid()
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    if len(images) > 1:
        dataset.SOPClassUID = uid.VideoEndoscopicImageStorage
    dataset.PatientName = dataset.PatientID = PATIENT
    grey = images[0].ndim == 2
    pixels = np.stack(images) if len(images) > 1 else images[0]
    dataset.set_pixel_data(pixels, tags.pop("photometric", "MONOCHROME2" if grey else "RGB"), tags.pop("bits", 8))
    if video:
        dataset.file_meta.TransferSyntaxUID = uid.MPEG4HP41
        dataset.PixelData = encaps.encapsulate([video], fragments_per_frame=3, has_bot=False)
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path
