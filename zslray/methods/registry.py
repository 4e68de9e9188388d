"""Methods by name."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from zslray.errors import InputError, unknown

if TYPE_CHECKING:
    from zslray.methods.trainer import Trainer

METHODS = {
    "bivaegan": "zslray.methods.bivaegan.trainer:BiVAEGAN",
    "composition": "zslray.methods.composition.trainer:Composition",
    "dazle": "zslray.methods.composition.dazle:DAZLE",
    "eszsl": "zslray.methods.eszsl:ESZSL",
    "f-translator": "zslray.methods.ftranslator:FTranslator",
    "f-vaegan": "zslray.methods.fvaegan:FVAEGAN",
    "joint": "zslray.methods.joint:Joint",
    "prototypes": "zslray.methods.prototypes.trainer:Prototypes",
    "tf-vaegan": "zslray.methods.tfvaegan:TFVAEGAN",
}
"""Those that learn from seen classes, and so take any imported data set."""
BUILT_IN = METHODS | {"names": "zslray.labelling.names.trainer:Names"}
FINETUNING = "finetune"
KNOWN = BUILT_IN | {FINETUNING: "zslray.methods.finetuning.trainer:Finetuning"}
RUNS = {
    FINETUNING: "zslray.experiment.finetuning:FinetuningRun",
    "names": "zslray.labelling.names.run:NamesRun",
}
"""The methods whose runs end in a way of their own."""


def find_method(name: str) -> "type[Trainer[Any]]":
    """The trainer of a built-in method, or of `module:Class` from the user's own code."""
    from zslray.methods.trainer import Trainer

    if name not in KNOWN and ":" not in name:
        raise unknown("method", name, BUILT_IN)
    try:
        found = resolve_name(KNOWN.get(name, name))
    except (AttributeError, ImportError, ValueError) as error:
        raise InputError(f"Can't import {name}: {error}. Is it on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, Trainer)):
        raise InputError(f"{name} is not a subclass of zslray.Trainer.")
    return found
