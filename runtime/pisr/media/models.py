"""Which model a file gets, and the Upscalers that a batch shares."""

from pisr.media.options import Options
from pisr.runtime import catalog
from pisr.runtime.upscaler import Upscaler

# Input as damaged as a JPEG of this quality, or more, gets the -heavy model.
HEAVY_QUALITY = 80


class Models:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._loaded: dict[str, Upscaler] = {}
        self._is_family = options.model in catalog.FAMILIES
        # What to enlarge by when neither a scale nor a size is given.
        self.default_scale = 2 if self._is_family else self.choose(2, None)[1].scale

    def choose(self, ratio: float, quality: float | None) -> tuple[str, Upscaler]:
        """The name and Upscaler to enlarge by `ratio`.

        `quality` is that of a JPEG with as much damage as the input, or None if it is lossless.
        """
        name = str(self._options.model)
        if self._is_family:
            name = catalog.member(name, ratio, quality is not None and quality <= HEAVY_QUALITY)
        if name not in self._loaded:
            self._loaded[name] = self.load(name if self._is_family else self._options.model)
        return name, self._loaded[name]

    def load(self, model: catalog.Model) -> Upscaler:
        return Upscaler(model, self._options.threads, strength=self._options.strength)
