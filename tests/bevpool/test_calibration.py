"""Reading a rig: the layouts that users have, and what each mistake is told."""

import json
import os
import re

import numpy as np
import pytest

from support.probes import source
from ttprobe import UsageError
from ttprobe_bevpool.calibration import load_calibration

INTRINSIC = [[1266, 0, 816], [0, 1266, 492], [0, 0, 1]]
FORWARD = [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]
TRANSLATION = [1.7, 0.02, 1.51]
FRONT = {"intrinsic": INTRINSIC, "rotation": FORWARD, "translation": TRANSLATION}
NAMED = {"name": "front", **FRONT}
NUSCENES = {"camera_intrinsic": INTRINSIC, "rotation": [0.5, -0.5, 0.5, -0.5], "translation": TRANSLATION}
LIDAR = {"camera_intrinsic": [], "rotation": [1, 0, 0, 0], "translation": [0, 0, 2]}
BEVDET = {"cam_intrinsic": INTRINSIC, "sensor2ego_rotation": FORWARD, "sensor2ego_translation": TRANSLATION}


@pytest.fixture
def load(tmp_path):
    def load(content, encoding="utf-8"):
        file = tmp_path / "rig.json"
        file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
        return load_calibration(file)

    return load


def test_the_sample_is_six_cameras_tilted_by_less_than_a_degree():
    cameras = load_calibration(None)
    assert len(cameras) == 6
    for camera in cameras:
        roll_and_pitch = np.degrees(np.abs(np.arcsin(camera.rotation[2, [0, 2]])))
        assert ((roll_and_pitch > 0.05) & (roll_and_pitch < 1)).all()


@pytest.mark.parametrize(
    "document",
    [
        NAMED,
        [NAMED],
        {"channel": "front", **NUSCENES},
        [{**NAMED, "translation": [[1.7], [0.02], [1.51]]}],
        {"cameras": [NAMED], "vehicle": {"make": "any"}},
        {"cameras": {"front": FRONT}},
        {"front": FRONT, "version": 2, "note": "measured in May"},
        [LIDAR, {"channel": "front", **NUSCENES}],
        {"cams": {"front": BEVDET}},
    ],
)
def test_every_layout_gives_the_same_camera(load, document):
    (camera,) = load(document)
    assert camera.name == "front"
    assert camera.intrinsic.tolist() == INTRINSIC
    assert camera.rotation.tolist() == FORWARD
    assert camera.translation.tolist() == TRANSLATION


def test_cameras_keep_the_order_of_the_file(load):
    assert [camera.name for camera in load({"cam2": FRONT, "cam1": FRONT})] == ["cam2", "cam1"]
    assert [camera.name for camera in load([FRONT] * 7)] == [f"#{n}" for n in range(1, 8)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_from_windows_are_read(load, encoding):
    text = json.dumps({"arrière": FRONT}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert [camera.name for camera in load(text, encoding)] == ["arrière"]


def test_a_legacy_encoding_is_refused_with_its_line(load):
    with pytest.raises(UsageError, match=r"line 2 is not UTF-8 text\. Save the file as UTF-8"):
        load(json.dumps({"arrière": FRONT}, indent=2, ensure_ascii=False), "cp1252")


def test_a_nuscenes_table_must_hold_one_scene(load):
    def scene(number):
        sensors = enumerate([LIDAR] + [NUSCENES] * 6)
        return [{"token": f"{number}-{n}", "sensor_token": f"s{n}", **sensor} for n, sensor in sensors]

    assert len(load(scene(0))) == 6
    for scenes in (2, 850):
        with pytest.raises(UsageError, match=f'several scenes: the sensor_token "s1" appears {scenes} times'):
            load([record for number in range(scenes) for record in scene(number)])


@pytest.mark.slow
def test_a_huge_or_endless_file_is_refused_under_a_cap_on_memory(probe):
    with (probe.folder / "zeros.json").open("wb") as file:
        file.truncate(1 << 40)  # sparse, and too large to be hashed before the test's time is up
    os.mkfifo(probe.folder / "fifo")
    top = """
        import resource
        from ttprobe_bevpool.calibration import load_calibration
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    """
    parameters = "return {'calib': Param(None, file=True)}"
    probe.write("a.py", source(top, parameters=parameters, requires="load_calibration(case.calib)"))
    for path, cause in (("zeros.json", "limit of 8 MiB"), ("/dev/zero", "a device"), ("fifo", "a pipe")):
        outcome = probe.run("a.py", f"calib={path}", env={"OPENBLAS_NUM_THREADS": 1})
        assert outcome.code == 2
        assert cause in outcome.stderr
    (probe.folder / "zeros.json").unlink()


@pytest.mark.parametrize("scale", [1, -1, 1.005])
def test_a_quaternion_agrees_with_its_matrix(load, scale):
    axis, angle = np.array([2, -3, 6]) / 7, 1.1
    quaternion = scale * np.array([np.cos(angle / 2), *np.sin(angle / 2) * axis])
    turned_axes = [
        v * np.cos(angle) + np.cross(axis, v) * np.sin(angle) + axis * (axis @ v) * (1 - np.cos(angle))
        for v in np.eye(3)
    ]
    rotations = quaternion, np.column_stack(turned_axes)
    first, second = load([{**FRONT, "rotation": rotation.tolist()} for rotation in rotations])
    np.testing.assert_allclose(first.rotation, second.rotation, atol=1e-12)


def test_a_rounded_matrix_is_still_a_rotation(load):
    rounded = load_calibration(None)[1].rotation.round(2).tolist()
    assert load({**FRONT, "rotation": rounded})[0].rotation.tolist() == rounded


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"translation": ...}, "'translation' is missing; it has .*rotation.* Add it as"),
        ({"intrinsic": ..., "Intrinsics": INTRINSIC}, "'intrinsic' is missing; the nearest is 'Intrinsics'"),
        ({"camera_intrinsic": INTRINSIC}, "both 'intrinsic' and 'camera_intrinsic'. Keep one"),
        ({"translation": [1, 2]}, r"'translation' has the wrong shape.* Give \[x, y, z\]"),
        ({"rotation": [0, 0, 90]}, "'rotation' has the wrong shape.*quaternion"),
        ({"intrinsic": [[1, 0, 0], [0, 1], [0, 0, 1]]}, "'intrinsic' has the wrong shape"),
        ({"translation": [1, 2, float("nan")]}, "holds NaN, which is not a finite number"),
        ({"translation": [1, 2, 10**400]}, "holds Infinity"),
        ({"translation": [1, 2, None]}, "holds null"),
        ({"translation": [1, 2, True]}, "holds true"),
        ({"translation": [1, 2, "1,5"]}, 'holds "1,5".* without quotes'),
        ({"intrinsic": [[0, 0, 816], [0, 1266, 492], [0, 0, 1]]}, "intrinsic matrix is singular. Give"),
        ({"intrinsic": np.transpose(INTRINSIC).tolist()}, "Transpose it"),
        ({"rotation": [[0, 0, 0]] * 3}, "rotation matrix is singular"),
        ({"rotation": [[2, 0, 0], [0, 1, 0], [0, 0, 1]]}, "not orthonormal"),
        ({"rotation": [[-1, 0, 0], [0, 1, 0], [0, 0, 1]]}, "reflection. Check its signs"),
        ({"rotation": [0, 0, 0, 0]}, "quaternion has length 0, not 1"),
    ],
)
def test_a_flawed_camera_is_named_with_its_file(load, change, told):
    back = {key: value for key, value in {**FRONT, **change}.items() if value is not ...}
    with pytest.raises(UsageError, match=rf"rig\.json: camera 'back': .*{told}"):
        load({"front": FRONT, "back": back})


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("\n", "the file is empty"),
        ('{\n"front": {} // ahead\n}', "not valid JSON at line 2, column 13"),
        ('{"front": {}, "front": {}}', "the key 'front' appears twice"),
        ('{"cameras": [], "cameras": []}', "the key 'cameras' appears twice"),
        ('{"front": {"rotation": 1, "rotation": 2}}', "camera 'front': the key 'rotation' appears twice"),
        ([NAMED, NAMED], "two cameras are named 'front'"),
        ({"front": FRONT, "back": None}, "camera 'back': it is null"),
        ({"cameras": []}, "it holds no camera"),
        ([LIDAR], "it holds no camera"),
        ([FRONT] * 65, "it lists 65 cameras, and the limit is 64"),
        pytest.param("[" * 900 + "]" * 900, "it is nested more than 32 deep", id="900 deep"),
        pytest.param('{"a":' * 100_000, "it is nested more than 32 deep", id="100,000 deep"),
        (6, "it holds no camera"),
    ],
)
def test_a_flawed_file_is_named(load, content, told):
    with pytest.raises(UsageError, match=rf"rig\.json: {told}"):
        load(content)


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_a_path_that_is_no_file_is_shown_the_sample(tmp_path, name):
    with pytest.raises(UsageError, match=f"{re.escape(str(tmp_path / name))}: cannot read.*synthetic_6cam"):
        load_calibration(str(tmp_path / name))
