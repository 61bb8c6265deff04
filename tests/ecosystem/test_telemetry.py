from concurrent.futures import ThreadPoolExecutor

import grpc
from dsh_testkit import Response
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service


def names(request):
    return [span.name for span in request.resource_spans[0].scope_spans[0].spans]


def test_the_page(open_page, loopback):
    loopback.always("", Response())
    assert open_page("docs/telemetry.md").play(COLLECTOR=loopback.url)

    sent = {request.path: request.body for request in loopback.requests}
    assert names(messages.ExportTraceServiceRequest.FromString(sent["/v1/traces"])) == [
        "chat echo-default",
        "invoke_agent dsh",
    ]
    assert b"gen_ai.client.token.usage" in sent["/v1/metrics"]


def test_spans_go_over_grpc(dsh, monkeypatch):
    received = []

    class Collector(service.TraceServiceServicer):
        def Export(self, request, context):  # noqa: N802
            received.extend(names(request))
            return messages.ExportTraceServiceResponse()

    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads)
        service.add_TraceServiceServicer_to_server(Collector(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        try:
            dsh("run", "-m", "echo", "Hello")
        finally:
            server.stop(None).wait()

    assert received == ["chat echo-default", "invoke_agent dsh"]
