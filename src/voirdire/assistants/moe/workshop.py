"""Loads the base once, and trains each adapter that the folder still lacks."""

import math
import os
import sys
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from msgspec import structs
from tqdm import tqdm

from voirdire.assistants.moe.examples import Course, Teacher, drills
from voirdire.assistants.moe.folder import CONTROL, DRILLED, MANIFEST, SHARED, SINGLE, Manifest, write_json
from voirdire.assistants.moe.learner import Learner
from voirdire.assistants.moe.memory import Memory
from voirdire.assistants.moe.preparing import Material
from voirdire.assistants.moe.schedule import teach
from voirdire.errors import InputError, VoirdireError
from voirdire.models.local.hardware import is_out_of_memory, pick_device
from voirdire.models.local.loading import load, quiet
from voirdire.models.local.weights import Weights, download, folder_digest

_THEN = "; then "
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| step {n:,}/{total:,}, {remaining} left{postfix}"


class Workshop:
    """This process's part in a training: the only one, or one of those of `accelerate launch`."""

    def __init__(self, weights: Weights, rank: int) -> None:
        """Raises InputError if the base cannot fit in memory."""
        device = pick_device(weights.device)
        self._processes = PartialState(cpu=device.type == "cpu")
        self._device = self._processes.device if self._processes.num_processes > 1 else device
        self._weights = weights
        with quiet():
            self._memory = Memory(weights, rank, self._device, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        self._memory.must_recompute(0)

    @property
    def leads(self) -> bool:
        """Only the leading process reads and writes the folder, so machines need not share a disk."""
        return bool(self._processes.is_main_process)

    def from_leader(self, value: Any) -> Any:
        return broadcast_object_list([value])[0]

    def leave(self) -> None:
        self._processes.wait_for_everyone()
        self._processes.destroy_process_group()

    def train(self, material: Material, manifest: Manifest, folder: Path, progress: bool) -> None:
        """Bring the folder and `manifest` to their finished state."""
        try:
            self._train(material, manifest, folder, progress)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise VoirdireError(
                f"{self._device} ran out of memory. Free some, and the same command goes on."
            ) from None

    def _train(self, material: Material, manifest: Manifest, folder: Path, progress: bool) -> None:
        recipe, base = manifest.recipe, manifest.base
        with quiet():
            model, tokenizer = load(self._weights, download(self._weights), self._device)
        teacher = Teacher(model, tokenizer, recipe, material.given_away())
        lengths = {q.id: teacher.length(q) for q in material.parts.training + material.parts.validation}
        courses = _courses(material, manifest, {name for name, length in lengths.items() if length})
        if self._memory.must_recompute(max(filter(None, lengths.values()))):
            model.activation_checkpointing_enable()
        manifest.has_thinking_switch = teacher.has_switch
        manifest.too_long = sum(length is None for length in lengths.values())
        # A training may go on elsewhere, or in another precision, and the card must say so.
        used = manifest.hardware.split(_THEN) if manifest.adapters else []
        manifest.hardware = _THEN.join(dict.fromkeys([*used, self._hardware()]))
        learner = Learner(model, recipe, self._processes)
        bar = _Bar(sum(course.steps * len(course.epochs) for course in courses), progress and self.leads)
        with bar.shown:
            for course in courses:
                if course.name not in manifest.adapters:
                    place, checkpoint = folder / course.name, folder / f"{course.name}.checkpoint.safetensors"
                    bar.name = course.name
                    start = learner.read(folder / course.after) if course.after and self.leads else None
                    learner.start_from(self.from_leader(start))
                    record = teach(course, learner, teacher, recipe, self._processes, checkpoint, bar.at)
                    if self.leads:
                        learner.save(place, base.source, base.version if base.on_hub else None)
                        manifest.adapters[course.name] = structs.replace(record, digest=folder_digest(place))
                        write_json(folder / MANIFEST, manifest)
                        checkpoint.unlink()
                bar.before += course.steps * len(course.epochs)

    def _hardware(self) -> str:
        device, count = self._device, self._processes.num_processes
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        threads = f" with {torch.get_num_threads()} thread(s)" if device.type == "cpu" else ""
        return f"{count} process(es) on {name}{threads}, in {self._weights.dtype}"


class _Bar:
    """One bar for all adapters. In a log it writes a line a minute."""

    def __init__(self, steps: int, shown: bool) -> None:
        self.name, self.before = "", 0
        self.shown = tqdm(
            desc="training",
            total=steps,
            bar_format=_FORMAT,
            disable=not shown,
            mininterval=0.2 if sys.stderr.isatty() else 60,
            maxinterval=120,
            miniters=1,
            smoothing=0.05,
        )

    def at(self, step: int, loss: str) -> None:
        self.shown.set_postfix_str(f"{self.name} {loss}".strip(), refresh=False)
        if loss:
            self.shown.update()
        elif not self.shown.disable:  # Steps of an earlier command must not count toward the speed.
            earlier = self.before + step - self.shown.n
            self.shown.n += earlier
            self.shown.last_print_n += earlier


def _courses(material: Material, manifest: Manifest, fitting: set[str]) -> list[Course]:
    training, validation = ([q for q in part if q.id in fitting] for part in material.parts[:2])
    to_learn, to_check = material.by_route(training), material.by_route(validation)
    if empty := manifest.experts.keys() - to_learn.keys():
        raise InputError(
            f"No training question with {material.column}={min(empty)} leaves room for its answer in the "
            "base's context. Shorten them, or choose a base with a longer context."
        )
    recipe = manifest.recipe
    parting, end = recipe.shared_epochs, recipe.shared_epochs + recipe.epochs
    drill = drills(training, recipe.drills, recipe.seed)
    first = DRILLED if drill else None
    second = SHARED if parting else first
    experts = []
    for route, name in manifest.experts.items():
        steps = math.ceil(len(to_learn[route]) / recipe.batch)
        experts.append(
            Course(name, to_learn[route], to_check.get(route, []), steps, range(parting, end), second)
        )
    steps = sum(course.steps for course in experts)
    courses = [
        Course(DRILLED, drill, [], math.ceil(len(drill) / recipe.batch), range(1), blind=True),
        Course(SHARED, training, validation, steps, range(parting), first),
        *experts,
        Course(SINGLE, training, validation, steps, range(parting, end), second),
        Course(CONTROL, training, validation, steps, range(end), first, blind=True),
    ]
    return [course for course in courses if course.epochs and course.steps]
