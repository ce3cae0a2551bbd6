"""Pretrained models as ONNX files, with inputs for them."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

Feeds = dict[str, np.ndarray[Any, Any]]

USUAL = {
    "resnet50": "resnet50.a1_in1k",
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "deit-tiny": "deit_tiny_patch16_224.fb_in1k",
    "minilm": "Xenova/all-MiniLM-L6-v2",
}
QUANTISED = "-qdq"
PUBLISHED_QUANTISED = "minilm-quantised"
WHISPER = "whisper-tiny"
TOKENS = 128
CALIBRATION_IMAGES = 8


def inputs_of(path: Path, seed: int = 0, sizes: Mapping[str, int] | None = None) -> Feeds:
    """Images are smooth, as photographs are, and a text has no padding."""
    import torch

    generator = torch.Generator().manual_seed(seed)
    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    feeds = {}
    for given in (each for each in graph.input if each.name not in constants):
        tensor = given.type.tensor_type
        shape = [
            size.dim_value or (sizes or {}).get(size.dim_param, 1) for size in tensor.shape.dim
        ]
        if tensor.elem_type == onnx.TensorProto.FLOAT and len(shape) == 4 and shape[1] <= 4:
            coarse = torch.randn(*shape[:2], 14, 14, generator=generator)
            values = torch.nn.functional.interpolate(coarse, shape[2:], mode="bicubic")
        elif tensor.elem_type == onnx.TensorProto.FLOAT:
            values = torch.randn(shape, generator=generator)
        elif given.name == "input_ids":
            values = torch.randint(1000, 20000, shape, generator=generator)
        else:
            values = torch.full(shape, int("mask" in given.name))
        feeds[given.name] = values.numpy()
    return feeds


def _export_image_model(name: str, path: Path) -> None:
    import timm
    import torch

    model: Any = timm.create_model(name, pretrained=True).eval()
    example = torch.zeros(1, *model.pretrained_cfg["input_size"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model, (example,), path, input_names=["image"], opset_version=17, dynamo=False
        )


def _export_whisper_encoder(path: Path) -> None:
    import torch
    import transformers

    model = transformers.WhisperModel.from_pretrained(f"openai/{WHISPER}").encoder.eval()
    example = torch.zeros(1, model.config.num_mel_bins, 2 * model.config.max_source_positions)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model, (example,), path, input_names=["mels"], opset_version=17, dynamo=False
        )


def published_text_model(name: str, file: str = "model.onnx") -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, f"onnx/{file}"))


def _fix_length(source: Path, path: Path) -> None:
    model = onnx.load(source)
    for value in [*model.graph.input, *model.graph.output]:
        for size, number in zip(value.type.tensor_type.shape.dim, (1, TOKENS), strict=False):
            size.dim_value = number
    onnx.save(model, path)


def _quantise(source: Path, path: Path) -> None:
    from onnxruntime import quantization

    class Images(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            seeds = range(1, CALIBRATION_IMAGES + 1)
            self._feeds: Iterator[Feeds] = (inputs_of(source, seed) for seed in seeds)

        def get_next(self) -> Feeds | None:
            return next(self._feeds, None)

    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(path, path, Images(), per_channel=True, activation_type=unsigned)


def model_file(name: str, folder: Path) -> Path:
    """A name is an ONNX file, whisper-tiny, minilm-quantised, one of the usual five or one of
    timm's. An image model may have -qdq after it."""
    if name.endswith(".onnx"):
        return Path(name)
    path = folder / f"{name.replace('/', '-')}.onnx"
    if path.exists():
        return path
    source = USUAL.get(name, name)
    if name.endswith(QUANTISED):
        _quantise(model_file(name.removesuffix(QUANTISED), folder), path)
    elif name == WHISPER:
        _export_whisper_encoder(path)
    elif name == PUBLISHED_QUANTISED:
        _fix_length(published_text_model(USUAL["minilm"], "model_quantized.onnx"), path)
    elif "/" in source:
        _fix_length(published_text_model(source), path)
    else:
        _export_image_model(source, path)
    return path
