"""Makes the reference show a `@record` as the dataclass that it is, without its private fields."""

import griffe


class Records(griffe.Extension):
    def on_class_members(self, *, cls: griffe.Class, **_: object) -> None:
        for decorator in cls.decorators:
            if decorator.callable_path == "prosf_jax._pytree.record":
                decorator.value = griffe.ExprName("dataclasses.dataclass")
                _drop_private_fields(cls)


def _drop_private_fields(cls: griffe.Class) -> None:
    for name, member in list(cls.members.items()):
        if name.startswith("_") and member.is_attribute:
            del cls.members[name]
