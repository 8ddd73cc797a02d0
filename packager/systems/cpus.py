"""The CPUs that libraries can be checked for. `platforms/systems/cpus.toml` explains the keys."""

from msgspec import structs

from packager.files.names import matches
from packager.files.resources import Table, load_data
from packager.systems.kinds import Os


class ElfFacts(Table, frozen=True, kw_only=True):
    machine: int
    is_big_endian: bool = False
    jump_slot: int
    glob_dat: int


class Cpu(Table, frozen=True, kw_only=True):
    name: str = ""
    aliases: tuple[str, ...] = ()
    in_paths: str
    debian: str
    glibc_linker: str
    elf: ElfFacts
    only_on: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    has_large_pages: bool = False
    older_models: dict[str, str] = {}

    def runs(self, os: Os, system_name: str | None = None) -> bool:
        """Tells whether an OS, or a named system, exists for this CPU."""
        return not self.only_on or (os == Os.LINUX and (system_name is None or matches(system_name, self.only_on)))


CPUS = {name: structs.replace(cpu, name=name) for name, cpu in load_data("systems/cpus.toml", dict[str, Cpu]).items()}
COMMON_CPUS = tuple(name for name, cpu in CPUS.items() if not cpu.only_on)
DEFAULT_CPU = COMMON_CPUS[0]  # that of a platform whose name has no CPU


def cpu_called(word: str) -> Cpu | None:
    return next((cpu for cpu in CPUS.values() if word.lower().replace("-", "_") in (cpu.name, *cpu.aliases)), None)
