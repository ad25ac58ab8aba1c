"""Errors that a user can put right, and settings that raise them."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

Share = Annotated[float, Field(ge=0, lt=1)]


class WorkbookError(Exception):
    """Its message names the cause and the cure, so it is shown without a traceback."""

    def _render_traceback_(self) -> list[str]:  # IPython's hook
        return [str(self)]


def refuse_unknown(what: str, given: Iterable[object], valid: Iterable[object]) -> None:
    choices = list(valid)
    if unknown := [repr(name) for name in given if name not in choices]:
        raise WorkbookError(
            f"Unknown {what} {', '.join(unknown)}. Choose from: {', '.join(map(str, choices))}."
        )


class Settings(BaseModel):
    """Immutable values that a user typed. A misspelt key is refused, never ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            try:
                refuse_unknown("key", values, cls.model_fields)
            except WorkbookError as error:
                raise ValueError(error) from None  # pydantic then adds where the key stands
        return values

    @classmethod
    def parse(cls, values: dict[str, Any], origin: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = "\n".join(map(_describe, error.errors()))
            raise WorkbookError(f"Cannot use {origin}:\n{faults}") from None


def _describe(fault: Any) -> str:
    place = ".".join(map(str, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    got = "" if isinstance(fault["input"], dict) else f" (got {fault['input']!r})"
    return f"  {place}: {message}{got}" if place else f"  {message}"
