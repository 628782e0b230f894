import json
import os
import subprocess
import sys

import pytest
import torch
from PIL import Image

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.yolo import YoloDetector
from tests.recsys_plugin.vision.generated_models import save_detector

RED = Image.new("RGB", (320, 320), "red")

# ultralytics behaves differently under pytest, so this runs in a process of its own.
FENCE_SCRIPT = """
import json, os, sys
from pathlib import Path
import torch
from PIL import Image
from recsys_plugin.vision.yolo import YoloDetector

traffic = []
watched = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname")

def refuse_traffic(event, arguments):
    if event in watched:
        traffic.append(event)
        raise OSError("no traffic in tests")

sys.addaudithook(refuse_traffic)
torch.set_num_threads(3)
open_image = Image.open
detector = YoloDetector(Path(sys.argv[1]), verified=True, config_folder=Path(sys.argv[2]), device="cpu")
found = detector.detect(Image.new("RGB", (320, 320), "red"))
from ultralytics.utils import AUTOINSTALL, ONLINE
print(json.dumps({
    "found": len(found), "threads": torch.get_num_threads(), "same_open": Image.open is open_image,
    "online": ONLINE, "installs": AUTOINSTALL, "traffic": traffic,
    "limits": [name for name in ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES") if name in os.environ],
}))
"""


def own_detector(path, device="cpu"):
    return YoloDetector(path, verified=False, config_folder=path.parent / "config", device=device)


def test_boxes_come_back_paired_and_in_the_photos_pixels(tmp_path, each_device):
    (found,) = own_detector(save_detector(tmp_path / "detector.pt"), each_device).detect(RED)
    assert found.body == (0, 0, 320, 320)
    assert found.face == pytest.approx((30, 30, 70, 70), abs=1)


def test_red_and_blue_are_not_swapped(tmp_path):
    assert own_detector(save_detector(tmp_path / "detector.pt")).detect(Image.new("RGB", (320, 320), "blue")) == []


def test_a_detector_of_other_classes_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="two classes"):
        own_detector(save_detector(tmp_path / "detector.pt", names=("face", "person"))).detect(RED)


def test_a_shops_own_detector_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save_detector(tmp_path / "detector.pt")
    torch.save({"model": MakesAFolder()}, tmp_path / "detector.pt")
    with pytest.raises(InvalidInputError, match="more than a YOLO network"):
        own_detector(tmp_path / "detector.pt").detect(RED)
    assert not (tmp_path / "ran").exists()


def test_ultralytics_is_fenced_in(tmp_path):
    (home := tmp_path / "user").mkdir()
    run = subprocess.run(
        [sys.executable, "-c", FENCE_SCRIPT, save_detector(tmp_path / "detector.pt"), tmp_path / "ours"],
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
        cwd=home,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == {
        "found": 1,
        "threads": 3,
        "same_open": True,
        "online": False,
        "installs": False,
        "traffic": [],
        "limits": [],
    }
    assert list(home.iterdir()) == []
    assert list((tmp_path / "ours").rglob("settings.json"))
