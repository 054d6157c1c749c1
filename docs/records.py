"""Has the reference show a `@record` as the dataclass that it is, with its public defaults."""

import griffe


class Records(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        for decorator in cls.decorators:
            if decorator.callable_path == "prosf_jax._pytree.record":
                decorator.value = griffe.ExprName("dataclasses.dataclass")
                for name in [name for name in cls.members if name.startswith("_")]:
                    if cls.members[name].is_attribute:
                        del cls.members[name]
