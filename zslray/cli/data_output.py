"""A data set, described for the terminal."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from zslray.cli.output import print_json

if TYPE_CHECKING:
    from zslray.workflows.data import DataInfo


def features_of(info: "DataInfo") -> str:
    kinds = [kind for kind in ("pooled", "regions", "pixels") if kind in info.shapes]
    return ", ".join(f"{kind} {'×'.join(map(str, info.shapes[kind][1:]))}" for kind in kinds)


def print_info(info: "DataInfo", json: bool) -> None:
    if json:
        understood = {"understood": list(map(asdict, info.understood))} if info.understood else {}
        return print_json(info.to_json() | understood)
    source, skew = info.source, info.skew
    lines = {
        "name": info.name,
        "classes": ", ".join(f"{count:,} {group}" for group, count in info.classes.items()),
        "samples": ", ".join(
            f"{count:,} {split}" for split, count in info.samples.items() if count
        ),
        "features": features_of(info),
        "attributes": info.shapes["class_vectors"][1],
        "backbone": "@".join(filter(None, (source.backbone, (source.revision or "")[:8]))),
        "text encoder": source.text_encoder,
        "skew": skew and ", ".join(f"{k} {v:.10g}" for k, v in skew.stated().items()),
        "origin": ", ".join(info.origin.values()),
        "fingerprint": info.fingerprint,
    }
    for label, value in lines.items():
        if value:
            print(f"{label:<14}{value}")
