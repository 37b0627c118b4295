"""A camera rig, read from JSON."""

from __future__ import annotations

import difflib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttprobe import UsageError

SAMPLE = Path(__file__).parent / "samples" / "synthetic_6cam.json"

# Our own key, then the spellings of nuScenes and of BEVDet's info files.
_SPELLINGS = {
    "intrinsic": ("intrinsic", "camera_intrinsic", "cam_intrinsic"),
    "rotation": ("rotation", "sensor2ego_rotation"),
    "translation": ("translation", "sensor2ego_translation"),
}
_KEYS = frozenset(key for spellings in _SPELLINGS.values() for key in spellings)
_FORMS = {
    "intrinsic": "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels",
    "rotation": "a 3x3 camera-to-ego matrix, as a list of rows, or a unit quaternion [w, x, y, z]",
    "translation": "[x, y, z], in metres in the ego frame",
}
_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "intrinsic": [(3, 3)],
    "rotation": [(3, 3), (4,)],
    "translation": [(3,), (3, 1)],
}
_LAYOUTS = 'Give a list of cameras, {"cameras": [...]}, or an object of cameras by name.'
_MOST_BYTES = 8 << 20
_MOST_CAMERAS = 64
_MOST_DEPTH = 32
_TOO_DEEP = f"it is nested more than {_MOST_DEPTH} deep, which no rig is. {_LAYOUTS}"
# Admits a rotation that was rounded to two decimals.
_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera that looks along its own z, with x to the right and y down."""

    name: str
    intrinsic: NDArray[np.float64]
    rotation: NDArray[np.float64]
    """Camera to ego, 3x3. The ego frame has x forward, y left and z up."""
    translation: NDArray[np.float64]


class _Flaw(Exception):
    """A cause and its mend. Callers add the camera and the file."""


def load_calibration(path: str | Path | None) -> tuple[Camera, ...]:
    """The cameras of a JSON file, in its order; for None, those of the synthetic six-camera sample."""
    file = SAMPLE if path is None else Path(path)
    try:
        return _cameras(_read_json(file))
    except _Flaw as flaw:
        raise UsageError(f"Calibration {file}: {flaw}") from None


def _read_json(file: Path) -> Any:
    content = _read_bytes(file)
    if not content.strip():
        raise _Flaw(f"the file is empty. {_LAYOUTS}")
    try:
        document = json.loads(content, object_pairs_hook=_Object, parse_int=float)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _Flaw(
            f"line {line} is not {error.encoding.upper()} text. Save the file as UTF-8 JSON."
        ) from None
    except json.JSONDecodeError as error:
        raise _Flaw(
            f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "JSON takes double quotes, and neither comments nor trailing commas."
        ) from None
    except RecursionError:
        raise _Flaw(_TOO_DEEP) from None
    _refuse_depth(document)
    return document


def _read_bytes(file: Path) -> bytes:
    try:
        with file.expanduser().open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise _Flaw(f"cannot read it ({cause}). Name a JSON file such as {SAMPLE}.") from None
    if len(content) > _MOST_BYTES:
        raise _Flaw(
            f"it is over the limit of {_MOST_BYTES >> 20} MiB. Name a JSON file of one rig's cameras."
        )
    return content


def _refuse_depth(value: Any, depth: int = 1) -> None:
    if isinstance(value, (dict, list)):
        if depth > _MOST_DEPTH:
            raise _Flaw(_TOO_DEEP)
        for inner in value.values() if isinstance(value, dict) else value:
            _refuse_depth(inner, depth + 1)


class _Object(dict[str, Any]):
    """A JSON object that remembers repeated keys, so that the refusal can name their camera."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__()
        self.repeated: list[str] = []
        for key, value in pairs:
            if key in self:
                self.repeated.append(key)
            self[key] = value

    def refuse_repeats(self) -> None:
        if self.repeated:
            raise _Flaw(f"the key {self.repeated[0]!r} appears twice. Remove or rename one.")


def _cameras(document: Any) -> tuple[Camera, ...]:
    # nuScenes lists a lidar or a radar with an empty intrinsic.
    entries = [
        (name, entry)
        for name, entry in _entries(document)
        if not (isinstance(entry, _Object) and entry.get("camera_intrinsic") == [])
    ]
    _refuse_several_rigs([entry for _, entry in entries])
    if len(entries) > _MOST_CAMERAS:
        raise _Flaw(f"it lists {len(entries):,} cameras, and the limit is {_MOST_CAMERAS}. Keep one rig's.")
    cameras: dict[str, Camera] = {}
    for name, entry in entries:
        if name in cameras:
            raise _Flaw(f"two cameras are named {name!r}. Remove or rename one.")
        try:
            cameras[name] = _camera(name, entry)
        except _Flaw as flaw:
            raise _Flaw(f"camera {name!r}: {flaw}") from None
    if not cameras:
        raise _Flaw(f"it holds no camera. {_LAYOUTS}")
    return tuple(cameras.values())


def _refuse_several_rigs(entries: list[Any]) -> None:
    """nuScenes calibrates each sensor anew for each scene, and this table does not say which is whose."""
    tokens = (entry.get("sensor_token") for entry in entries if isinstance(entry, _Object))
    sensors = Counter(token for token in tokens if isinstance(token, (str, float)) and token != "")
    for token, count in sensors.most_common(1):
        if count > 1:
            raise _Flaw(
                f"it holds the rigs of several scenes: the sensor_token {_excerpt(token)} appears {count:,} "
                "times. Keep one record for each camera: those that one sample's sample_data records name "
                "as their calibrated_sensor_token."
            )


def _entries(document: Any) -> list[tuple[str, Any]]:
    """Each sensor's name and JSON value, whichever layout the file has."""
    if isinstance(document, _Object) and document.keys() & _KEYS and "cameras" not in document:
        document = [document]
    if isinstance(document, _Object) and (wrapper := _nearest(("cameras", "cams"), list(document))):
        content = document[wrapper]
        if isinstance(content, list) or wrapper.casefold() in ("cameras", "cams"):
            document.refuse_repeats()
            document = content
    if isinstance(document, list):
        return [(_name(entry, position), entry) for position, entry in enumerate(document, 1)]
    if isinstance(document, _Object):
        document.refuse_repeats()
        # Text and numbers beside the cameras are notes, such as a version.
        return [(name, entry) for name, entry in document.items() if not isinstance(entry, (str, float))]
    return []


def _name(entry: Any, position: int) -> str:
    if isinstance(entry, _Object):
        for key in ("name", "channel", "token"):
            if isinstance(name := entry.get(key), str) and name:
                return name
    return f"#{position}"


def _nearest(wanted: tuple[str, ...], keys: list[str]) -> str | None:
    by_folded = {key.casefold(): key for key in keys}
    for word in wanted:
        if near := difflib.get_close_matches(word, by_folded, n=1):
            return by_folded[near[0]]
    return None


def _camera(name: str, entry: Any) -> Camera:
    if not isinstance(entry, _Object):
        raise _Flaw(f"it is {_excerpt(entry)}. Give an object with intrinsic, rotation and translation.")
    entry.refuse_repeats()
    return Camera(
        name,
        intrinsic=_intrinsic(_numbers(entry, "intrinsic")),
        rotation=_rotation(_numbers(entry, "rotation")),
        translation=_numbers(entry, "translation").reshape(3),
    )


def _key(entry: _Object, field: str) -> str:
    present = [key for key in _SPELLINGS[field] if key in entry]
    if len(present) > 1:
        raise _Flaw(f"it has both {present[0]!r} and {present[1]!r}. Keep one.")
    if present:
        return present[0]
    if near := _nearest(_SPELLINGS[field], [key for key in entry if key not in _KEYS]):
        raise _Flaw(f"the key {field!r} is missing; the nearest is {near!r}. Rename it if it is the {field}.")
    raise _Flaw(f"the key {field!r} is missing; it has {_excerpt(list(entry))}. Add it as {_FORMS[field]}.")


def _numbers(entry: _Object, field: str) -> NDArray[np.float64]:
    key = _key(entry, field)
    values = np.array(entry[key], dtype=object)
    if values.shape not in _SHAPES[field]:
        raise _Flaw(f"{key!r} has the wrong shape: {_excerpt(entry[key])}. Give {_FORMS[field]}.")
    for value in values.flat:
        if not isinstance(value, float) or not np.isfinite(value):
            mend = "Write numbers without quotes" if isinstance(value, str) else f"Give {_FORMS[field]}"
            raise _Flaw(f"{key!r} holds {_excerpt(value)}, which is not a finite number. {mend}.")
    return values.astype(np.float64)


def _intrinsic(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    if np.linalg.matrix_rank(matrix) < 3:
        raise _Flaw(f"the intrinsic matrix is singular. Give {_FORMS['intrinsic']}, with fx and fy above 0.")
    if not np.allclose(matrix[2], (0, 0, 1), atol=1e-6):
        mend = "Transpose it" if np.allclose(matrix[:, 2], (0, 0, 1)) else f"Give {_FORMS['intrinsic']}"
        raise _Flaw(f"the intrinsic matrix ends in the row {matrix[2].tolist()}, not [0, 0, 1]. {mend}.")
    return matrix


@np.errstate(over="ignore", invalid="ignore")
def _rotation(values: NDArray[np.float64]) -> NDArray[np.float64]:
    mend = f"Give {_FORMS['rotation']}."
    if values.shape == (4,):
        length = np.linalg.norm(values)
        if abs(length - 1) > _ROUNDING:
            raise _Flaw(f"the rotation's quaternion has length {length:.4g}, not 1. {mend}")
        return _matrix_of(values / length)
    if np.linalg.matrix_rank(values) < 3:
        raise _Flaw(f"the rotation matrix is singular. {mend}")
    if not np.allclose(values @ values.T, np.eye(3), atol=_ROUNDING):
        raise _Flaw(f"the rotation matrix is not a rotation: its rows are not orthonormal. {mend}")
    if np.linalg.det(values) < 0:
        raise _Flaw(
            "the rotation matrix is a reflection. Check its signs: its columns are the camera's right, "
            "down and forward in the ego frame."
        )
    return values


def _matrix_of(quaternion: NDArray[np.float64]) -> NDArray[np.float64]:
    w, x, y, z = quaternion
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix: NDArray[np.float64] = np.eye(3) + 2 * w * cross + 2 * cross @ cross
    return matrix


def _excerpt(value: Any, limit: int = 100) -> str:
    text = json.dumps(value)
    return text if len(text) <= limit else f"{text[:limit]}..."
