"""An agent's whole state as plain data, and its layout in a file."""

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from riskts._checks import count, floats
from riskts.arms import check_labels
from riskts.rows import COLUMNS, Rows, new_table
from riskts.rows.labels import labels_from_json, labels_to_json
from riskts.rows.table import MOST_REWARDS
from riskts.storage.files import PathLike
from riskts.storage.netcdf import read_dataset, write_dataset

# A file names its bit generator, and may name only these.
_BIT_GENERATORS = {
    kind.__name__: kind
    for kind in (
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.MT19937,
        np.random.Philox,
        np.random.SFC64,
    )
}
_LONGEST_BUFFER = 624


class State(NamedTuple):
    rows: Rows
    horizon: int | None
    random_state: Any


class Record:
    """What an agent that release 0.1.0 pickled names in place of a `State`."""

    def __new__(cls, labels: Any, horizon: Any, actions: Any, rewards: Any, state: Any) -> Any:
        return State(Rows(new_table(actions, rewards), labels), horizon, state)


def write_record(record: State, path: PathLike) -> None:
    # JSON holds what netCDF's attributes cannot: None, 128-bit integers and any text at all.
    rows = record.rows.trimmed()
    settings = {"labels": rows.arms, "horizon": record.horizon, "random_state": record.random_state}
    attrs = {name: json.dumps(x, default=np.ndarray.tolist) for name, x in settings.items()}
    columns = {
        "action": ("step", rows.table["arm"].astype(np.int64)),
        "reward": ("step", rows.table["reward"]),
    }
    for name, labels in rows.used.items():
        columns[name] = ("step", rows.table[name])
        if COLUMNS[name].labelled:
            attrs[f"{name}_labels"] = labels_to_json(labels)
    # Version 1 knows no optional column, and its readers would drop one in silence.
    write_dataset(xr.Dataset(columns, attrs=attrs), path, "agent", version=2 if rows.used else 1)


def read_record(path: PathLike) -> State:
    dataset = read_dataset(path, "agent")
    try:
        labels = check_labels(json.loads(dataset.attrs["labels"]))
        horizon = json.loads(dataset.attrs["horizon"])
        return State(
            _read_rows(dataset, labels),
            None if horizon is None else count("horizon", horizon),
            json.loads(dataset.attrs["random_state"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged agent file: {error!r}") from error


def _read_rows(dataset: xr.Dataset, arms: tuple[Any, ...]) -> Rows:
    if unknown := set(map(str, dataset.data_vars)) - {"action", "reward", *COLUMNS}:
        raise ValueError(f"it has the unknown columns {sorted(unknown)}")

    def whole_numbers(name: str, end: int) -> Any:
        values = floats(name, dataset[name].transpose("step").values)
        if not ((values >= 0) & (values < end) & (values == np.floor(values))).all():
            raise ValueError(f"each {name} must be a whole number from 0 to {end - 1}")
        return values

    columns, used = {}, dict[str, list[Any]]()
    for name, column in COLUMNS.items():
        if name in dataset:
            used[name] = (
                labels_from_json(dataset.attrs[f"{name}_labels"]) if column.labelled else []
            )
            columns[name] = whole_numbers(
                name, len(used[name]) if column.labelled else MOST_REWARDS + 1
            )
    rewards = floats("reward", dataset["reward"].transpose("step").values)
    return Rows(new_table(whole_numbers("action", len(arms)), rewards, **columns), arms, used)


def resume_stream(random_state: Any) -> np.random.Generator:
    try:
        bit_generator = _BIT_GENERATORS[random_state["bit_generator"]]()
        # NumPy would take these two on trust, and read past its buffers.
        cursors = random_state["state"].get("pos", 0), random_state.get("buffer_pos", 0)
        if not all(0 <= cursor <= _LONGEST_BUFFER for cursor in cursors):
            raise ValueError("a position is out of range")
        bit_generator.state = random_state
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(
            f"the saved random state is not one of NumPy's bit generators ({error!r}); "
            "pass rng= to start a new stream"
        ) from error
    return np.random.Generator(bit_generator)
