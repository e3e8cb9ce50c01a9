"""The machines that the referee knows. Each is a package with two modules:

decoder   meets code.Decoder
suite     has TRIALS, a list of request.Trial
"""

import importlib
from types import ModuleType

# The name in the table: the package, and the machine as readelf names it.
ARCHITECTURES = {
    "x86-64": ("x86_64", "Advanced Micro Devices X86-64"),
    "ARMv7": ("armhf", "ARM"),
}


def decoder_for(elf_machine: str) -> ModuleType | None:
    return next((importlib.import_module(f"referee.{package}.decoder")
                 for package, machine in ARCHITECTURES.values() if machine == elf_machine), None)


def suite_for(name: str) -> ModuleType:
    return importlib.import_module(f"referee.{ARCHITECTURES[name][0]}.suite")
