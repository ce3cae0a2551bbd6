"""Times libraries that are compiled once for a range of sizes, at several sizes, beside peers."""

import argparse
import random
import sys
from collections.abc import Mapping
from pathlib import Path

from . import layers, race, runtimes, zoo
from .entrant import Entrant, Opener
from .runtimes import Feeds

LONGEST_TEXT = 256
RANDOM_LENGTHS = 8
ATTENTION_LENGTHS = (128, 512, 2048)
ROWS = (1, 4, 16, 64, 512)
DEPTH = 4096
COLUMNS_BEYOND_CACHES = 65536
ROUNDED_ERROR_BOUND = 2e-2
PEERS: dict[str, Opener] = {"ONNX Runtime": runtimes.onnx_runtime, "OpenVINO": runtimes.openvino}


class Contest:
    def __init__(self, threads: int, options: argparse.Namespace) -> None:
        self.threads = threads
        self.options = options
        self.agrees = True

    def compiled(self, path: Path, *dims: str) -> Path:
        return race.compiled(path, self.threads, self.options, dims)

    def ratios(
        self,
        library: Path,
        path: Path,
        feeds: Feeds,
        openers: Mapping[str, Opener],
        bound: float = race.ERROR_BOUND,
    ) -> dict[str, float]:
        """The first opener is the reference."""
        print(f"{library.name}, at {next(iter(feeds.values())).shape}")
        ours = Entrant(runtimes.hone, library, feeds, self.threads)
        others = race.entered(openers, path, feeds, self.threads)
        reference = next(iter(others.values()))
        self.agrees &= race.error_of(ours, reference) <= bound
        return race.race(ours, others, reference, self.options.rounds)

    def lengths(self) -> None:
        path = zoo.published_text_model(zoo.USUAL["minilm"])
        library = self.compiled(path, f"sequence_length=1:{LONGEST_TEXT}")
        peers = {**PEERS, "ONNX Runtime, fused": runtimes.onnx_runtime_fused}

        def ratio_at(length: int) -> float:
            feeds = zoo.inputs_of(path, sizes={"sequence_length": length})
            return min(self.ratios(library, path, feeds, peers).values())

        drawn = random.Random(1).sample(range(1, LONGEST_TEXT + 1), RANDOM_LENGTHS)
        race.summary("Random lengths, over the faster peer", map(ratio_at, sorted(drawn)))
        race.summary("The ends", map(ratio_at, (1, LONGEST_TEXT)))
        fixed = self.compiled(path, f"sequence_length={drawn[1]}")
        feeds = zoo.inputs_of(path, sizes={"sequence_length": drawn[1]})
        self.ratios(library, fixed, feeds, {"Hone, for that length": runtimes.hone})

    def attention(self) -> None:
        peers = {
            **PEERS,
            "MultiHeadAttention": layers.multi_head_attention,
            "PyTorch": layers.torch_attention,
        }
        for name in ("attention", "causal"):
            path = layers.attention_file(self.options.out / f"{name}.onnx", name == "causal")
            library = self.compiled(path, f"length={ATTENTION_LENGTHS[0]}:{ATTENTION_LENGTHS[-1]}")
            feeds = (zoo.inputs_of(path, sizes={"length": each}) for each in ATTENTION_LENGTHS)
            self.summarise(name, [self.ratios(library, path, each, peers) for each in feeds])

    def four_bits(self) -> None:
        for level, peers, bound in (
            (
                4,
                {"ONNX Runtime": runtimes.onnx_runtime, "llama.cpp": layers.ggml},
                ROUNDED_ERROR_BOUND,
            ),
            (0, {**PEERS, "OpenVINO": runtimes.openvino_exact}, race.ERROR_BOUND),
        ):
            out = self.options.out
            path = layers.four_bit_file(out / f"level{level}.onnx", DEPTH, DEPTH, level)
            library = self.compiled(path, f"m={ROWS[0]}:{ROWS[-1]}")
            feeds = (zoo.inputs_of(path, sizes={"m": m}) for m in ROWS)
            self.summarise(
                path.stem, [self.ratios(library, path, each, peers, bound) for each in feeds]
            )
            path = layers.four_bit_file(
                out / f"large{level}.onnx", COLUMNS_BEYOND_CACHES, DEPTH, level
            )
            with_read = {**peers, "A plain read": layers.plain_read}
            self.ratios(self.compiled(path, "m=1"), path, zoo.inputs_of(path), with_read, bound)

    @staticmethod
    def summarise(title: str, races: list[dict[str, float]]) -> None:
        for peer in races[0]:
            race.summary(f"{title}, over {peer}", (ratios[peer] for ratios in races))
        race.summary(f"{title}, over the fastest", (min(ratios.values()) for ratios in races))


def main() -> int:
    parts = {"lengths": Contest.lengths, "attention": Contest.attention, "int4": Contest.four_bits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    agrees = True
    with race.parsed_options(parser) as options:
        for threads in options.threads:
            contest = Contest(threads, options)
            for part in options.parts:
                parts[part](contest)
            agrees &= contest.agrees
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
