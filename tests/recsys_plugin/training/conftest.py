import pytest
import torch

from tests.recsys_plugin.training.figures import write_labels


@pytest.fixture(autouse=True)
def one_thread():
    """These networks are so small that more threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def no_plots(request, monkeypatch):
    """Drawing takes longer than most of these runs. The command's tests keep it."""
    if request.module.__name__.rpartition(".")[2] != "test_command":
        monkeypatch.setattr("recsys_plugin.training.run.draw_plots", lambda *_: b"")


@pytest.fixture
def few(tmp_path):
    return write_labels(tmp_path, 24)


@pytest.fixture(autouse=True)
def usual_priority(monkeypatch):
    """The command lowers its process's priority for good, and here that process is pytest."""
    monkeypatch.setattr("api.cli.train.yield_the_processor", lambda: None)
