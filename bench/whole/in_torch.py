"""Each way to run a pretrained model in PyTorch. It goes by the name of the model's ONNX file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import hone.torch
import torch

from .runtimes import Feeds, Runner, database_of
from .zoo import USUAL

GENERATOR = "distilbert/distilgpt2"
PROMPT = "The quickest way to make a program faster is to"
NEW_TOKENS = 32


def _model_of(path: Path, threads: int) -> Any:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    if path.stem == "minilm":
        import transformers

        name = "sentence-transformers/all-MiniLM-L6-v2"
        return transformers.AutoModel.from_pretrained(name, add_pooling_layer=False).eval()
    import timm

    return timm.create_model(USUAL.get(path.stem, path.stem), pretrained=True).eval()


def _call_of(feeds: Feeds) -> tuple[tuple[Any, ...], dict[str, Any]]:
    tensors = {name: torch.from_numpy(array) for name, array in feeds.items()}
    return (tuple(tensors.values()), {}) if len(tensors) == 1 else ((), tensors)


def _runner(model: Callable[..., Any], feeds: Feeds) -> Runner:
    arguments, keywords = _call_of(feeds)

    def run() -> Any:
        result = model(*arguments, **keywords)
        return result if torch.is_tensor(result) else result[0]

    return run, lambda: [run().numpy()]


def eager(path: Path, feeds: Feeds, threads: int) -> Runner:
    """A convolutional network gets its channels last, and the batch norms that PyTorch can fold."""
    from torch.fx.experimental.optimization import fuse

    model = _model_of(path, threads)
    if any(isinstance(each, torch.nn.BatchNorm2d) for each in model.modules()):
        model = fuse(model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return _runner(model, feeds)


def inductor(path: Path, feeds: Feeds, threads: int) -> Runner:
    from torch._inductor import config

    config.freezing = True
    return _runner(torch.compile(_model_of(path, threads), dynamic=False), feeds)


def optimised(path: Path, feeds: Feeds, threads: int) -> Runner:
    arguments, keywords = _call_of(feeds)
    source = database_of(path, threads)
    model = _model_of(path, threads)
    return _runner(
        hone.torch.optimize(model, arguments, keywords=keywords, source=source, time=0), feeds
    )


def compiled(path: Path, feeds: Feeds, threads: int) -> Runner:
    options: Any = {"source": database_of(path, threads)}
    return _runner(torch.compile(_model_of(path, threads), backend="hone", options=options), feeds)


def _generating(threads: int, prepare: Callable[[Any], Any]) -> Runner:
    import transformers

    torch.set_num_threads(threads)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(GENERATOR).eval()  # type: ignore[no-untyped-call,unused-ignore]
    model.forward = prepare(model.forward)
    prompt = transformers.AutoTokenizer.from_pretrained(GENERATOR)(PROMPT, return_tensors="pt")
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}

    def run() -> Any:
        return model.generate(**prompt, **lengths, do_sample=False, pad_token_id=0)

    return run, lambda: [run().numpy()]


def generating_eagerly(_path: Path, _feeds: Feeds, threads: int) -> Runner:
    return _generating(threads, lambda forward: forward)


def generating_on_hone(_path: Path, _feeds: Feeds, threads: int) -> Runner:
    return _generating(threads, lambda forward: torch.compile(forward, backend="hone"))
