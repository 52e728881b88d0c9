"""From a path to delimited text. Parquet goes the same way, so that one set of rules finds the data."""

from pathlib import Path

import polars as pl

from eigentilt.errors import InputError

PARQUET = ".parquet"


def parquet_frame(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:  # given a name, Polars would take it for a pattern or an address
        return pl.read_parquet(file)


def text_of(path: Path, encoding: str) -> str:
    try:
        if path.suffix.lower() == PARQUET:
            return parquet_frame(path).cast({pl.Float32: pl.Float64}).write_csv()
        # A letter in another encoding can only spoil a label: every digit is read either way.
        text = path.read_text(encoding, errors="replace").removeprefix("\ufeff")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"it is not a flat Parquet table ({str(error).splitlines()[0]}).") from error
    except OSError as error:
        raise InputError(f"can't be read ({error.strerror}).") from error
    except LookupError as error:
        raise InputError(f'"{encoding}" is not a known encoding.') from error
    except UnicodeError as error:
        raise InputError(
            f"it is not {encoding} text ({error}). Try --encoding utf-16-le, or none."
        ) from error
    if "\0" in text:
        raise InputError(
            f"it is not {encoding} text. Save a workbook or an archive as CSV; "
            "for Unicode text from Excel, pass --encoding utf-16."
        )
    return text
