"""The `data` and `mix` tables of a recipe."""

from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pisr.data.codecs import CODECS, Codec

Share = Annotated[float, Field(ge=0, le=1)]
Downscaler = Literal["bicubic", "area", "aliased", "lanczos", "bilinear", "pillow-bicubic"]

Amount = TypeVar("Amount", bound=float)
Quality = Annotated[int, Field(ge=1, le=100)]
Quantizer = Annotated[int, Field(ge=1, le=51)]
Vp9Quantizer = Annotated[int, Field(ge=0, le=63)]
Sigma = Annotated[float, Field(gt=0, le=64)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Degradation(Settings, Generic[Amount]):
    """The share of pairs that get a degradation, and the range that its amount is drawn from."""

    share: Share
    range: tuple[Amount, Amount]

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.range[0] > self.range[1]:
            raise ValueError(f"range {list(self.range)} is backwards; put the lower end first")
        return self


class Mix(Settings):
    """What `data.degradation = "mixed"` draws from. A pair gets one codec at most, or two."""

    downscalers: dict[Downscaler, Share] = {
        "bicubic": 0.52,
        "area": 0.22,
        "aliased": 0.16,
        "lanczos": 0.06,
        "bilinear": 0.04,
    }
    blur: Degradation[Sigma] = Degradation[Sigma](share=0.05, range=(0.15, 0.35))
    noise: Degradation[Sigma] = Degradation[Sigma](share=0.05, range=(0.5, 3))
    jpeg: Degradation[Quality] = Degradation[Quality](share=0.33, range=(40, 97))
    h264: Degradation[Quantizer] = Degradation[Quantizer](share=0.07, range=(20, 34))
    webp: Degradation[Quality] = Degradation[Quality](share=0, range=(30, 90))
    hevc: Degradation[Quantizer] = Degradation[Quantizer](share=0, range=(22, 38))
    vp9: Degradation[Vp9Quantizer] = Degradation[Vp9Quantizer](share=0, range=(25, 50))
    frames: int = Field(default=1, ge=1, le=30)
    twice_share: Share = 0.0

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if abs((total := sum(self.downscalers.values())) - 1) > 0.011:
            raise ValueError(f"the shares in mix.downscalers add up to {total:g}; make that 1")
        shares = {codec: share for codec in CODECS if (share := getattr(self, codec).share)}
        if sum(shares.values()) > 1 + 1e-9:
            listed = ", ".join(f"mix.{codec}.share = {share:g}" for codec, share in shares.items())
            raise ValueError(f"the codecs' shares add up to over 1 ({listed}); lower some")
        return self


class Data(Settings):
    degradation: Literal["bicubic", "mixed"] = "mixed"
    patch_size: int | None = Field(default=None, ge=4, le=512)  # in low-resolution pixels
    high_patch_size: int | None = Field(default=None, ge=16, le=1024)  # if there is no patch_size
    batch_size: int = Field(default=16, ge=1, le=4096)
    generated_share: Share = 0.04
    inverted_share: Share = 0.25
    shrunken_share: Share = 0.25
    studio_share: Share = 0.0
    grey_share: Share = 0.15
    duotone_share: Share = 0.0
    video_frames: int = Field(default=60, ge=0, le=100_000)
    pool: int = Field(default=0, ge=0, le=1_000_000)
    teacher_weight: Share = 1.0
    teacher_codecs: tuple[Codec, ...] = ()
