"""Reading and writing sound files. Of formats other than WAV, only the call's arguments tell."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tensorwise.engine import drawing, files
from tensorwise.engine.registry import function, method
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.numpy.creation import Buffer
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.libraries.torch.construction import created
from tensorwise.model.facts.columns import FloatsAsIntegers
from tensorwise.model.machine import Machine
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.dims import Dim, as_dim, assumed, symbol
from tensorwise.model.values.drawn import Drawn
from tensorwise.model.values.dtypes import FLOAT32, FLOAT64, INT16, INT32, UINT8, DType
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Unknown, Value
from tensorwise.ops.sizes import some_size
from tensorwise.project.readers.wav import Sound, read_wav

INTEGERS = {1: UINT8, 2: INT16, 3: INT32, 4: INT32}


class Clip(NamedTuple):
    channels: Dim
    frames: Dim
    rate: Dim
    width: Dim
    dtype: DType | None  # as it is stored
    loss: Unknown | None = None

    def squeezed(self, channels_first: bool = False) -> Shape | None:
        """A single channel has no axis."""
        if not isinstance(self.channels, int):
            return None
        shape = (self.frames, self.channels)[: 1 if self.channels == 1 else 2]
        return shape[::-1] if channels_first else shape


def _sounds(run: Machine, path: Value) -> dict[Value, Sound]:
    """The header of each file that the path may name. Raises NoFile."""
    text = drawing.settled(files.spelling(path), run.draws.picked)
    if isinstance(text, Drawn) and text.is_whole and text.texts:
        names = (assumed(name, text.relied) for name in text.texts.values())
        return {name: files.read(run, name, read_wav) for name in names}
    return {text: files.read(run, text, read_wav)}


def _note_floats(run: Machine, path: Value) -> None:
    with suppress(files.NoFile):
        sounds = _sounds(run, path)
        if all(sound.is_float for sound in sounds.values()):
            name = next(iter(sounds))
            fact = FloatsAsIntegers(files.display_name(run, name))
            run.record(fact.rest_on(files.rests_on(run, name)))


def _note_unlike(run: Machine, names: Value, sounds: dict[Value, Sound]) -> None:
    """The shortest file, the longest, and the first of each kind are worth a trial."""
    if not isinstance(names, Drawn) or not names.is_met or run.draws.picked or run.muted:
        return
    found = {entry: sounds[text] for entry, text in names.texts.items()}
    by_length = sorted(found, key=lambda entry: found[entry].frames)
    kinds = {found[entry]._replace(frames=0): entry for entry in reversed(found)}
    for entry in (by_length[0], by_length[-1], *kinds.values()):
        drawing.note_for_trial(run, names, entry)
    run.draws.fewest = len(found)


def _clip(run: Machine, path: Value) -> Clip:
    try:
        sounds = _sounds(run, path)
        name, sound = next(iter(sounds.items()))
        if len(set(sounds.values())) > 1:
            _note_unlike(run, files.spelling(path), sounds)
        if len({it._replace(frames=0) for it in sounds.values()}) > 1:
            raise files.no_file(run, name, "is unlike the other files")
    except files.NoFile as error:
        sizes = symbol(minimum=1), some_size(), symbol(minimum=1), symbol(minimum=1)
        return Clip(*sizes, None, error.loss)
    floats = FLOAT32 if sound.width == 4 else FLOAT64
    relied = files.rests_on(run, name)
    channels, frames, rate, width = (assumed(number, relied) for number in sound[:4])
    length = frames if len(set(sounds.values())) == 1 else some_size()
    return Clip(channels, length, rate, width, floats if sound.is_float else INTEGERS[sound.width])


def resampled(frames: Dim, old: Value, new: Value) -> Dim:
    if not isinstance(old, int) or not isinstance(new, int) or old <= 0 or new <= 0:
        return some_size()
    if old == new:
        return frames
    return (frames * new + old - 1) // old if isinstance(frames, int) else some_size()


def _along(samples: Value, axis: Value, frames: Callable[[Dim], Dim]) -> Array:
    array = as_array(samples)
    sizes = list(array.dims)
    if not isinstance(axis, int) or not -len(sizes) <= axis < len(sizes):
        raise NotKnown
    sizes[axis] = frames(sizes[axis])
    return Array(sizes, array.dtype if array.dtype in (FLOAT32, FLOAT64) else None)


@function("scipy.signal.resample_poly")
def _resample_poly(run: Machine, x: Value, up: Value, down: Value, axis: Value = 0) -> Value:
    return _along(x, axis, lambda frames: resampled(frames, down, up))


@function("scipy.signal.resample")
def _resample(run: Machine, x: Value, num: Value, *, axis: Value = 0) -> Value:
    return _along(x, axis, lambda frames: as_dim(num))


@function("librosa.resample")
def _librosa_resample(
    run: Machine, y: Value, orig_sr: Value, target_sr: Value, *, axis: Value = -1
) -> Value:
    return _along(y, axis, lambda frames: resampled(frames, orig_sr, target_sr))


@function("scipy.io.wavfile.read")
def _scipy(run: Machine, filename: Value, mmap: Value = False) -> Value:
    clip = _clip(run, filename)
    return clip.rate, Array(clip.squeezed(), clip.dtype).lost(clip.loss)


@function("soundfile.read")
def _soundfile(
    run: Machine, file: Value, *, dtype: Value = "float64", always_2d: Value = False, **part: Value
) -> Value:
    if not part.keys() <= {"frames", "start", "stop"}:
        raise NotKnown
    if dtype_named(dtype) in (INT16, INT32) and not run.undecided:
        _note_floats(run, file)
    clip = _clip(run, file)
    clip = clip._replace(frames=some_size()) if part else clip
    shapes: dict[Value, Shape | None] = {False: clip.squeezed(), True: (clip.frames, clip.channels)}
    return Array(shapes.get(run.truth(always_2d)), dtype_named(dtype)).lost(clip.loss), clip.rate


@function("librosa.load librosa.core.load")
def _librosa(
    run: Machine,
    path: Value,
    *,
    sr: Value = 22050,
    mono: Value = True,
    offset: Value = 0,
    duration: Value = None,
    dtype: Value = None,
    res_type: Value = None,
) -> Value:
    clip = _clip(run, path)
    frames = clip.frames if (offset, duration) == (0, None) else some_size()
    clip = clip._replace(frames=frames if sr is None else resampled(frames, clip.rate, sr))
    shapes: dict[Value, Shape | None] = {True: (clip.frames,), False: clip.squeezed(True)}
    rate = clip.rate if sr is None else sr
    return Array(shapes.get(run.truth(mono)), dtype_named(dtype, FLOAT32)).lost(clip.loss), rate


@function("torchaudio.load")
def _torchaudio(
    run: Machine,
    uri: Value,
    frame_offset: Value = 0,
    num_frames: Value = -1,
    normalize: Value = True,
    channels_first: Value = True,
    format: Value = None,
    *,
    backend: Value = None,
) -> Value:
    clip = _clip(run, uri)
    frames = clip.frames if (frame_offset, num_frames) == (0, -1) else some_size()
    shapes: dict[Value, Shape] = {True: (clip.channels, frames), False: (frames, clip.channels)}
    wave = Tensor(shapes.get(run.truth(channels_first)), FLOAT32 if normalize is True else None)
    wave.note_loss(clip.loss, "shape", "dtype")
    return created(run, wave, "load", CPU), clip.rate


@function("scipy.io.wavfile.write soundfile.write torchaudio.save")
def _write(run: Machine, path: Value = None, /, *args: Value, **options: Value) -> None:
    for given in (path, *map(options.get, ("filename", "file", "uri"))):
        files.write(run, given)


class WaveFile(Modelled):
    is_truthy = True

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.is_at_start: Value = True


@function("wave.open")
def _open(run: Machine, f: Value, mode: Value = None) -> Value:
    if mode not in (None, "r", "rb"):
        _write(run, f)
        return UNKNOWN
    return WaveFile(_clip(run, f))


@method(WaveFile, "readframes")
def _read_frames(run: Machine, self: WaveFile, nframes: Value) -> Value:
    clip, count = self.clip, as_dim(nframes)
    size: Dim = some_size()
    if self.is_at_start is True and isinstance(count, int) and isinstance(clip.frames, int):
        size = (clip.frames if count < 0 else min(count, clip.frames)) * clip.channels * clip.width
    _move(run, self)
    return Buffer(size)


@method(WaveFile, "setpos")
def _move(run: Machine, self: WaveFile, pos: Value = None) -> None:
    run.heap.set(self, "is_at_start", False)


method(WaveFile, "getnchannels")(lambda run, self: self.clip.channels)
method(WaveFile, "getnframes")(lambda run, self: self.clip.frames)
method(WaveFile, "getframerate")(lambda run, self: self.clip.rate)
method(WaveFile, "getsampwidth")(lambda run, self: self.clip.width)
