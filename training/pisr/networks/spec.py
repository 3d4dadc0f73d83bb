"""A model's description: all that is needed to rebuild a student for its weights."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pisr.runtime.catalog import InputKind

Width = Annotated[int, Field(ge=1, le=256)]


class Architecture(BaseModel):
    """A recipe's `network` table. Each family reads only its own sizes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    family: Literal["plain", "unet", "vdsr", "fsrcnn"] = "plain"
    input: InputKind = "luma"
    channels: Width = 16  # plain and vdsr
    kernels: tuple[Annotated[int, Field(ge=1, le=7)], ...] = (2,) * 8  # plain and vdsr
    widths: tuple[Width, ...] = (16, 32)  # unet: at each level, from full size down
    depths: tuple[Annotated[int, Field(ge=0, le=20)], ...] = (2, 4, 3)  # unet: down, then up
    residual: bool = False  # fsrcnn: add its output to the image, as the other families do

    @property
    def image_channels(self) -> int:
        return 3 if self.input == "rgb" else 1

    @model_validator(mode="after")
    def _keeps_the_image_centred(self) -> Self:
        if not 2 <= len(self.kernels) <= 40 or self.kernels[0] < 2:
            raise ValueError("kernels must list 2 to 40 sizes, and the first must be 2 or more")
        if sum(size - 1 for size in self.kernels) % 2:
            raise ValueError("even kernel sizes must come in pairs, or the image would shift")
        if self.family == "fsrcnn" and self.input != "luma":
            raise ValueError('FSRCNN takes only luma; set network.input = "luma"')
        levels = len(self.widths)
        if not 2 <= levels <= 4 or len(self.depths) != 2 * levels - 1:
            raise ValueError("a unet needs 2, 3 or 4 widths, and 3, 5 or 7 depths to go with them")
        if self.depths[0] % 2 or not self.depths[0]:
            raise ValueError("the first of the depths must be even and not 0")
        surplus = 1  # pixels that the later layers use up: the tail's, to begin with
        for place in range(len(self.depths) - 1, levels - 1, -1):
            surplus, odd = divmod(surplus + self.depths[place], 2)
            if odd:
                raise ValueError(
                    f"depths {list(self.depths)} would shift the image; "
                    f"add 1 to number {place + 1} of them"
                )
        return self


class ModelSpec(Architecture):
    scale: int = Field(default=2, ge=1, le=4)
