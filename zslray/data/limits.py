"""How much an import takes, set far above the benchmarks. docs/tables.md lists these."""

from zslray.errors import InputError

LIMITS = {
    "classes": 100_000,
    "attributes": 20_000,
    "samples": 10_000_000,
    "columns": 100_000,
    "cells": 1_000_000_000,
    "characters in a text": 10_000_000,
    "bytes of text": 16_000_000_000,
    "bytes of unpacked workbook": 1_000_000_000,
    "bytes of archive": 20_000_000_000,
}


def check_limit(where: object, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{where} has more than {LIMITS[what]:,} {what}, which is zslray's limit.")
