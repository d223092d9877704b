"""Stores what one release writes, from generated inputs, as tests/released/VERSION.zip.

Run it once for each release, from the repository's root, with that release's code first on the path:

    PYTHONPATH=RELEASE/src:tests python tests/released/make.py VERSION
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from builders import PROGRAM, TINY_RECIPE, blob, blob_dataset, save, write_video

# Stands for the folder in which the files were made; the tests put their own in its place.
PLACEHOLDER = "/STUDY"
TRAIN = ["train", "tiny.toml", "--data", "data", "--set", "epochs=20", "--set", "validation.keep=best"]
KILLED_AFTER_ONE_VALIDATION = """
import os, polypseg.cli.train, polypseg.cli.main
polypseg.cli.train._log = lambda row: os._exit(0)
polypseg.cli.main.main()
"""
OUTLINE = """
import json, polypseg
print(json.dumps(polypseg.Segmenter("model.onnx")("in/a.png").to_dict()))
"""


def polypseg(*words):
    subprocess.run([*PROGRAM, *words], check=True)


def main(archive):
    blob_dataset(Path("data"))
    Path("tiny.toml").write_text(TINY_RECIPE.replace("test_resnet", "test_efficientnet"))
    polypseg(*TRAIN, "--out", "finished")
    subprocess.run([sys.executable, "-c", KILLED_AFTER_ONE_VALIDATION, *TRAIN, "--out", "run"], check=True)
    for name in ("model.onnx", "model.safetensors"):
        shutil.copy(Path("finished") / name, name)

    image, mask = blob(99)
    clean = image.copy()
    clean[mask, 1] = 40
    save(Path("in/a.png"), image)
    save(Path("in/sub/clean.png"), clean)
    write_video(Path("in/p1/exam.mp4"), [clean] * 3 + [image] * 5 + [0 * image] * 2)
    polypseg("predict", "in", "--model", "model.onnx", "--out", "results", "--coco")
    polypseg("evaluate", "data", "--model", "model.onnx", "--json", "scores.json")
    polypseg("check", "data", "--json", "check.json")
    Path("outline.json").write_bytes(subprocess.check_output([sys.executable, "-c", OUTLINE]))

    for folder in ("finished", "run/tensorboard"):  # TensorBoard's files are named after the machine
        shutil.rmtree(folder)
    for path in Path("results").rglob("*.json*"):
        path.write_text(path.read_text().replace(str(Path.cwd()), PLACEHOLDER))
    shutil.make_archive(str(archive), "zip")


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(sys.argv[1])
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(each).resolve()) for each in sys.path if each)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(target)
