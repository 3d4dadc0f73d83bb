"""Video files, through PyAV."""

from pisr.media.video.container import default_suffix
from pisr.media.video.pipeline import upscale_video

__all__ = ["default_suffix", "upscale_video"]
