"""The SDK's providers and exporters. They are dsh's own: the program around it keeps the global ones."""

import logging
import os
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from importlib import import_module
from importlib.metadata import version
from typing import Any

import anyio
from cordis import ConfigError
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

EXIT_SECONDS = 1
"""The longest that the last export may hold up the exit."""

_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}
_EXPORTERS = {"TRACES": ("trace_exporter", "OTLPSpanExporter"), "METRICS": ("metric_exporter", "OTLPMetricExporter")}

logger = logging.getLogger("dsh.otel")

_exporting: ContextVar[bool] = ContextVar("dsh_otel_exporting", default=False)


def _is_not_ours(record: logging.LogRecord) -> bool:
    """The exporters log every retry, which would fill a chat."""
    return not _exporting.get()


class Pipeline:
    def __init__(self, protocols: Mapping[str, str]) -> None:
        self._warned = False
        self._shutdowns: list[Callable[[], object]] = []
        exporters = {signal: self._exporter(signal, protocol) for signal, protocol in protocols.items()}
        resource = Resource.create({"service.name": "dsh"}).merge(OTELResourceDetector().detect())
        self.tracer: trace.Tracer = trace.NoOpTracer()
        self.meter: metrics.Meter = metrics.NoOpMeter("dsh")
        if "TRACES" in exporters:
            traces = TracerProvider(resource=resource, shutdown_on_exit=False)
            # A fast model ends more spans in one burst than the default queue of 2,048 holds.
            size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else 16384
            traces.add_span_processor(BatchSpanProcessor(exporters["TRACES"], max_queue_size=size))
            self.tracer = traces.get_tracer("dsh", version("dsh-otel"))
            self._shutdowns.append(traces.shutdown)
        if "METRICS" in exporters:
            reader = PeriodicExportingMetricReader(exporters["METRICS"])
            meters = MeterProvider([reader], resource, shutdown_on_exit=False)
            self.meter = meters.get_meter("dsh", version("dsh-otel"))
            self._shutdowns.append(meters.shutdown)

    async def aclose(self) -> None:
        """Send what is left. Daemon threads do it, so that a collector that hangs cannot hold the process."""
        threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in self._shutdowns]
        for thread in threads:
            thread.start()
        with anyio.move_on_after(EXIT_SECONDS, shield=True) as limit:
            for thread in threads:
                await anyio.to_thread.run_sync(thread.join, max(0, limit.deadline - anyio.current_time()))
        if any(thread.is_alive() for thread in threads):
            self._warn()
        self._warned = True

    def _exporter(self, signal: str, protocol: str) -> Any:
        if protocol not in _PACKAGES:
            raise ConfigError(f"The OTLP protocol is http/protobuf or grpc, not {protocol!r}.")
        package, (module, name) = f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}", _EXPORTERS[signal]
        try:
            exporter = getattr(import_module(f"{package}.{module}"), name)()
        except ModuleNotFoundError:
            raise ConfigError("To export over gRPC, install dsh-otel[grpc].") from None
        for source in (module, "exporter"):
            logging.getLogger(f"{package}.{source}").addFilter(_is_not_ours)
        export = exporter.export

        def quietly(*args: Any, **options: Any) -> Any:
            _exporting.set(True)
            if (result := export(*args, **options)).name != "SUCCESS":
                self._warn()
            return result

        exporter.export = quietly
        return exporter

    def _warn(self) -> None:
        if not self._warned:
            self._warned = True
            logger.warning("The collector did not take the telemetry. Check the OTEL_EXPORTER_OTLP_* variables.")
