"""Uvicorn's quick HTTP parser keeps any amount of headers in memory, before a key can be asked for."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 128 * 2**10


class LimitedProtocol(HttpToolsProtocol):
    """Closes a connection that has sent that much without ending its headers."""

    _unfinished_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._unfinished_bytes += len(data)
        super().data_received(data)
        if self._unfinished_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over {MAX_HEAD_BYTES // 2**10} KiB.")

    def on_headers_complete(self) -> None:
        self._unfinished_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished_bytes = 0
        super().on_body(body)
