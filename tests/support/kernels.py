from pathlib import Path

KERNELS = Path(__file__).parents[1] / "device/probes/kernels"


def line_of(file, text):
    """As a hazard names the one line of a test kernel that holds the text."""
    lines = (KERNELS / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{Path(file).name}:{number}"
