"""A deployment is a system with a CPU."""

from typing import NamedTuple

from packager.systems.conditions import Conditions
from packager.systems.distributions import Distribution, clean_system
from packager.systems.platforms import Platform


class Deployment(NamedTuple):
    platform: Platform
    distribution: Distribution
    is_cpu_open: bool = False  # nobody named a CPU, so a bundle is checked on its own
    conditions: Conditions = Conditions()

    @property
    def is_named(self) -> bool:
        return self.distribution.name is not None

    def taking(self, platform: Platform) -> "Deployment | None":
        """Returns the same system with a bundle's CPU and flavor, if it can run that bundle."""
        if self.distribution.suits(platform) and (self.is_cpu_open or platform.arch == self.platform.arch):
            system = (
                self.distribution.for_cpu(platform.cpu) if platform.arch != self.platform.arch else self.distribution
            )
            return self._replace(platform=platform._replace(libc=system.libc), distribution=system, is_cpu_open=False)
        return None


def clean(platform: Platform) -> Deployment:
    return Deployment(platform, clean_system(platform))
