"""Spectrograms and resampling. torchaudio's are modules, and go through the ops that they use."""

from __future__ import annotations

from tensorwise.engine.registry import function, library_class, lookup, method
from tensorwise.libraries.audio.loading import resampled
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.torch.construction import created
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import Dim, as_dim
from tensorwise.model.values.dtypes import FLOAT64
from tensorwise.model.values.objects import Class, Instance
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of
from tensorwise.ops.sizes import some_size

SAME_SHAPE = "AmplitudeToDB FrequencyMasking TimeMasking Vol Fade SlidingWindowCmn ComputeDeltas"


def _transform(name: str) -> Class:
    return library_class(f"torchaudio.transforms.{name}", MODULE)


SPECTROGRAM, MEL_SCALE, MEL, MFCC, RESAMPLE = map(
    _transform, ("Spectrogram", "MelScale", "MelSpectrogram", "MFCC", "Resample")
)


def _set_up(run: Machine, self: Instance, **members: Value) -> None:
    initialise(run, self)
    for name, value in members.items():
        run.set_attribute(self, name, value)


def _keep(run: Machine, self: Instance, name: str, shape: Shape | None) -> None:
    buffer = created(run, Tensor(shape, run.default_dtype), "empty", run.default_device)
    run.call_method(self, "register_buffer", name, buffer)


def _ranked(value: Value) -> Tensor:
    if not isinstance(value, Tensor) or not value.shape:
        raise NotKnown
    return value


@method(SPECTROGRAM, "__init__")
def _spectrogram(
    run: Machine,
    self: Instance,
    n_fft: Value = 400,
    win_length: Value = None,
    hop_length: Value = None,
    *others: Value,
    **options: Value,
) -> None:
    window = n_fft if win_length is None else win_length
    hop = run.operate("floordiv", window, 2) if hop_length is None else hop_length
    defaults = {"pad": 0, "power": 2.0, "center": True, "pad_mode": "reflect", "onesided": True}
    settings = {name: options.get(name, default) for name, default in defaults.items()}
    if others or UNKNOWN_KEYWORDS in options:
        settings, window = dict.fromkeys(defaults, UNKNOWN), UNKNOWN
    _set_up(run, self, n_fft=n_fft, win_length=window, hop_length=hop, **settings)
    _keep(run, self, "window", (as_dim(window),))


@method(SPECTROGRAM, "forward")
def _frequencies(run: Machine, self: Instance, waveform: Value) -> Value:
    wave, power = _ranked(waveform), run.attribute(self, "power")
    if run.attribute(self, "pad") != 0 or not (power is None or isinstance(power, (int, float))):
        raise NotKnown
    names = ("n_fft", "hop_length", "win_length", "window", "center", "pad_mode", "onesided")
    settings = {name: run.attribute(self, name) for name in names}
    if wave.dtype is FLOAT64:  # torch widens the window
        settings["window"] = run.call_method(settings["window"], "double")
    rows = wave if wave.rank <= 2 else run.call_method(wave, "flatten", 0, -2)
    spectrum = run.call(lookup("torch.stft"), rows, **settings, return_complex=True)
    if wave.rank > 2:
        spectrum = run.call_method(spectrum, "unflatten", 0, wave.dims[:-1])
    return spectrum if power is None else run.call_method(spectrum, "abs")


def _projected(run: Machine, bands: Value, matrix: Value) -> Value:
    product = run.call_method(run.call_method(bands, "transpose", -1, -2), "matmul", matrix)
    return run.call_method(product, "transpose", -1, -2)


@method(MEL_SCALE, "__init__")
def _mel_scale(
    run: Machine,
    self: Instance,
    n_mels: Value = 128,
    sample_rate: Value = 16000,
    f_min: Value = 0.0,
    f_max: Value = None,
    n_stft: Value = 201,
    norm: Value = None,
    mel_scale: Value = None,
) -> None:
    _set_up(run, self, n_mels=n_mels, sample_rate=sample_rate)
    _keep(run, self, "fb", (as_dim(n_stft), as_dim(n_mels)))


@method(MEL, "__init__")
def _mel(
    run: Machine,
    self: Instance,
    sample_rate: Value = 16000,
    n_fft: Value = 400,
    win_length: Value = None,
    hop_length: Value = None,
    f_min: Value = 0.0,
    f_max: Value = None,
    pad: Value = 0,
    n_mels: Value = 128,
    *others: Value,
    **options: Value,
) -> None:
    if UNKNOWN_KEYWORDS in options:
        n_fft = n_mels = pad = UNKNOWN
    passed = {name: options[name] for name in ("center", "pad_mode") if name in options}
    spectrogram = run.call(SPECTROGRAM, n_fft, win_length, hop_length, *others, pad=pad, **passed)
    scale = run.call(MEL_SCALE, n_mels, sample_rate, n_stft=as_dim(n_fft) // 2 + 1)
    sizes = {"n_fft": n_fft, "n_mels": n_mels, "sample_rate": sample_rate}
    _set_up(run, self, spectrogram=spectrogram, mel_scale=scale, **sizes)


@method(MFCC, "__init__")
def _mfcc(
    run: Machine,
    self: Instance,
    sample_rate: Value = 16000,
    n_mfcc: Value = 40,
    dct_type: Value = 2,
    norm: Value = None,
    log_mels: Value = False,
    melkwargs: Value = None,
) -> None:
    mel = run.invoke(MEL, (sample_rate,), {} if melkwargs is None else keywords_of(melkwargs))
    decibels = run.call(lookup("torchaudio.transforms.AmplitudeToDB"))
    _set_up(run, self, n_mfcc=n_mfcc, amplitude_to_DB=decibels, MelSpectrogram=mel)
    _keep(run, self, "dct_mat", (as_dim(run.attribute(mel, "n_mels")), as_dim(n_mfcc)))


method(MEL_SCALE, "forward")(lambda run, self, x: _projected(run, x, run.attribute(self, "fb")))
method(MEL, "forward")(
    lambda run, self, x: run.call_method(self, "mel_scale", run.call_method(self, "spectrogram", x))
)
method(MFCC, "forward")(
    lambda run, self, x: _projected(
        run, run.call_method(self, "MelSpectrogram", x), run.attribute(self, "dct_mat")
    )
)


@method(RESAMPLE, "__init__")
def _resampler(
    run: Machine,
    self: Instance,
    orig_freq: Value = 16000,
    new_freq: Value = 16000,
    *args: Value,
    **kw: Value,
) -> None:
    _set_up(
        run, self, orig_freq=UNKNOWN if UNKNOWN_KEYWORDS in kw else orig_freq, new_freq=new_freq
    )
    if orig_freq != new_freq:
        _keep(run, self, "kernel", None)


@function("torchaudio.functional.resample")
def _resample(
    run: Machine, waveform: Value, orig_freq: Value, new_freq: Value, **kw: Value
) -> Value:
    wave = _ranked(waveform)
    length = resampled(wave.dims[-1], orig_freq, new_freq)
    # The op that gives any length on the last axis, and keeps the rest.
    return run.call(lookup("torch.nn.functional.pad"), wave, (0, length - wave.dims[-1]))


method(RESAMPLE, "forward")(
    lambda run, self, x: _resample(
        run, x, *(run.attribute(self, n) for n in ("orig_freq", "new_freq"))
    )
)
for _class in map(_transform, SAME_SHAPE.split()):
    method(_class, "__init__")(lambda run, self, /, *args, **options: _set_up(run, self))
    method(_class, "forward")(lambda run, self, x, *args, **options: run.call_method(x, "clone"))


@function("melspectrogram mfcc", "librosa.feature.")
def _feature(called: str, run: Machine, *, y: Value, **options: Value) -> Value:
    if UNKNOWN_KEYWORDS in options or "S" in options:
        raise NotKnown
    wave, hop = as_array(y), options.get("hop_length", 512)
    length, window = wave.dims[-1] if wave.dims else None, options.get("n_fft", 2048)
    frames: Dim = some_size()
    if isinstance(length, int) and isinstance(hop, int) and hop > 0 and isinstance(window, int):
        if options.get("center", True) is True:
            frames = 1 + (length - window % 2) // hop
    most = options.get("n_mels", 128)
    count = options.get("n_mfcc", 20) if called == "mfcc" else most
    bands = min(count, most) if isinstance(count, int) and isinstance(most, int) else None
    return Array((*wave.dims[:-1], bands or some_size(), frames), wave.dtype)


@function("librosa.power_to_db")
def _decibels(run: Machine, S: Value, **options: Value) -> Value:
    array = as_array(S)
    return Array(array.shape, array.dtype if array.dtype and array.dtype.is_float else None)
