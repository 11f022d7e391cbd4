"""Take docs/page.png: the Team view of `gitteam demo --ui`.

Run it from the top of the clone, with Chromium on PATH:
.venv/bin/pip install pillow && .venv/bin/python docs/make_page.py
"""

import io
import os
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent / "tests"))
from support.page import Terminal, chromium  # noqa: E402


def main():
    with tempfile.TemporaryDirectory() as home:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=home, PATH=path, LANG="C.UTF-8")
        with Terminal(home, "demo", "--ui") as terminal, chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 768}, device_scale_factor=1.25)
            page.goto(terminal.address)
            page.wait_for_selector("#badge:not(:empty)")
            page.wait_for_selector("#landed")
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    # A palette makes the file a third of the size.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
        DOCS / "page.png", optimize=True
    )


if __name__ == "__main__":
    main()
