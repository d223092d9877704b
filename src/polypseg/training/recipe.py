"""Recipes: everything that decides how a model is trained, as a typed TOML file."""

import copy
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from polypseg.errors import UsageError
from polypseg.files import read_text
from polypseg.model_info import ModelInfo
from polypseg.networks.base import NetworkSettings, Settings
from polypseg.networks.registry import parse_settings
from polypseg.own_code import names_code
from polypseg.training.pasting import LARGEST_PATCH

RECIPE_FOLDER = Path(__file__).parents[1] / "recipes"

S = TypeVar("S", bound=Settings)
RecipeSource = str | Path | Mapping[str, Any]
# Values by dotted key, or `KEY=VALUE` texts.
Changes = Mapping[str, Any] | Sequence[str]
Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=56, le=2048)]


class Optimizer(Settings):
    rate: PositiveFloat = 1e-4
    backbone_rate: PositiveFloat | None = None
    layer_decay: Share = 1.0
    frozen_blocks: NonNegativeInt = 0
    weight_decay: NonNegativeFloat = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.0
    clip: PositiveFloat | None = None
    averaging: Share = 0.0


class Augmentation(Settings):
    flips: bool = True
    rotation: NonNegativeFloat = 0.0
    quarter_turns: Share = 0.0
    zoom: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    close_ups: Share = 0.0
    shift: Share = 0.0
    aspect: Share = 0.0
    warp: Share = 0.0
    colour: Share = 0.0
    paste: Share = 0.0
    paste_beside: Share = 0.0
    smallest_paste: Annotated[float, Field(gt=0, le=LARGEST_PATCH)] = 0.09


class Artefacts(Settings):
    """The share of frames that get each."""

    glare: Share = 0.0
    motion_blur: Share = 0.0
    defocus: Share = 0.0
    colour_fringes: Share = 0.0
    darkness: Share = 0.0
    guide_box: Share = 0.0
    compression: Share = 0.0


class Sampling(Settings):
    polyp_free: Annotated[float, Field(ge=0, lt=1)] | None = None
    small_polyps: Share = 0.0
    hard_negatives: NonNegativeFloat = 0.0
    hard_polyps: NonNegativeFloat = 0.0
    datasets: dict[str, PositiveFloat] = Field(default_factory=dict)


class Validation(Settings):
    share: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    whole: tuple[str, ...] = ()
    times: PositiveInt = 10
    keep: Literal["last", "best"] = "last"
    hit_rate: Annotated[float, Field(gt=0, le=1)] = 0.98


class Recipe(Settings):
    """docs/training.md describes each key."""

    network: NetworkSettings
    backbone_weights: str = "pretrained"
    size: Side
    # (share of the run, input size) for the cheaper phases that come first.
    early_sizes: tuple[tuple[Share, Side], ...] = ()
    crop_to_view: bool = True
    batch: PositiveInt
    epochs: PositiveFloat
    minutes: PositiveFloat | None = None
    loss: Literal["bce_iou", "weighted_bce_dice", "weighted_bce_iou"] = "bce_iou"
    presence_loss: NonNegativeFloat = 0.0
    stray_loss: NonNegativeFloat = 0.0
    miss_loss: NonNegativeFloat = 0.0
    anchor_loss: NonNegativeFloat = 0.0
    teacher: str | None = None
    teacher_loss: PositiveFloat = 2.0
    teacher_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    precision: Literal["auto", "bf16", "float32"] = "auto"
    seed: NonNegativeInt = 0
    terms: str = "The terms of its training data apply."
    optimizer: Optimizer = Optimizer()
    augmentation: Augmentation = Augmentation()
    artefacts: Artefacts = Artefacts()
    sampling: Sampling = Sampling()
    validation: Validation = Validation()

    @field_validator("network", mode="plain")
    @classmethod
    def _typed_network(cls, table: Any) -> NetworkSettings:
        if not isinstance(table, Mapping):
            raise ValueError("it must be a table with an architecture")
        return parse_settings(table)

    @field_serializer("network")
    def _whole_network(self, network: NetworkSettings) -> dict[str, Any]:
        return network.model_dump(mode="json")

    @model_validator(mode="after")
    def _ends_at_full_size(self) -> Self:
        if sum(share for share, _ in self.early_sizes) >= 1:
            raise ValueError("the shares of early_sizes must add up to less than 1")
        return self

    def size_at(self, progress: float) -> int:
        """The input size when `progress`, from 0 to 1, of the run is done."""
        for share, size in self.early_sizes:
            if progress < share:
                return size
            progress -= share
        return self.size


def read_toml(source: str | Path, built_in: Path) -> dict[str, Any]:
    """The file `source`, or the one of that name in the folder `built_in`."""
    names = sorted(path.stem for path in built_in.glob("*.toml"))
    path = built_in / f"{source}.toml" if source in names else Path(source)
    if not path.is_file():
        raise UsageError(f"{source} is neither a file nor a built-in name ({', '.join(names)}).")
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{source} is not valid TOML: {error}.") from None


def validated(kind: type[S], table: Mapping[str, Any], source: object) -> S:
    """`table` as settings, or an error that names each wrong key."""
    try:
        return kind.from_table(table)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: "
            + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise UsageError(f"In {source}: {'; '.join(faults)}.") from None


def is_built_in(source: RecipeSource) -> bool:
    return isinstance(source, str) and source in {path.stem for path in RECIPE_FOLDER.glob("*.toml")}


def load_recipe(source: RecipeSource, changes: Changes = (), start: ModelInfo | None = None) -> Recipe:
    """A built-in recipe, a TOML file or a table, after the changes. A `start` model fixes network and framing."""
    return changed_recipe(*_table_and_name(source), changes, start)


def own_network(source: RecipeSource, changes: Changes = ()) -> NetworkSettings | None:
    """The network of the user's own that their recipe names, if it names one."""
    table, _ = _table_and_name(source)
    _apply(table, changes)
    network = table.get("network")
    return parse_settings(network) if isinstance(network, dict) and names_code(network.get("architecture")) else None


def _table_and_name(source: RecipeSource) -> tuple[dict[str, Any], object]:
    if isinstance(source, Mapping):
        return copy.deepcopy(dict(source)), "the recipe"
    return read_toml(source, RECIPE_FOLDER), source


def changed_recipe(table: dict[str, Any], source: object, changes: Changes, start: ModelInfo | None = None) -> Recipe:
    """`load_recipe` for a table that is already read. `source` names it in messages."""
    if start:
        table |= {"network": dict(start.network), "size": start.size, "crop_to_view": start.crop_to_view}
    elif "network" not in table:
        raise UsageError(f"{source} names no network. Pass --from MODEL, such as --from accurate.")
    _apply(table, changes)
    recipe = validated(Recipe, table, source)
    if start and (recipe.network, recipe.size) != (parse_settings(start.network), start.size):
        raise UsageError("With --from, the network and size are the model's own, and cannot be set.")
    return recipe


def _apply(table: dict[str, Any], changes: Changes) -> None:
    for key, value in changes.items() if isinstance(changes, Mapping) else map(_key_and_value, changes):
        *parents, last = key.strip().split(".")
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise UsageError(f"--set takes KEY=VALUE with a recipe's key, and {key} is none.")
        inner[last] = copy.deepcopy(value)


def _key_and_value(change: str) -> tuple[str, Any]:
    key, equals, text = change.partition("=")
    if not equals:
        raise UsageError(f"--set takes KEY=VALUE with a recipe's key, not {change!r}.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text  # a bare word, since shells eat quotes
