"""Make small videos, upscale them and read them back."""

from fractions import Fraction

import av
import numpy as np
from support import photo

from pisr.media import upscale_file

MODEL = "tiny-x2"
TIMES_MS = [500, 540, 700, 733, 1200, 1240]
STEADY_MS = range(0, 1000, 40)
SUBTITLES = "1\n00:00:00,600 --> 00:00:01,000\nhello\n\n"


def _add_extras(output, path):
    output.metadata["title"] = "a face"
    path.with_suffix(".srt").write_text(SUBTITLES)
    with av.open(path.with_suffix(".srt")) as text:
        line = next(text.demux())
        line.stream = output.add_stream_from_template(text.streams[0])
    output.add_attachment("notes.txt", "text/plain", b"a private note")
    chapter = {"id": 1, "start": 0, "end": 900, "time_base": Fraction(1, 1000)}
    output.set_chapters([chapter | {"metadata": {"title": "chapter one"}}])
    return line


def make_video(
    path,
    codec="libx264",
    layout="yuv420p",
    size=(64, 48),
    *,
    times_ms=TIMES_MS,
    audio=None,
    extras=False,
    options=None,
    muxing=None,
    tags=(),
    prepare=lambda stream: None,
    pixels=None,
):
    """A face that moves, with a second of sound if `audio` names a codec."""
    unit = Fraction(1, 25) if times_ms is STEADY_MS else Fraction(1, 1000)
    pixels = photo(size[1], size[0]) if pixels is None else pixels
    with av.open(path, "w", container_options=muxing) as output:
        video = output.add_stream(codec, 25, options, width=size[0], height=size[1], pix_fmt=layout)
        video.codec_context.time_base = video.time_base = unit
        output.metadata.update(tags)
        prepare(video)
        packets = []
        if audio:
            track = output.add_stream(audio, 48000, layout="stereo")
            track.metadata["language"] = "fra"
            wave = (np.sin(np.arange(96000) / 9) * 9000).astype(np.int16)
            sound = av.AudioFrame.from_ndarray(wave[None], "s16", "stereo")
            sound.sample_rate, sound.pts = 48000, 0
            packets += [*track.encode(sound), *track.encode(None)]
        if extras:
            packets.append(_add_extras(output, path))
        for number, time_ms in enumerate(times_ms):
            name = "rgba" if pixels.shape[2] == 4 else "rgb24"
            frame = av.VideoFrame.from_ndarray(np.roll(pixels, number, 1), name)
            frame.pts, frame.time_base = round(Fraction(time_ms, 1000) / unit), unit
            packets += video.encode(frame)
        packets += video.encode(None)
        output.mux(sorted(packets, key=lambda packet: float(packet.dts * packet.time_base)))
    return path


def upscaled(source, target, **options):
    """The result, which has the path and the notes. `target` may be a folder."""
    return upscale_file(source, target, **{"model": MODEL, "threads": 1} | options)


def frames(path, stream=0):
    with av.open(path) as container:
        return list(container.decode(video=stream))


def times_ms(path):
    return [round(frame.time * 1000) for frame in frames(path)]


def rgba_frame(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        decoder = av.CodecContext.create("libvpx-vp9", "r") if stream.name == "vp9" else stream
        packets = container.demux(stream)
        return next(f for p in packets for f in decoder.decode(p)).to_ndarray(format="rgba")


def sound(path):
    """The time of the first sample, and the samples as (channels, count) floats."""
    with av.open(path) as container:
        decoded, planar = list(container.decode(audio=0)), av.AudioResampler("dblp")
        parts = [part.to_ndarray() for frame in decoded for part in planar.resample(frame)]
        return decoded[0].time, np.hstack(parts)


def length_s(path):
    with av.open(path) as container:
        return container.duration / av.time_base


def copied_packets(path):
    with av.open(path) as container:
        found = [p for p in container.demux() if p.stream.type != "video" and p.size]
        return sorted((p.stream.index, p.pts * p.time_base, bytes(p)) for p in found)
