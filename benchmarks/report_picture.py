"""Remake the README's picture of a report, from the Saarbrücken sentences. It needs Chromium.

python -m benchmarks.report_picture [SETTING ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from bs4 import BeautifulSoup
from PIL import Image

from benchmarks.data import DATA
from planum.cli import main as planum

PICTURE = Path(__file__).parents[1] / "docs/figures/report.png"
SECTIONS = ("Result", "Measures")
WIDTH_PX, HEIGHT_PX = 700, 1130


def screenshot(report: Path, section: str) -> Image.Image:
    """The top of one section, as a narrow browser window shows it."""
    page = BeautifulSoup(report.read_text("utf-8"), "html.parser")
    for other in page.select(f"header, section:not(#{section})"):
        other.decompose()
    html, png = report.with_name(f"{section}.html"), report.with_name(f"{section}.png")
    html.write_text(str(page), "utf-8")
    # Chromium's sandbox does not start in a container, and this page has no script.
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
    flags += [f"--window-size={WIDTH_PX},{2 * HEIGHT_PX}", f"--screenshot={png}"]
    subprocess.run(["chromium", *flags, html.as_uri()], check=True, capture_output=True)
    return Image.open(png).crop((0, 40, WIDTH_PX, 40 + HEIGHT_PX))


def main() -> None:
    picture = Image.new("RGB", (len(SECTIONS) * WIDTH_PX, HEIGHT_PX))
    with tempfile.TemporaryDirectory() as folder:
        study = ["experiment=clinical", f"data.manifest={DATA / 'svd/manifest.csv'}"]
        planum(["train", *study, f"output_dir={folder}", *sys.argv[1:]])
        for index, section in enumerate(SECTIONS):
            picture.paste(screenshot(Path(folder) / "report.html", section), (index * WIDTH_PX, 0))
    picture.quantize(64, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)
    print(PICTURE)


if __name__ == "__main__":
    main()
