"""Compiles each model, and times ONNX Runtime and PyTorch with and without what that has tuned."""

import argparse
import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np

from . import in_torch, race, runtimes, zoo
from .entrant import Entrant, Opener

VOICE = "piper"
GENERATION = "distilgpt2"
PHONEMES = 60
SPREADS = 10


def _race(
    title: str,
    openers: dict[str, Opener],
    path: Path,
    feeds: runtimes.Feeds,
    threads: int,
    rounds: int,
    bound: float = race.ERROR_BOUND,
) -> dict[str, float]:
    """The first entrant is Hone's, and the second gives the right outputs."""
    print(f"{path.stem}, {threads} threads, {title}:", flush=True)
    ours, *others = (Entrant(opener, path, feeds, threads) for opener in openers.values())
    ratios = race.race(ours, dict(zip(list(openers)[1:], others, strict=True)), others[0], rounds)
    if not race.error_of(ours, others[0]) <= bound:
        sys.exit(f"{path.stem} gives other outputs")
    return ratios


def whole_model(path: Path, threads: int, options: argparse.Namespace) -> dict[str, float]:
    race.compiled(path, threads, options)
    feeds = zoo.inputs_of(path)
    openers: dict[str, Opener] = {
        "Hone": runtimes.onnx_runtime_on_hone,
        "ONNX Runtime": runtimes.onnx_runtime,
        "The library": runtimes.library_of,
    }
    ratios = _race("in ONNX Runtime", openers, path, feeds, threads, options.rounds)
    openers = {
        "Hone": in_torch.optimised,
        "Eager": in_torch.eager,
        "Inductor": in_torch.inductor,
        "As a back end": in_torch.compiled,
    }
    own = _race("in PyTorch", openers, path, feeds, threads, options.rounds)
    best = min(own["Eager"], own["Inductor"])
    return {
        "the provider over ONNX Runtime": ratios["ONNX Runtime"],
        "the provider over the library": ratios["The library"],
        "optimize over PyTorch's best": best,
        "the back end over PyTorch's best": best / own["As a back end"],
    }


def _sentence(phonemes: int) -> runtimes.Feeds:
    """It asks for no noise, so that each run gives the same sound."""
    return {
        "input": np.random.default_rng(0).integers(14, 60, (1, phonemes)),
        "input_lengths": np.array([phonemes]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def _reading(on_hone: bool, path: Path, _feeds: runtimes.Feeds, threads: int) -> runtimes.Runner:
    """Each run speaks two sentences of other lengths than the last, with the same sum."""
    import hone.onnxruntime
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if on_hone:
        hone.onnxruntime.enable(options)
    session = onnxruntime.InferenceSession(path, options)
    shifts = itertools.cycle(range(1, PHONEMES // 2))

    def run() -> None:
        shift = next(shifts)
        for phonemes in (PHONEMES - shift, PHONEMES + shift):
            session.run(None, _sentence(phonemes))

    return run, lambda: session.run(None, _sentence(PHONEMES))


def voice(threads: int, rounds: int) -> None:
    """The model magnifies rounding, so the bound follows ONNX Runtime's own spread."""
    from huggingface_hub import hf_hub_download

    path = Path(
        hf_hub_download(
            "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        )
    )
    feeds = _sentence(PHONEMES)
    usual, plain = (
        Entrant(opener, path, feeds, threads)
        for opener in (runtimes.onnx_runtime, runtimes.onnx_runtime_plain)
    )
    spread = race.error_of(plain, usual)
    usual.close()
    plain.close()
    print(f"ONNX Runtime without its optimisations differs by {spread:.1e}")
    for title, ours, theirs in (
        ("one length", runtimes.onnx_runtime_on_hone, runtimes.onnx_runtime),
        ("changing lengths", partial(_reading, True), partial(_reading, False)),
    ):
        openers: dict[str, Opener] = {"Hone": ours, "ONNX Runtime": theirs}
        _race(f"untuned, {title}", openers, path, feeds, threads, rounds, SPREADS * spread)


def generation(threads: int, rounds: int) -> None:
    openers: dict[str, Opener] = {
        "Hone": in_torch.generating_on_hone,
        "Eager": in_torch.generating_eagerly,
    }
    _race("untuned, in PyTorch", openers, Path(GENERATION), {}, threads, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*zoo.USUAL, VOICE, GENERATION])
    in_part = {VOICE: voice, GENERATION: generation}
    with race.parsed_options(parser) as options:
        for threads in options.threads:
            figures = []
            for name in options.models:
                if name in in_part:
                    in_part[name](threads, options.rounds)
                else:
                    figures.append(whole_model(zoo.model_file(name, options.out), threads, options))
            for title in figures[0] if figures else ():
                race.summary(f"{threads} threads, {title}", (each[title] for each in figures))


if __name__ == "__main__":
    main()
