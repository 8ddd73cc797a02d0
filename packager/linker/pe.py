"""Windows' `LoadLibrary`, as HotSpot calls it: the DLL's own folder is not searched."""

from packager.binary import Import, Library, Need
from packager.linker.graph import Edge, Graph, Unbound
from packager.linker.process import Process, beside
from packager.systems import matches

MAX_FORWARDS = 32


class PeProcess(Process):
    def _manifest_owner(self, library: Library | None) -> Library | None:
        """A DLL without a manifest is loaded under that of the DLL that needs it."""
        while library and library.siblings is None:
            library = self.loaded.get(library)
        return library

    def _is_system(self, need: Need) -> bool:
        optional = (*self.system.delay_only_patterns, *self.system.ignored_delay_loads)
        return self.system.provides(need.name) or (need.kind == "delay" and matches(need.name, optional))

    def _by_manifest(self, library: Library) -> bool:
        owner = self._manifest_owner(self.loaded.get(library))
        return bool(owner and library.name.lower() in (owner.siblings or ()))

    def resolve(self, source: Library, need: Need) -> Edge:
        name = need.name.lower()
        # A manifest is in force while its DLL loads, and not at a later call.
        owner = self._manifest_owner(source) if need.kind in ("link", "forward") else None
        if owner and name in (owner.siblings or ()):
            target = self.files.at(beside(owner, need.name))
            return self.found(source, need, target) if target else self.not_found(source, need)
        if target := self.names.get(name):
            if self._by_manifest(target):
                self.notes.append(target.name)
            return self.found(source, need, target)
        if source.searches_own_folder and need.kind == "link":
            target = self.files.at(beside(source, need.name))
        if target or self._is_system(need):
            return self.found(source, need, target)
        return self.not_found(source, need)

    def load(self, library: Library, parent: Library | None) -> None:
        if not self.admit(library, parent):
            return
        self.names.setdefault(library.name.lower(), library)
        for need in library.needs:  # depth first
            if need.kind == "link":
                self._import(library, need)

    def _import(self, source: Library, need: Need) -> None:
        if provider := self.follow(source, need):
            self.load(provider, source)
            for symbol in source.imports:
                if symbol.library == need.name:
                    self._bind(source, symbol, provider)

    def _bind(self, source: Library, symbol: Import, provider: Library) -> None:
        for _ in range(MAX_FORWARDS):
            if symbol.name not in provider.exports:
                break
            if symbol.name not in provider.forwarders:
                return
            symbol = provider.forwarders[symbol.name]
            target = self.follow(source, Need(symbol.library, "forward"))
            if target is None:
                return
            self.load(target, source)
            provider = target
        self.unbound.append(Unbound(source, symbol))

    def finish(self) -> Graph:
        done = set[Library]()
        while waiting := [library for library in self.loaded if library not in done]:
            done.update(waiting)
            for library in waiting:
                for need in library.needs:
                    if need.kind == "delay":
                        self._import(library, need)
        if self.notes:
            names = ", ".join(sorted(set(self.notes)))
            self.notes = [
                f"Asked for by bare name after a manifest has loaded them: {names}. Wine 8 finds such DLLs; "
                "Windows may not, so check there, or load the manifest's load_order by path."
            ]
        return super().finish()
