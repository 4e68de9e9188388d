"""The settings that every method has, and how users' values become a config."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from zslray.errors import InputError, unknown

Recipes = Mapping[str, Mapping[str, Any]]


class Config(BaseModel):
    """A method's settings. The docstring under each is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    before_added: ClassVar[Mapping[str, Any]] = {"shots": 0}
    """For a setting that a release lacked, the value that gives that release's behaviour."""

    pool: Literal["auto", "unseen", "mixed", "none"] = "auto"
    """What the pool holds; auto is every sample that you could have without its label."""
    margin: float | Literal["auto"] = "auto"
    """Added to the unseen classes' scores and taken from the seen ones'; auto fits it."""
    shots: NonNegativeInt = 0
    """Held-out samples of each unseen class that are given with their labels, and not scored."""
    eval_every: PositiveInt = 5
    """Rounds between two scorings of a validation run."""
    checkpoint_seconds: float = Field(30.0, ge=0)
    """The least time between two checkpoints."""

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Validate settings, which may be text, and name the first mistake."""
        for name in settings:
            if name not in cls.model_fields:
                raise unknown("setting", str(name), cls.model_fields)
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            mistake = error.errors()[0]
            reason = mistake["msg"].removeprefix("Value error, ")
            if mistake["loc"]:
                reason = f"The setting {mistake['loc'][0]} can't be {mistake['input']!r}. {reason}"
            raise InputError(f"{reason.rstrip('.')}.") from None

    @classmethod
    def parse_stored(cls, settings: Mapping[str, Any]) -> Self:
        """Settings that a run or a model recorded, perhaps before some of today's existed."""
        return cls.parse(cls.with_added(settings))

    @classmethod
    def with_added(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        declared = (vars(base).get("before_added", {}) for base in reversed(cls.__mro__))
        return {name: value for values in (*declared, settings) for name, value in values.items()}

    def margin_or(self, unfitted: float) -> float:
        return unfitted if self.margin == "auto" else self.margin

    @property
    def uses_pool(self) -> bool:
        """Whether the method, so configured, learns from unlabelled samples."""
        return False

    @property
    def given_prior(self) -> str | None:
        """`oracle` or a file's path, when the pool's class shares come from outside."""
        return None
