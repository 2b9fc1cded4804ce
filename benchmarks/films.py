"""Writing test videos from pictures and sound."""

from fractions import Fraction

import av
import numpy as np


def write_video(path, timed_pixels, sound=None, *, rotation=0, options=None, codec="libx264"):
    """``timed_pixels`` yields seconds and RGB arrays. ``sound`` is mono at 16 kHz."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 30, options or {"preset": "ultrafast", "crf": "18"})
        video.codec_context.time_base, video.codec_context.thread_count = Fraction(1, 600), 1
        audio = None if sound is None else container.add_stream("aac", 16_000, layout="mono")
        if rotation:
            video.set_display_rotation(rotation)
        for number, (time_s, pixels) in enumerate(timed_pixels):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            if not number:
                video.codec_context.width, video.codec_context.height = frame.width, frame.height
            frame.pts, frame.time_base = round(600 * time_s), Fraction(1, 600)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(sound[None], format="fltp", layout="mono")
            frame.sample_rate, frame.pts = 16_000, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return path


def read_video(path, width, height, stop_s=np.inf):
    """Seconds and RGB arrays of the given size."""
    with av.open(str(path)) as container:
        for frame in container.decode(video=0):
            if frame.time >= stop_s:
                return
            scaled = frame.reformat(width, height, "rgb24", interpolation="BICUBIC")
            yield frame.time, scaled.to_ndarray()
