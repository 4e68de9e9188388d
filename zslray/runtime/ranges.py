"""Ray Tune's ranges, such as `tune.loguniform`, in a search's space."""

from typing import Any

from ray.tune.search.optuna import OptunaSearch

from zslray.errors import InputError


def as_distribution(name: str, domain: Any) -> Any:
    try:
        return OptunaSearch.convert_search_space({name: domain})[name]
    except ValueError as error:
        raise InputError(f"The space, {name}: {error}.") from None
