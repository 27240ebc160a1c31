"""Settings of a double. A tuple lists the choices, the default first; any other value is a default."""

from .routing import Refusal


class Switches:
    def __init__(self, specs):
        self._specs = specs
        vars(self).update({name: spec[0] if isinstance(spec, tuple) else spec for name, spec in specs.items()})

    def values(self):
        return {name: getattr(self, name) for name in self._specs}

    def set(self, name, value):
        if name not in self._specs:
            raise Refusal(400, f"no switch is called {name}")
        spec = self._specs[name]
        if value == {}:  # Lua has one spelling for the empty list and the empty map.
            value = []
        if not (value in spec if isinstance(spec, tuple) else type(value) is type(spec)):
            raise Refusal(400, f"switch {name} takes a value like {spec!r}, not {value!r}")
        setattr(self, name, value)
