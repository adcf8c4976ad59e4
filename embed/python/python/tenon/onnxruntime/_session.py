"""`InferenceSession`, and what it tells of its model."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon._native import ORT_PROVIDER, OrtSession
from tenon.onnxruntime import _errors, _inputs, _process
from tenon.onnxruntime._binding import IOBinding
from tenon.onnxruntime._options import RunOptions, SessionOptions
from tenon.onnxruntime._values import OrtValue

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]

# What a run raises if the model or its inputs are at fault.
_RUN_ERRORS = (_errors.Fail, _errors.InvalidArgument, _errors.RuntimeException, ValueError)


class NodeArg:
    """An input or output. An extent is a number, a name or `None`."""

    def __init__(self, name: str, type: str, shape: list[int | str | None]) -> None:
        self.name = name
        self.type = type
        self._shape = shape

    @property
    def shape(self) -> list[int | str | None]:
        # A new list each time, since programs fill the open extents in.
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self._shape!r})"


@dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A compiled ONNX model. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        """The other keywords, such as `disabled_optimizers`, only tune ONNX Runtime."""
        if not isinstance(path_or_bytes, (str, os.PathLike, bytes)):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        source = os.fspath(path_or_bytes)
        if sess_options is not None and not isinstance(sess_options, SessionOptions):
            raise TypeError(f"sess_options takes SessionOptions, not {type(sess_options).__name__}")
        _warn_of_others(providers)

        # Subclasses and wrappers read these by ONNX Runtime's names for them.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._providers = [ORT_PROVIDER]
        self._sess_options = SessionOptions() if sess_options is None else sess_options
        self._sess = _load(source, self._sess_options)
        self._inputs_meta = [NodeArg(*port) for port in self._sess.inputs()]
        self._outputs_meta = [NodeArg(*port) for port in self._sess.outputs()]
        self._overridable_initializers = [NodeArg(*port) for port in self._sess.overridable()]
        self._model_meta = ModelMetadata(**self._sess.metadata())

        self._input_types = {port.name: port.type for port in self._inputs_meta + self._overridable_initializers}
        self._output_types = {port.name: port.type for port in self._outputs_meta}
        self._all_output_names = [port.name for port in self._outputs_meta]
        self._required_names = {port.name for port in self._inputs_meta if not port.type.startswith("optional(")}
        self._map_parts = self._sess.map_parts()
        # The inputs that take an array as it is.
        self._numeric_names = {name for name, kind in self._input_types.items() if _inputs.STRINGS not in kind}
        self._numeric_names -= self._map_parts.keys()
        self._map_outputs = {port.name for port in self._outputs_meta if port.type.startswith("seq(map(")}

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {ORT_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[Any, Any]] | None = None
    ) -> None:
        _warn_of_others(providers)

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """They only tune a provider."""

    def disable_fallback(self) -> None:
        """With one provider there is nothing to fall back from."""

    def enable_fallback(self) -> None:
        """With one provider there is nothing to fall back from."""

    def end_profiling(self) -> str:
        """The name of no file, as ONNX Runtime gives it for a session that is not profiled."""
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """The outputs of these names, or all of them."""
        return self._run_by_names(self._choose(output_names), input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return self._run_for_values(output_names, input_dict_ort_values, run_options)

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` on another thread. After a success, `error` is empty."""
        names = self._choose(output_names)
        feed = dict(input_feed)
        self._check_complete(feed)

        def work() -> None:
            try:
                outputs = self._run_by_names(names, feed, run_options)
            except Exception as error:
                callback([], user_data, str(error))
            else:
                callback(outputs, user_data, "")

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("the IOBinding is that of another session")
        try:
            iobinding._run(run_options)
        except _RUN_ERRORS as error:
            # ONNX Runtime has only this class for a bound run.
            raise RuntimeError(str(error)) from error

    def _choose(self, output_names: Iterable[str] | None) -> list[str]:
        """As a list, since an iterator can be read only once. No names stand for all."""
        if not output_names:
            return self._all_output_names
        if isinstance(output_names, str):
            raise TypeError("output_names is a list of names, not one name")
        return list(output_names)

    # The other ways to run come here and not through `run`, which a subclass may override.
    def _run_by_names(
        self, names: list[str], input_feed: Mapping[str, Any], run_options: RunOptions | None
    ) -> list[Any]:
        self._check_complete(input_feed)
        for name in names:
            if name not in self._output_types:
                raise _errors.from_code(_errors.INVALID_ARGUMENT, f"the model has no output {name!r}")

        feed: dict[str, Any] = {}
        for name, value in input_feed.items():
            if type(value) is np.ndarray and name in self._numeric_names:
                feed[name] = value
            elif name in self._map_parts:
                feed.update(zip(self._map_parts[name], _inputs.split_map(name, value), strict=True))
            elif name in self._input_types:
                feed[name] = _inputs.convert(value, self._input_types[name])
            elif value is not None:
                message = f"the model has no input {name!r}; its inputs are {list(self._input_types)}"
                raise _errors.from_code(_errors.INVALID_ARGUMENT, message)

        outputs = self._sess.run(feed, None if run_options is None else run_options._cancel)
        for name in self._map_outputs:
            if name in names:
                outputs[name] = self._sess.to_maps(name, outputs[name])
        return [outputs[name] for name in names]

    def _run_for_values(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None
    ) -> list[OrtValue]:
        names = self._choose(output_names)
        outputs = self._run_by_names(names, input_feed, run_options)
        return [OrtValue(output, self._output_types[name]) for name, output in zip(names, outputs, strict=True)]

    def _check_complete(self, input_feed: Mapping[str, Any]) -> None:
        if not self._required_names.issubset(input_feed.keys()):
            missing = sorted(self._required_names.difference(input_feed.keys()))
            raise ValueError(f"the inputs {missing} are missing; the feed has {list(input_feed.keys())}")


def _load(source: str | bytes, options: SessionOptions) -> OrtSession:
    if options.enable_profiling:
        _errors.refuse("SessionOptions.enable_profiling: use `tenon bench --profile`")
    if options.optimized_model_filepath:
        _errors.refuse("SessionOptions.optimized_model_filepath")
    return OrtSession(
        source,
        options.intra_op_num_threads if options.use_per_session_threads else _process.global_threads,
        options.use_deterministic_compute,
        options._entries,
        options._sizes_by_name,
        options._sizes_by_denotation,
    )


def _warn_of_others(providers: Providers | None) -> None:
    """ONNX Runtime's package for the CPU falls back on that, however wrong the providers or their options are."""
    for provider in providers or ():
        name = provider[0] if isinstance(provider, (tuple, list)) else provider
        if name != ORT_PROVIDER:
            warnings.warn(f"the provider {name!r} is not available: Tenon has only {ORT_PROVIDER}", stacklevel=3)
