"""What a model's inputs and outputs mean."""

from pydantic import BaseModel, ConfigDict

from zslray.data.dataset import Source


class Schema(BaseModel):
    """A model's classes and features. The seen classes come first."""

    model_config = ConfigDict(frozen=True)

    classes: tuple[str, ...]
    seen_count: int
    attributes: tuple[str, ...]
    feature_shape: tuple[int, ...]
    """One sample's: (d,) when pooled, (r, d) for regions."""
    source: Source

    @property
    def seen(self) -> slice:
        return slice(0, self.seen_count)

    @property
    def unseen(self) -> slice:
        return slice(self.seen_count, len(self.classes))
