"""A project: a folder with a model, its build.py, and FINN's working folders."""

import os
import runpy
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import Template
from typing import Any

import click

SHELL_FLOWS = {"alveo": "VITIS_ALVEO", "zynq": "VIVADO_ZYNQ"}
WORKING_FOLDERS = {
    "FINN_HOST_BUILD_DIR": "FINN_TMP",
    "SINGULARITY_CACHEDIR": "SINGULARITY_CACHE",
    "SINGULARITY_TMPDIR": "SINGULARITY_TMP",
}


class Refused(click.ClickException):
    exit_code = 2


def dependency_folder() -> Path:
    return Path(os.environ.get("FINN_DEPS") or Path.home() / ".finn/deps").absolute()


@dataclass
class Project:
    folder: Path

    @classmethod
    def create(
        cls, model: Path, folder: Path, shell_flow: str, **settings: str | None
    ) -> "Project":
        import onnx
        from google.protobuf.message import DecodeError

        try:
            loaded = onnx.load(model)
        except DecodeError:
            loaded = None
        if not (loaded and loaded.graph.node):
            raise Refused(f"{model} is not an ONNX model")
        template = Template(Path(__file__).with_name("build.py.template").read_text())
        literals = {key: repr(value) for key, value in settings.items()}
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            raise Refused(
                f"{folder} exists already; remove it, or choose another --folder"
            ) from None
        try:
            # Saved, not copied, so that weights in files beside the model come along.
            onnx.save(loaded, folder / "model.onnx")
            text = template.substitute(literals, shell_flow=SHELL_FLOWS[shell_flow])
            (folder / "build.py").write_text(text)
        except BaseException:
            shutil.rmtree(folder)
            raise
        return cls(folder)

    @classmethod
    def open(cls, folder: Path) -> "Project":
        if not (folder / "build.py").is_file():
            raise Refused(f"{folder} has no build.py; make a project with `finn-project create`")
        return cls(folder.absolute())

    def working_folders(self) -> dict[str, str]:
        """By their variables. One that the user has set stays."""
        folders = {
            variable: os.path.abspath(os.environ.get(variable) or self.folder / name)
            for variable, name in WORKING_FOLDERS.items()
        }
        for folder in folders.values():
            os.makedirs(folder, exist_ok=True)
        return folders

    @cached_property
    def _definitions(self) -> dict[str, Any]:
        # FINN takes its settings from these, in its worker processes too.
        os.environ["FINN_BUILD_DIR"] = self.working_folders()["FINN_HOST_BUILD_DIR"]
        os.environ["FINN_DEPS"] = str(dependency_folder())
        os.chdir(self.folder)
        definitions = runpy.run_path("build.py")
        if not {"config", "model_file"} <= definitions.keys():
            raise Refused(f"{self.folder}/build.py must define `config` and `model_file`")
        definitions["config"].output_dir = str(self.folder / definitions["config"].output_dir)
        return definitions

    @property
    def config(self) -> Any:
        return self._definitions["config"]

    @property
    def model(self) -> Path:
        return self.folder / str(self._definitions["model_file"])
