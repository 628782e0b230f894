"""The one loop: it calls each stage's step, validates, and saves what a resumed run needs."""

import io
import math
import pickle
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.export.files import writing
from recsys_plugin.training.loading import Shuffled
from recsys_plugin.training.progress import Epoch
from recsys_plugin.training.stages import Course, Stage
from recsys_plugin.training.validation import validate
from recsys_plugin.vision.device import usable_cores
from recsys_plugin.vision.framing import Framing

_WARM_UP_SHARE = 0.05
_MAX_GRADIENT_NORM = 2.0
_MAX_LOADING_PROCESSES = 8


class Loop:
    """`fingerprint` names the options and examples, so that only the same run takes up what `resume_file` holds."""

    def __init__(self, course: Course, resume_file: Path, fingerprint: str) -> None:
        self._course, self._resume_file, self._fingerprint = course, resume_file, fingerprint
        self._precision = _lower_precision(course.device)
        self._scaler = torch.amp.GradScaler(course.device.type, enabled=self._precision is torch.float16)
        self._saved = self._read_saved()
        self.history = [Epoch(*values) for values in self._saved.get("history", ())]

    def run(self, stages: Iterable[Stage]) -> Stage:
        """Train every stage in turn, and give the last."""
        if self.history:
            last = self.history[-1]
            self._course.loader.watcher.noticed(f"Resuming after epoch {last.number} of the stage {last.stage}.")
        torch.manual_seed(self._course.options.seed)
        for number, stage in enumerate(stages):
            if number >= self._saved.get("stage", 0):
                self._train(number, stage)
            torch.manual_seed(self._course.options.seed)  # the next stage starts alike, whether or not this one ran
        return stage

    def _train(self, number: int, stage: Stage) -> None:
        course = self._course
        modules = nn.ModuleList([stage.network, *stage.companions]).to(course.device)
        holders: list[Any] = [modules, self._scaler, *stage.optimizers]
        if number == self._saved.get("stage"):
            for holder, state in zip(holders, self._saved["states"], strict=True):
                holder.load_state_dict(state)
        done = sum(epoch.stage == stage.name for epoch in self.history)
        for epoch in range(done, course.options.epochs or stage.epochs):
            modules.train()
            for module in stage.frozen:
                module.eval()
            loss = self._pass(stage, epoch, seed=(course.options.seed, number, epoch))
            stage.after_epoch()
            report, _ = validate(course, stage, [Framing()])
            error = report.age_error.years if report.age_error else math.nan
            if not math.isfinite(loss + error):
                self._resume_file.unlink(missing_ok=True)
                raise InvalidInputError(f"Training diverged in the stage {stage.name}. Lower --learning-rate.")
            gender = report.gender.value if report.gender else None
            self.history.append(Epoch(stage.name, epoch + 1, loss, error, gender))
            self._save(number, holders)
            course.loader.watcher.finished(self.history[-1])

    def _pass(self, stage: Stage, epoch: int, seed: tuple[int, ...]) -> float:
        """One epoch's mean loss."""
        course, device = self._course, self._course.device
        epochs = course.options.epochs or stage.epochs
        batches = Shuffled(course.data(stage.description)[0], course.options.batch_size or stage.batch_size, seed)
        # On a CPU every core is already busy with the network.
        processes = min(usable_cores() - 1, _MAX_LOADING_PROCESSES) if device.type == "cuda" else 0
        start_method = "fork" if processes else None  # the others would copy every crop to each process
        loader = torch.utils.data.DataLoader(batches, None, num_workers=processes, multiprocessing_context=start_method)
        torch.manual_seed(hash(seed))
        total = torch.zeros((), device=device)
        for done, batch in enumerate(loader, epoch * len(batches) + 1):
            for group in (group for optimizer in stage.optimizers for group in optimizer.param_groups):
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * _pace((done - 0.5) / (epochs * len(batches)))
            # A step may change weights that it uses again, so their casts must not be cached.
            with torch.autocast(device.type, self._precision, self._precision is not None, cache_enabled=False):
                total += stage.step(batch.to(device), self._descend).detach()
            self._scaler.update()
            course.loader.watcher.advanced(f"Training {stage.name}", done, epochs * len(batches))
        return round(total.item() / len(batches), 4)

    def _descend(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        trained = [each for group in optimizer.param_groups for each in group["params"]]
        with torch.autocast(self._course.device.type, enabled=False):
            optimizer.zero_grad()
            torch.autograd.backward(self._scaler.scale(loss), inputs=trained)
            self._scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(trained, _MAX_GRADIENT_NORM)
            self._scaler.step(optimizer)

    def _save(self, stage: int, holders: list[Any]) -> None:
        history, states = [astuple(each) for each in self.history], [each.state_dict() for each in holders]
        content = io.BytesIO()
        torch.save({"fingerprint": self._fingerprint, "stage": stage, "history": history, "states": states}, content)
        with writing(self._resume_file) as file:
            file.buffer.write(content.getbuffer())

    def _read_saved(self) -> dict[str, Any]:
        if not self._resume_file.exists():
            return {}
        try:
            saved: dict[str, Any] = torch.load(self._resume_file, map_location="cpu", weights_only=True)
            if saved["fingerprint"] == self._fingerprint:
                return saved
        except pickle.UnpicklingError, OSError, EOFError, LookupError, RuntimeError, TypeError:
            raise InvalidInputError(f"{self._resume_file} is damaged. Start afresh with --restart.") from None
        raise ConflictError(
            f"{self._resume_file} holds an unfinished run with other options, labels or photos. "
            "Repeat its command to finish it, or discard it with --restart."
        )


def _pace(progress: float) -> float:
    """The share of the peak learning rate: a short climb, then half a cosine."""
    return min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)


def _lower_precision(device: torch.device) -> torch.dtype | None:
    """What mixed precision uses, where the hardware has it."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else None
